/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the members of a collective must agree on, and the tags of a group's messages. */
#ifndef SPINET_GROUP_CALL_H
#define SPINET_GROUP_CALL_H

#include <spinet/group.h>

enum call_kind {
	CALL_BARRIER,
	CALL_BROADCAST,
	CALL_REDUCE,
	CALL_ALLREDUCE,
	CALL_GATHER,
	CALL_SCATTER,
	CALL_ALLGATHER,
};

struct call {
	uint32_t kind;
	uint32_t root;
	uint32_t tree;
	struct spinet_combination how;
	uint64_t length;
};

/*
 * A tag has the low bits of its collective's number. Below those, a roll call's has the whole call,
 * and any other has a purpose and an index.
 */
#define TAG_ROLL_CALL	 (1ULL << 63)
#define TAG_NUMBER_SHIFT 55
#define TAG_CALL	 ((1ULL << TAG_NUMBER_SHIFT) - 1)
#define TAG_LENGTH_BITS	 36

enum purpose {
	PURPOSE_NOTICE, /* these two belong to no collective */
	PURPOSE_SAMPLE,
	PURPOSE_INWARD, /* data, towards the root or from it */
	PURPOSE_OUTWARD,
	PURPOSE_DONE,
	PURPOSE_RELEASE,
};

uint64_t tag_of(uint64_t number, enum purpose purpose, uint32_t index);
uint64_t roll_call_tag(uint64_t number, const struct call *call);

/* Fails with the difference between two roll calls' tags. The texts name their members. */
int calls_differ(uint64_t tag, const char *member, uint64_t other_tag, const char *other);

#endif
