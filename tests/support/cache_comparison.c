/* The same commands for `spinet kv` and for memcached. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "support/cache.h"

#define KEYS 24

#define PICK(random, choices) ((choices)[below(random, ARRAY_SIZE(choices))])

/* Each server has uniques of its own. These are the last that it has shown. */
struct side {
	struct caller *caller;
	uint64_t uniques[KEYS];
};

static uint32_t below(unsigned short random[3], size_t bound)
{
	return (uint32_t)((size_t)nrand48(random) % bound);
}

/* Lengths on both sides of a word's end; some keys differ only in their last byte, or begin others.
 */
static void add_key(struct buffer *text, uint32_t key)
{
	static const uint8_t lengths[KEYS / 2] = { 1, 2, 7, 8, 9, 15, 16, 17, 64, 248, 249, 250 };

	buffer_add(text, " ", 1);
	for (uint32_t i = 1; i < lengths[key / 2]; i++)
		buffer_add(text, &"k:\x10\xc3\xa9\t"[i % 6], 1);
	buffer_add(text, &"kz"[key % 2], 1);
}

static uint32_t key_of(const char *key, size_t length)
{
	struct buffer text = {};
	uint32_t number = 0;

	for (; number < KEYS; number++, buffer_empty(&text)) {
		add_key(&text, number);
		if (text.length == length + 1 && memcmp(text.bytes + 1, key, length) == 0)
			break;
	}
	buffer_free(&text);
	assert_in_range(number, 0, KEYS - 1);
	return number;
}

static void take_uniques(struct side *side)
{
	struct buffer *reply = &side->caller->reply;

	for (char *at = reply->bytes; strncmp(at, "VALUE ", 6) == 0;) {
		char *end = strchr(at + 6, ' ');
		const uint32_t key = key_of(at + 6, (size_t)(end - at - 6));
		const size_t length = strtoul(strchr(end + 1, ' '), &at, 10);

		side->uniques[key] = strtoull(at, &end, 10);
		assert_true(*at == ' ' && side->uniques[key]);
		memmove(at, end, (size_t)(reply->bytes + reply->length + 1 - end));
		reply->length -= (size_t)(end - at);
		at += 2 + length + 2;
	}
}

static void assert_same(struct caller *ours, const struct caller *theirs, const char *request,
			size_t length)
{
	const struct buffer *found = &ours->reply;
	const struct buffer *wanted = &theirs->reply;

	/* A long answer from XDP may be overtaken. */
	if (ours->is_udp && !found->length && wanted->length)
		caller_receive(ours, (uint16_t)(ours->id - 1));
	if (found->length != wanted->length ||
	    memcmp(found->bytes, wanted->bytes, found->length) != 0)
		fail_msg("over %s, '%.*s' gets '%.600s', and from memcached '%.600s'",
			 ours->is_udp ? "UDP" : "TCP", length < 600 ? (int)length : 600, request,
			 found->bytes, wanted->bytes);
}

void compare_replies(struct caller *ours, struct caller *theirs, const void *bytes, size_t length)
{
	caller_converse(theirs, bytes, length);
	caller_converse(ours, bytes, length);
	assert_same(ours, theirs, bytes, length);
}

static const char *const numbers[] = { "0",
				       "1",
				       "9",
				       "10",
				       "99",
				       "007",
				       "4294967296",
				       "9223372036854775808",
				       "18446744073709551614",
				       "18446744073709551615",
				       "18446744073709551616",
				       "99999999999999999999",
				       "+5",
				       "-1",
				       "1x" };

static void add_time(struct buffer *text, unsigned short random[3], time_t now)
{
	const int64_t times[] = { 0,	0,	 0,	     0,	      0,	  0,
				  9000, 2592000, now + 9000, 2592001, now - 9000, -1 };

	buffer_print(text, " %" PRId64, PICK(random, times));
}

static void add_ending(struct buffer *text, unsigned short random[3])
{
	static const char *const endings[] = { " noreply\r\n", " noreply\r\n", " \r\n", "  \r\n",
					       "\n" };

	buffer_print(text, "%s", below(random, 4) ? "\r\n" : PICK(random, endings));
}

/* memcached takes an empty number for the bytes that follow it, so none begins with a space. */
static void add_storage(struct buffer *text, unsigned short random[3], time_t now,
			const uint64_t *unique)
{
	static const char *const flags[] = { "0",	   "0",	 "1",	      "65536",
					     "4294967295", "01", "4294967296" };
	static const uint32_t longest[] = { 1, 10, 40, 300, 1500, 1500, 6000 };
	const char *number = below(random, 3) ? NULL : PICK(random, numbers);
	const size_t length = number ? strlen(number) : below(random, PICK(random, longest));

	buffer_print(text, " %s", PICK(random, flags));
	add_time(text, random, now);
	buffer_print(text, " %zu", length);
	if (unique)
		buffer_print(text, " %" PRIu64, *unique);
	add_ending(text, random);
	for (size_t i = 0; i < length; i++)
		buffer_add(text,
			   number ? &number[i] :
			   i	  ? &(char){ (char)below(random, 256) } :
				    "v",
			   1);
	buffer_print(text, below(random, 50) ? "\r\n" : "xy\r\n");
}

