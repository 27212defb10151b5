/* The CLI's frame: values, options, dispatch and JSON. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/cli.h"
#include "cli/json.h"

#define DISPATCH(...)                                                           \
	cli_dispatch(&root, ARRAY_SIZE(((const char *[]){ "t", __VA_ARGS__ })), \
		     (const char *[]){ "t", __VA_ARGS__, NULL })

struct settings {
	uint64_t size;
	const char *output;
	struct cli_list sets;
	bool json;
};

/* What the command was last run with. */
static char seen[256];

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO_FCLOSE FILE *text = fmemopen(seen, sizeof(seen), "w");

	fprintf(text, "%ju %s %d", (uintmax_t)settings->size, settings->output, settings->json);
	for (size_t i = 0; i < settings->sets.count; i++)
		fprintf(text, " [%s]", settings->sets.items[i]);
	for (const char **operand = operands->items; *operand; operand++)
		fprintf(text, " <%s>", *operand);
	return 42;
}

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, size, size, "size", "N", "a size"),
	CLI_OPTION(struct settings, output, text, "output", "FILE", "a file", .letter = 'o'),
	CLI_OPTION(struct settings, sets, list, "set", "K=V", "a parameter"),
	CLI_FLAG(struct settings, json, "json", "a flag"),
	{},
};

static const struct cli_command plain = {
	.name = "plain",
	.operands = "A [B]",
	.summary = "Take one or two operands",
	.min_operands = 1,
	.max_operands = 2,
	.options = options,
	CLI_SETTINGS(struct settings, .size = 5, .output = "none"),
	.run = run,
};

static const struct cli_command wrapper = {
	.name = "wrapper",
	.summary = "Take another program's words",
	.max_operands = CLI_UNLIMITED,
	.verbatim_after = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .output = "none"),
	.run = run,
};

static const struct cli_command root = {
	.name = "t",
	.summary = "Test",
	.subcommands = (const struct cli_command *const[]){ &plain, &wrapper, NULL },
};

static void test_options_and_operands_mix(void **state)
{
	(void)state;
	assert_int_equal(DISPATCH("plain", "a"), 42);
	assert_string_equal(seen, "5 none 0 <a>");
	DISPATCH("plain", "--set", "k=1", "a", "--size=2K", "-o", "-x", "-", "--set=j=2", "--json");
	assert_string_equal(seen, "2048 -x 1 [k=1] [j=2] <a> <->");
	DISPATCH("plain", "--", "--json", "--");
	assert_string_equal(seen, "5 none 0 <--json> <-->");
	DISPATCH("wrapper", "--size", "1", "host", "ls", "--json", "--help");
	assert_string_equal(seen, "1 none 0 <host> <ls> <--json> <--help>");
}

static void test_wrong_calls_run_nothing(void **state)
{
	(void)state;
	assert_int_equal(DISPATCH("absent"), CLI_WRONG_CALL);
	assert_int_equal(DISPATCH("plain"), CLI_WRONG_CALL);
	assert_int_equal(DISPATCH("plain", "a", "b", "c"), CLI_WRONG_CALL);
	assert_int_equal(DISPATCH("plain", "a", "--siz=1"), CLI_WRONG_CALL);
	assert_int_equal(DISPATCH("plain", "a", "--size"), CLI_WRONG_CALL);
	assert_int_equal(DISPATCH("plain", "a", "--size", "big"), CLI_WRONG_CALL);
	assert_int_equal(DISPATCH("plain", "a", "--json=yes"), CLI_WRONG_CALL);
	assert_int_equal(DISPATCH("plain", "a", "--=", "-="), CLI_WRONG_CALL);
}

static void test_help_needs_no_operands(void **state)
{
	(void)state;
	assert_int_equal(DISPATCH("plain", "--help"), CLI_SUCCESS);
	assert_int_equal(DISPATCH("--version"), CLI_SUCCESS);
}

static void test_quantities(void **state)
{
	static const struct {
		cli_parser *parse;
		const char *text;
		uint64_t value;
	} cases[] = {
		{ cli_parse_size, "0", 0 },
		{ cli_parse_size, "64K", 65536 },
		{ cli_parse_size, "1.5M", 1572864 },
		{ cli_parse_size, "5G", 5368709120 },
		{ cli_parse_size, "18446744073709551615", UINT64_MAX },
		{ cli_parse_time, "0", 0 },
		{ cli_parse_time, "50us", 50000 },
		{ cli_parse_time, "0.001ms", 1000 },
		{ cli_parse_time, "1.25s", 1250000000 },
		{ cli_parse_u64, "010", 10 },
		{ cli_parse_u64, "0xff", 255 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t value = 1;

		assert_null(cases[i].parse(cases[i].text, &value));
		assert_int_equal(value, cases[i].value);
	}
}

static void test_ports_and_percentages(void **state)
{
	uint16_t port = 0;
	double share = 0;

	(void)state;
	assert_null(cli_parse_port("65535", &port));
	assert_int_equal(port, 65535);
	assert_null(cli_parse_percent("12.5%", &share));
	assert_true(share == 0.125);
	assert_null(cli_parse_percent("100%", &share));
	assert_true(share == 1);
}

static void test_refused_values_change_nothing(void **state)
{
	static const struct {
		cli_parser *parse;
		const char *texts[10];
	} cases[] = {
		{ cli_parse_size, { "", "K", "-1", " 1", "1T", "1.5", "1.K", "17179869184G" } },
		{ cli_parse_time, { "", "5", "s", "1m", "-1s", "1e3s", "18446744074s" } },
		{ cli_parse_percent, { "", "%", "5", "0.05", "100.1%", "-1%", "nan%", "1%%" } },
		{ cli_parse_port, { "", "0", "65536", "80x", "+80" } },
		{ cli_parse_u32, { "", "-1", "0x", "4294967296" } },
		{ cli_parse_u64, { "1K", "18446744073709551616" } },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (const char *const *text = cases[i].texts; *text; text++) {
			uint64_t field = 77;

			if (!cases[i].parse(*text, &field) || field != 77)
				fail_msg("parser %zu took '%s'", i, *text);
		}
	}
}

static void test_json_survives_any_value(void **state)
{
	AUTO_JSON json_t *text = json_any_text("é\xff-\xed\xa0\x80-\xe2\x82");
	AUTO_JSON json_t *large = json_any_u64(UINT64_MAX);
	AUTO_JSON json_t *object = json_object();

	(void)state;
	assert_string_equal(json_string_value(text), "é\ufffd-\ufffd\ufffd\ufffd-\ufffd\ufffd");
	assert_string_equal(json_string_value(large), "18446744073709551615");
	assert_int_equal(cli_json_set(object, "\x80", json_any_u64(INT64_MAX)), 0);
	assert_int_equal(json_integer_value(json_object_get(object, "\ufffd")), INT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_options_and_operands_mix),
		cmocka_unit_test(test_wrong_calls_run_nothing),
		cmocka_unit_test(test_help_needs_no_operands),
		cmocka_unit_test(test_quantities),
		cmocka_unit_test(test_ports_and_percentages),
		cmocka_unit_test(test_refused_values_change_nothing),
		cmocka_unit_test(test_json_survives_any_value),
	};

	return cmocka_run_group_tests_name("cli frame", tests, NULL, NULL);
}
