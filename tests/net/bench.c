/* `spinet bench`: the shape of its rows, never the speed; and that it leaves no lab. */
#include <signal.h>
#include <string.h>

#include "support/files.h"
#include "support/report.h"

#define LABS "/run/spinet-lab"

static const struct {
	const char *name;
	size_t rows;
	size_t floors;
	const char *peer; /* of its first row */
	const char *reference;
	const char *aim; /* what the first aim of its last row is measured against */
} expected[] = {
	{ "order", 4, 3, "corosync", NULL, NULL },
	{ "latency", 2, 4, "af-xdp", "bare-echo", NULL },
	{ "bulk", 2, 2, "tcp", "bare-loop", NULL },
	{ "cores", 1, 0, NULL, "bare-loops", "one-connection" },
	{ "unpack", 3, 3, "tcp", "tcp-tso", NULL },
	{ "overlap", 4, 2, NULL, "tcp-queued", NULL },
	{ "broadcast", 2, 2, "tcp", "tcp-tso", "openmpi" },
	{ "node", 4, 4, NULL, NULL, NULL },
	{ "loss", 1, 1, "tcp", "bare-loop", NULL },
	{ "delay", 1, 1, "tcp", "tcp-cubic", NULL },
	{ "incast", 3, 2, "tcp", "tcp-cubic", NULL },
	{ "share", 2, 1, "tcp", NULL, NULL },
	{ "faults", 5, 2, NULL, NULL, NULL },
	{ "scale", 6, 6, NULL, "usual", NULL },
	{ "raid", 2, 2, "tcp", "tcp-tso", NULL },
	{ "overhead", 8, 4, NULL, "xdp-parse", NULL },
	{ "pipeline", 8, 2, "tcp", "tcp-tso", NULL },
	{ "routing", 4, 6, "linux", "bare-hop", NULL },
	{ "isochronous", 3, 1, "unreserved", NULL, NULL },
	{ "model", 34, 0, NULL, NULL, NULL },
	{ "kv", 2, 3, "memcached", NULL, NULL },
};

static void assert_details(json_t *row, const char *name, const json_t *median)
{
	json_t *details = member_at(row, word("details %s", name));

	assert_true(json_is_number(median) && json_number_value(median) >= 0);
	assert_true(json_equal(member_at(details, "median"), median));
	assert_true(json_is_number(member_at(details, "p99")));
	assert_true(json_is_number(member_at(details, "spread")));
	assert_true(number_at(details, "samples") > 0);
	assert_true(json_array_size(member_at(details, "settings")) > 0);
}

static void assert_row(json_t *row, const char *benchmark)
{
	const char *name;
	json_t *member;
	size_t i;

	assert_string_equal(text_at(row, "name"), benchmark);
	assert_true(*text_at(row, "case") && *text_at(row, "unit"));
	assert_details(row, "spinet", member_at(row, "spinet"));
	json_object_foreach(member_at(row, "peers"), name, member)
		assert_details(row, name, member);
	json_object_foreach(member_at(row, "references"), name, member)
		assert_details(row, name, member);
	json_array_foreach(member_at(row, "floors"), i, member)
		assert_true(json_is_boolean(member_at(member, "met")));
}

TEST(test_every_benchmark_gives_its_rows)
{
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		AUTO_JSON json_t *rows = parse_json(spinet_ok(
			NO_HOST, "bench", expected[i].name, "--quick", "--rounds", "1", "--json"));
		size_t floors = 0;

		if (expected[i].peer)
			member_at(rows, word("0 peers %s", expected[i].peer));
		if (expected[i].reference)
			member_at(rows, word("0 references %s", expected[i].reference));
		assert_int_equal(json_array_size(rows), expected[i].rows);
		if (expected[i].aim)
			assert_string_equal(
				text_at(rows, word("%zu aims 0 peer", expected[i].rows - 1)),
				expected[i].aim);
		for (size_t next = 0; next < expected[i].rows; next++) {
			json_t *row = member_at(rows, word("%zu", next));

			assert_row(row, expected[i].name);
			floors += json_array_size(member_at(row, "floors"));
		}
		assert_int_equal(floors, expected[i].floors);
	}
	assert_int_equal(count_entries(LABS), 0);
}

TEST(test_text_has_only_what_was_named)
{
	const char *output = spinet_ok(NO_HOST, "bench", "node", "--rounds", "1");

	assert_contains(output, "floor: median at most 32 MiB");
	assert_contains(output, "of 4 floors met");
	assert_null(strstr(output, "latency"));
}

TEST(test_the_report_has_what_was_printed)
{
	AUTO_JSON json_t *printed =
		parse_json(spinet_ok(NO_HOST, "bench", "bulk", "cores", "--quick", "--rounds", "1",
				     "--json", "--report", "out"));
	AUTO_JSON json_t *written = parse_json(run_ok(NO_HOST, "cat", "out/rows.json"));
	const char *tables = run_ok(NO_HOST, "cat", "out/report.md");
	const double ceiling = json_number_value(member_at(written, "0 references bare-loop"));

	assert_int_equal(json_array_size(written), json_array_size(printed));
	assert_float_equal(json_number_value(member_at(printed, "0 references bare-loop")), ceiling,
			   0.01);
	assert_contains(tables, word("| bare-loop | %.2f |", ceiling));
	assert_contains(tables, "- aim: median at least 1.7x one-connection");
	assert_contains(tables, word("| bare-loop %.2f |", ceiling));
	assert_contains(tables, "| one-bare-loop |");
	assert_contains(tables, "(cores.svg)");
	assert_contains(run_ok(NO_HOST, "xmllint", "out/bulk.svg", "out/cores.svg"),
			word(">%.2f<", ceiling));
	assert_contains(
		command_expect(start_spinet(NO_HOST, "bench", "--report", "out/rows.json"), 1),
		"cannot write a report");
}

TEST(test_wrong_calls)
{
	assert_contains(command_expect(start_spinet(NO_HOST, "bench", "latnecy"), 2), "latency");
	assert_contains(command_expect(start_spinet(NO_HOST, "bench", "--rounds", "0"), 2), "1 to");
}

TEST(test_a_signal_leaves_no_lab)
{
	for (size_t labs = 1; labs <= 3; labs += 2) {
		struct command *bench = start_spinet(NO_HOST, "bench", "bulk", "--rounds", "1000");

		assert_eventually(count_entries(LABS) >= labs);
		command_kill(bench, SIGTERM);
		assert_int_equal(count_entries(LABS), 0);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_benchmark_gives_its_rows),
		BED_TEST(test_text_has_only_what_was_named),
		BED_TEST(test_the_report_has_what_was_printed),
		BED_TEST(test_wrong_calls),
		BED_TEST(test_a_signal_leaves_no_lab),
	};

	bed_begin("bench", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("bench", tests, NULL, NULL);
}
