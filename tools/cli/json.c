#include "cli/json.h"

#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"

static const char replacement[] = "\xef\xbf\xbd";

/* The length of the character that `text` begins with, or 0 if jansson would refuse it. */
static size_t character_length(const char *text)
{
	const uint8_t lead = (uint8_t)text[0];
	const size_t length = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
	AUTO_JSON json_t *probe = json_stringn(text, strnlen(text, length));

	return probe ? length : 0;
}

static json_t *mended_string(const char *text)
{
	AUTO_FREE char *mended = malloc(strlen(text) * strlen(replacement) + 1);
	char *end = mended;

	if (!mended)
		return NULL;
	while (*text) {
		const size_t length = character_length(text);

		end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
		text += length ? length : 1;
	}
	return json_stringn(mended, (size_t)(end - mended));
}

json_t *cli_json_text(const char *text)
{
	json_t *string = text ? json_string(text) : json_null();

	return string || !text ? string : mended_string(text);
}

json_t *cli_json_u64(uint64_t value)
{
	return value > INT64_MAX ? json_sprintf("%" PRIu64, value) :
				   json_integer((json_int_t)value);
}

int cli_json_set(json_t *object, const char *key, json_t *value)
{
	AUTO_JSON json_t *mended_key = cli_json_text(key);

	return json_object_set_new(object, json_string_value(mended_key), value);
}

int cli_print_json(json_t *value)
{
	AUTO_JSON json_t *owned = value;

	if (!owned)
		return cli_fail("cannot build the JSON report: out of memory");
	if (json_dumpf(owned, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) <
	    0)
		return cli_fail("cannot write to standard output: %s", strerror(errno));
	putchar('\n');
	return CLI_SUCCESS;
}
