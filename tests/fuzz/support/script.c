#include "fuzz/support/script.h"

#include <sys/param.h>

#include <internal/json.h>

#include "fuzz/support/fuzz.h"

#define LONGEST_LINE 512
#define JSON_AT	     2

struct span {
	size_t start;
	size_t end; /* past the newline */
};

static struct span any_line(const uint8_t *data, size_t size, unsigned int *seed)
{
	struct span chosen = {};

	for (size_t start = 0, count = 1; start < size; count++) {
		const uint8_t *newline = memchr(data + start, '\n', size - start);
		const size_t end = newline ? (size_t)(newline + 1 - data) : size;

		/* The first line sets the scene for the others, so it is changed less often. */
		if (rand_r(seed) % count == 0 || (count == 2 && rand_r(seed) % 2))
			chosen = (struct span){ start, end };
		start = end;
	}
	return chosen;
}

static size_t replace(uint8_t *data, size_t size, size_t room, struct span old, const void *bytes,
		      size_t length)
{
	if (size - (old.end - old.start) + length > room)
		return size;
	memmove(data + old.start + length, data + old.end, size - old.end);
	memcpy(data + old.start, bytes, length);
	return size - (old.end - old.start) + length;
}

static json_t *changed_value(json_t *value, unsigned int *seed)
{
	static const char *const odd[] = {
		"null",
		"true",
		"0.5",
		"[]",
		"{}",
		"[null]",
		"[[]]",
		"\"\"",
		"\"a\\u0000b\"",
		"-1",
		"0",
		"255",
		"256",
		"65536",
		"4294967297",
		"9223372036854775807",
		"-9223372036854775808",
	};
	char text[LONGEST_LINE] = "";
	size_t length = MIN(json_string_length(value), sizeof(text) - 1);

	if (json_array_size(value) > 0 && rand_r(seed) % 4) {
		const size_t at = rand_r(seed) % json_array_size(value);

		json_array_insert_new(value, at + 1,
				      changed_value(json_array_get(value, at), seed));
		if (rand_r(seed) % 2)
			json_array_remove(value, at);
		return json_incref(value);
	}
	if (length == 0 || rand_r(seed) % 2)
		return json_loads(odd[rand_r(seed) % ARRAY_SIZE(odd)],
				  JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	memcpy(text, json_string_value(value), length);
	text[LLVMFuzzerMutate((uint8_t *)text, length, sizeof(text) - 1)] = '\0';
	return json_any_text(text);
}

static void change_member(json_t *object, unsigned int *seed)
{
	void *member = json_object_iter(object);

	for (size_t skip = rand_r(seed) % json_object_size(object); skip > 0; skip--)
		member = json_object_iter_next(object, member);
	if (rand_r(seed) % 8 == 0)
		json_object_del(object, json_object_iter_key(member));
	else
		json_object_iter_set_new(object, member,
					 changed_value(json_object_iter_value(member), seed));
}

/* `line` has no newline, and room for LONGEST_LINE bytes. */
static size_t change_line(char *line, size_t length, unsigned int *seed)
{
	AUTO_JSON json_t *object = length > JSON_AT ? json_loadb(line + JSON_AT, length - JSON_AT,
								 JSON_ALLOW_NUL, NULL) :
						      NULL;

	if (json_object_size(object) == 0 || rand_r(seed) % 8 == 0)
		return LLVMFuzzerMutate((uint8_t *)line, length, LONGEST_LINE);
	change_member(object, seed);
	length = JSON_AT + json_dumpb(object, line + JSON_AT, LONGEST_LINE - JSON_AT, JSON_COMPACT);
	return length <= LONGEST_LINE ? length : 0;
}

size_t script_change(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	const struct span chosen = any_line(data, size, &seed);
	const struct span other = any_line(data, size, &seed);
	char line[LONGEST_LINE + 1] = "";
	size_t length = MIN(chosen.end - chosen.start, LONGEST_LINE);
	struct span place = chosen;

	memcpy(line, data + chosen.start, length);
	length -= length > 0 && line[length - 1] == '\n';
	switch (rand_r(&seed) % 8) {
	case 0:
		return replace(data, size, room, chosen, "", 0);
	case 1: /* the same step once more, elsewhere */
		place = (struct span){ other.start, other.start };
		break;
	case 2: /* taken by someone else */
		line[0] = (char)(size > 0 ? data[other.start] : 0);
		break;
	default:
		length = change_line(line, length, &seed);
	}
	line[length++] = '\n';
	return replace(data, size, room, place, line, length);
}

size_t script_join(const uint8_t *first, size_t first_size, const uint8_t *second,
		   size_t second_size, uint8_t *joined, size_t room, unsigned int seed)
{
	const size_t cut = any_line(first, first_size, &seed).start;
	const struct span from = any_line(second, second_size, &seed);
	const struct span to = any_line(second, second_size, &seed);

	if (first_size > room)
		return 0;
	memcpy(joined, first, first_size);
	return replace(joined, first_size, room, (struct span){ cut, cut }, second + from.start,
		       MAX(from.end, to.end) - from.start);
}
