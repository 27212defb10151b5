/* The values of options: numbers, sizes, times, percentages and lists of hosts. */
#include <inttypes.h>

#include "cli/words.h"
#include "fuzz/support/fuzz.h"

#define UNTOUCHED UINT64_C(0x7777777777777777)

struct unit {
	const char *suffix;
	long double scale;
};

static const struct unit none[] = { { "", 1 }, {} };
static const struct unit sizes[] = {
	{ "", 1 }, { "K", 0x1p10 }, { "M", 0x1p20 }, { "G", 0x1p30 }, {}
};
static const struct unit times[] = { { "", 0 }, { "us", 1e3 }, { "ms", 1e6 }, { "s", 1e9 }, {} };

/* What the text says, by the C library and in floating point. */
static long double meaning(const char *text, const struct unit *units)
{
	char *suffix;
	const long double number = strtold(text, &suffix);

	while (units->suffix && strcmp(units->suffix, suffix) != 0)
		units++;
	require(units->suffix && (units->scale > 0 || number == 0));
	return number * units->scale;
}

static void try_number(cli_parser *parse, size_t width, const struct unit *units, const char *text)
{
	union {
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} field = { .u64 = UNTOUCHED };
	const char *expected = parse(text, &field);

	if (expected) {
		require(expected[0] != '\0' && field.u64 == UNTOUCHED);
		return;
	}

	const uint64_t value = width == 2 ? field.u16 : width == 4 ? field.u32 : field.u64;
	const long double lost = meaning(text, units) - value;

	/* Only what is less than a byte or a nanosecond may be dropped; the rest is rounding. */
	require(lost >= -0x1p-62L * value && lost <= 1 + 0x1p-62L * value);
}

static void try_percentage(const char *text)
{
	static const struct unit percent[] = { { "", 0 }, { "%", 0.01L }, {} };
	double share = -1;

	if (cli_parse_percent(text, &share)) {
		require(share == -1);
		return;
	}
	require(share >= 0 && share <= 1);
	require(__builtin_fabsl(meaning(text, percent) - share) < 1e-15);
}

static void try_hosts(const char *text)
{
	struct cli_list hosts;
	const int status = cli_split_hosts(text, &hosts);
	AUTO_FREE const char **items = hosts.items;

	require(status == CLI_SUCCESS || status == CLI_WRONG_CALL);
	for (size_t i = 0; status == CLI_SUCCESS && i < hosts.count; i++) {
		const size_t length = strlen(items[i]);

		require(length > 0 && strncmp(text, items[i], length) == 0);
		require(text[length] == (items[i + 1] ? ',' : '\0'));
		text += length + 1;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = fuzz_text(data, size);

	try_number(cli_parse_port, sizeof(uint16_t), none, text);
	try_number(cli_parse_u32, sizeof(uint32_t), none, text);
	try_number(cli_parse_u64, sizeof(uint64_t), none, text);
	try_number(cli_parse_size, sizeof(uint64_t), sizes, text);
	try_number(cli_parse_time, sizeof(uint64_t), times, text);
	try_percentage(text);
	try_hosts(text);
	return 0;
}
