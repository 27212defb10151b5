/* KEY=VALUE. A refusal changes nothing, and a value that is shown can be set again as it is. */
#include <internal/json.h>

#include "fuzz/support/fuzz.h"
#include "fuzz/support/kinds.h"

static void print_value(FILE *stream, const json_t *value)
{
	if (json_is_string(value))
		fputs(json_string_value(value), stream);
	else if (!json_is_array(value))
		json_dumpf(value, stream, JSON_ENCODE_ANY);
	for (size_t i = 0; i < json_array_size(value); i++) {
		fputs(i > 0 ? "," : "", stream);
		print_value(stream, json_array_get(value, i));
	}
}

static char *assignment_of(const char *key, const json_t *value)
{
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);

	fprintf(stream, "%s=", key);
	print_value(stream, value);
	fclose(stream);
	return text;
}

static void try_assignment(struct spinet_function *function, const char *text)
{
	AUTO_FREE char *key = strndup(text, strcspn(text, "="));
	AUTO_JSON json_t *before = function_parameters(function);
	const bool is_refused = refused(spinet_function_set(function, text));
	AUTO_JSON json_t *after = function_parameters(function);

	require(json_array_size(function_assignments(function)) == !is_refused);
	require(is_refused || json_object_set(before, key, json_object_get(after, key)) == 0);
	require(json_equal(before, after));
	if (is_refused)
		return;

	AUTO_FREE char *shown = assignment_of(key, json_object_get(after, key));

	require(spinet_function_set(function, shown) == 0);

	AUTO_JSON json_t *again = function_parameters(function);

	require(json_equal(again, after));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct spinet_function *function;
	AUTO_FREE char *text = fuzz_text(data, size);

	if (!function)
		function = open_kinds();
	json_array_clear(function->assignments);
	forget_error();
	try_assignment(function, text);
	return 0;
}
