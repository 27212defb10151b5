/* Any bytes become a string that JSON can carry, and only what is not UTF-8 is changed. */
#include <internal/json.h>

#include "fuzz/support/fuzz.h"

static const char *next_ascii(const char *text)
{
	while ((uint8_t)*text >= 0x80)
		text++;
	return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = fuzz_text(data, size);
	AUTO_JSON json_t *strict = json_string(text);
	AUTO_JSON json_t *string = json_any_text(text);
	AUTO_FREE char *printed = json_dumps(string, JSON_ENCODE_ANY);
	AUTO_JSON json_t *again = json_loads(printed, JSON_DECODE_ANY, NULL);
	const char *mended = json_string_value(string);

	require(mended && json_equal(again, string));
	require(strict ? json_equal(strict, string) : strstr(mended, "\ufffd") != NULL);
	for (const char *from = next_ascii(text); *from; from = next_ascii(from + 1)) {
		mended = next_ascii(mended);
		require(*mended++ == *from);
	}
	require(*next_ascii(mended) == '\0');
	return 0;
}
