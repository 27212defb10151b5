/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "group/call.h"

#include <inttypes.h>
#include <string.h>

#include "endpoint/endpoint.h"

#define ROOT_BITS    9
#define ELEMENT_BITS 4
#define CHOICE_BITS  3 /* a reduction's operator, or a broadcast's tree */
#define KIND_BITS    3
#define NUMBERS	     (TAG_ROLL_CALL >> TAG_NUMBER_SHIFT)

_Static_assert(TAG_LENGTH_BITS + ROOT_BITS + ELEMENT_BITS + CHOICE_BITS + KIND_BITS ==
			       TAG_NUMBER_SHIFT &&
		       SPINET_MAX_MEMBERS <= 1 << ROOT_BITS,
	       "a call must fit a tag");

/* A member can have finished all that another has begun, and have begun as many again. */
_Static_assert(NUMBERS / 2 >= SPINET_MAX_COLLECTIVES, "two collectives could have one tag");

static const char *const kind_names[1 << KIND_BITS] = {
	"a barrier", "a broadcast", "a reduce",	    "an allreduce",
	"a gather",  "a scatter",   "an allgather", "an unknown one",
};

static const char *const tree_names[] = { "the cheapest", "binomial", "k-ary", "a chain" };

uint64_t tag_of(uint64_t number, enum purpose purpose, uint32_t index)
{
	return number % NUMBERS << TAG_NUMBER_SHIFT | (uint64_t)purpose << 32 | index;
}

uint64_t roll_call_tag(uint64_t number, const struct call *call)
{
	uint64_t tag = call->kind;

	tag = tag << CHOICE_BITS | call->how.operation | call->tree;
	tag = tag << ELEMENT_BITS | call->how.element;
	tag = tag << ROOT_BITS | call->root;
	tag = tag << TAG_LENGTH_BITS | call->length;
	return TAG_ROLL_CALL | number % NUMBERS << TAG_NUMBER_SHIFT | tag;
}

static uint64_t take_bits(uint64_t *tag, uint32_t bits)
{
	const uint64_t value = *tag & ((1ULL << bits) - 1);

	*tag >>= bits;
	return value;
}

static struct call call_of(uint64_t tag)
{
	struct call call = { .length = take_bits(&tag, TAG_LENGTH_BITS) };

	call.root = (uint32_t)take_bits(&tag, ROOT_BITS);
	call.how.element = (uint32_t)take_bits(&tag, ELEMENT_BITS);

	const uint32_t choice = (uint32_t)take_bits(&tag, CHOICE_BITS);

	call.kind = (uint32_t)take_bits(&tag, KIND_BITS);
	if (call.kind == CALL_BROADCAST)
		call.tree = choice;
	else
		call.how.operation = choice;
	return call;
}

enum aspect {
	ASPECT_KIND,
	ASPECT_ROOT,
	ASPECT_OPERATOR,
	ASPECT_ELEMENT,
	ASPECT_LENGTH,
	ASPECT_TREE,
};

static const char *const aspect_names[] = { "collective", "root",   "operation",
					    "element",	  "length", "tree" };

struct words {
	char text[32];
};

static struct words describe(const struct call *call, enum aspect aspect)
{
	const char *const names[] = {
		[ASPECT_KIND] = kind_names[call->kind],
		[ASPECT_OPERATOR] = operator_name(call->how.operation),
		[ASPECT_ELEMENT] = element_name(call->how.element),
		[ASPECT_TREE] = tree_names[call->tree % ARRAY_SIZE(tree_names)],
	};
	struct words words;

	if (aspect == ASPECT_ROOT)
		snprintf(words.text, sizeof(words.text), "%u", call->root);
	else if (aspect == ASPECT_LENGTH)
		snprintf(words.text, sizeof(words.text), "%" PRIu64 " bytes", call->length);
	else
		snprintf(words.text, sizeof(words.text), "%s", names[aspect]);
	return words;
}

int calls_differ(uint64_t tag, const char *member, uint64_t other_tag, const char *other)
{
	const struct call own = call_of(tag);
	const struct call theirs = call_of(other_tag);
	enum aspect aspect = ASPECT_KIND;

	while (aspect < ASPECT_TREE &&
	       strcmp(describe(&own, aspect).text, describe(&theirs, aspect).text) == 0)
		aspect++;
	return spinet_fail(EPROTO, "the members disagree on the %s%s%s: %s for %s, but %s for %s",
			   aspect_names[aspect], aspect == ASPECT_KIND ? "" : " of ",
			   aspect == ASPECT_KIND ? "" : kind_names[own.kind],
			   describe(&own, aspect).text, member, describe(&theirs, aspect).text,
			   other);
}
