#include "cli/print_state.h"

#define LONGEST_PATH 256

/* A longer array gets a line for each element, and its zeros are left out. */
#define SHORT_ARRAY 16

static bool fits_one_line(const json_t *value)
{
	const json_t *first = json_array_get(value, 0);

	return !json_is_object(value) && json_array_size(value) <= SHORT_ARRAY &&
	       !json_is_object(first) && !json_is_array(first);
}

static bool is_zero(const json_t *value)
{
	return json_is_integer(value) && json_integer_value(value) == 0;
}

static void print_field(const char *indent, const char *path, json_t *value)
{
	char inner[LONGEST_PATH];
	size_t index, zeros = 0;
	const char *key;
	json_t *member;

	if (fits_one_line(value)) {
		AUTO_FREE char *text = cli_value_text(value);

		printf("%s%s: %s\n", indent, path, text ? text : "?");
		return;
	}
	json_object_foreach(value, key, member) {
		snprintf(inner, sizeof(inner), "%s%s%s", path, *path ? "." : "", key);
		print_field(indent, inner, member);
	}
	json_array_foreach(value, index, member) {
		snprintf(inner, sizeof(inner), "%s[%zu]", path, index);
		if (is_zero(member))
			zeros++;
		else
			print_field(indent, inner, member);
	}
	if (zeros > 0)
		printf("%s%s: %zu of %zu are 0\n", indent, path, zeros, json_array_size(value));
}

void cli_print_state(json_t *report)
{
	json_t *state = json_object_get(report, "state");
	json_t *connections = json_object_get(report, "connections");
	const char *peer;

	if (json_object_size(state) == 0 && json_object_size(connections) == 0) {
		puts("no state");
		return;
	}
	print_field("", "", state);
	json_object_foreach(connections, peer, state) {
		printf("connection %s\n", peer);
		print_field("  ", "", state);
	}
}