static void add_retrieval(struct buffer *text, unsigned short random[3])
{
	for (uint32_t keys = below(random, 3) ? 1 : 2 + below(random, 4); keys; keys--)
		add_key(text, below(random, KEYS));
	buffer_print(text, below(random, 8) ? "\r\n" : " \r\n");
}

/* Left out are `c`, the flags that tell a time, and the T of `ma`, which memcached may lose. */
static void add_meta(struct buffer *text, unsigned short random[3], uint32_t key, uint64_t unique)
{
	static const struct {
		const char *verb;
		const char *flags[12];
	} forms[] = {
		{ "mg",
		  { "v", "v", "f", "s", "k", "q", "Oab", "T0", "T9000", "T-1", "N9000",
		    "R20000" } },
		{ "ms",
		  { "C", "I", "k", "q", "F3", "T9000", "T-1", "ME", "MR", "MA", "MP", "C0" } },
		{ "md", { "C", "I", "I", "I", "k", "q", "Oab", "T9000", "T0", "T-1", "C0", "X" } },
		{ "ma", { "C", "v", "v", "k", "q", "N0", "J9", "D4", "MD", "M+", "D999", "Oab" } },
	};
	const uint32_t form = below(random, ARRAY_SIZE(forms));
	const bool has_value = forms[form].verb[1] == 's';

	buffer_print(text, "%s", forms[form].verb);
	add_key(text, key);
	buffer_print(text, "%s", has_value ? " 2" : "");
	for (uint32_t count = below(random, 4); count; count--) {
		const char *flag = PICK(random, forms[form].flags);

		buffer_print(text, " %s", flag);
		if (strcmp(flag, "C") == 0)
			buffer_print(text, "%" PRIu64, unique);
	}
	buffer_print(text, has_value ? "\r\n42\r\n" : "\r\n");
}

/* Says whether its reply has uniques. */
static bool make_command(struct buffer *text, unsigned short random[3], time_t now,
			 const struct side *side)
{
	static const char *const verbs[] = {
		"get", "get", "get",	"get",	"get",	"gets", "gets",	   "gat",    "gats",
		"set", "set", "set",	"set",	"add",	"add",	"replace", "append", "prepend",
		"cas", "cas", "delete", "incr", "incr", "decr", "decr",	   "touch"
	};
	const char *verb = below(random, 500) ? PICK(random, verbs) : "flush_all";
	const uint32_t key = below(random, KEYS);

	buffer_empty(text);
	if (!below(random, 5)) {
		add_meta(text, random, key, side->uniques[key]);
		return false;
	}
	buffer_print(text, "%s", verb);
	if (verb[0] == 'g') {
		if (verb[1] == 'a')
			add_time(text, random, now);
		add_retrieval(text, random);
		return verb[3] == 's';
	}
	if (verb[0] != 'f')
		add_key(text, key);
	if (strstr("set add replace append prepend cas", verb)) {
		add_storage(text, random, now, verb[0] == 'c' ? &side->uniques[key] : NULL);
		return false;
	}
	if (strstr("incr decr", verb))
		buffer_print(text, " %s", PICK(random, numbers));
	if (verb[0] == 't')
		add_time(text, random, now);
	add_ending(text, random);
	return false;
}

/* memcached looks past such a number's end for a minus sign, and so its reply is a matter of luck.
 */
static bool counts_from_over_63_bits(struct caller *theirs, const struct buffer *command)
{
	char request[300];

	if (memcmp(command->bytes + 2, "cr ", 3) != 0 && memcmp(command->bytes, "ma ", 3) != 0)
		return false;

	const char *key = strchr(command->bytes, ' ') + 1;

	sprintf(request, "get %.*s\r\n", (int)strcspn(key, " \r"), key);

	const char *value = strchr(caller_converse(theirs, request, strlen(request)), '\n');

	return strtoull(value, NULL, 10) > INT64_MAX;
}

void compare_random_commands(struct caller *ours, struct caller *theirs, uint64_t seed,
			     uint32_t count)
{
	struct side sides[] = { { .caller = theirs }, { .caller = ours } };
	const time_t now = time(NULL);
	struct buffer text = {};

	for (uint32_t i = 0; i < count; i++) {
		for (struct side *side = sides; side < sides + ARRAY_SIZE(sides); side++) {
			const uint64_t mixed = (seed << 32 | i) * 0x9e3779b97f4a7c15ULL;
			const uint64_t state = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
			unsigned short random[3] = { state >> 16, state >> 32, state >> 48 };
			const bool has_uniques = make_command(&text, random, now, side);

			if (side == sides && counts_from_over_63_bits(theirs, &text))
				break;
			caller_converse(side->caller, text.bytes, text.length);
			if (has_uniques)
				take_uniques(side);
			if (side->caller == ours)
				assert_same(ours, theirs, text.bytes, text.length);
		}
	}
	buffer_free(&text);
}
