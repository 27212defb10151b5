/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "internal/json.h"

#include <inttypes.h>
#include <string.h>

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

json_t *json_any_text(const char *text)
{
	json_t *string = text ? json_string(text) : json_null();

	return string || !text ? string : mended_string(text);
}

json_t *json_any_u64(uint64_t value)
{
	return value > INT64_MAX ? json_sprintf("%" PRIu64, value) :
				   json_integer((json_int_t)value);
}
