/* spinet expose, put, get and fetch-add, and the example that uses a region. */
#include <signal.h>

#include "support/files.h"
#include "support/report.h"

#define shell(host, ...) command_start(host, WORDS("sh", "-c", __VA_ARGS__))

#define expose(...) ready(start_spinet(1, "expose", __VA_ARGS__))

#define wrong_call(reason, ...) \
	assert_contains(command_expect(start_spinet(NO_HOST, __VA_ARGS__), 2), reason)

static struct command *ready(struct command *command)
{
	assert_eventually(count_lines(command_output(command)) > 0);
	assert_true(command_is_running(command));
	return command;
}

static void end_with(struct command *command, int signal_number)
{
	assert_int_equal(kill(command_pid(command), signal_number), 0);
	assert_int_equal(count_lines(command_expect(command, 0)), 1);
}

/* Into the file "copy". Errors are the command's output. */
static struct command *start_get(const char *name, const char *offset, uint64_t length)
{
	return shell(0, "exec \"$0\" get n1 \"$@\" >copy", bed.binary, name, offset,
		     word("%llu", (unsigned long long)length));
}

static void assert_holds(const char *name, const char *offset, uint64_t length)
{
	command_expect(start_get(name, offset, length), 0);
	assert_arrived("copy", length);
}

static void assert_zeros(const char *name, const char *offset, uint64_t length)
{
	command_expect(start_get(name, offset, length), 0);
	run_ok(NO_HOST, "sh", "-c", "head -c \"$0\" /dev/zero | cmp - copy",
	       word("%llu", (unsigned long long)length));
}

static void try_files(void)
{
	static const uint64_t sizes[] = { 0, 1, 8, 9, SEGMENT, MIB + 1 };

	assert_zeros("table", "0", 2 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_string_equal(spinet_ok(0, "put", "n1", "table", "1027", make_file(sizes[i])),
				    "");
		assert_holds("table", "0x403", sizes[i]);
		assert_zeros("table", word("%d", 1027 + (int)sizes[i]), 100);
	}
	assert_zeros("table", "0", 1027);
	assert_zeros("table", "2M", 0);
	command_expect(
		shell(0, "cat \"$1\" | \"$0\" put n1 table 1M -", bed.binary, make_file(MIB)), 0);
	assert_holds("table", "1M", MIB);
}

static void try_adds(void)
{
	assert_string_equal(spinet_ok(0, "fetch-add", "n1", "table", "8", "5"), "0\n");
	assert_string_equal(spinet_ok(1, "fetch-add", "n1", "table", "8", "-7"), "5\n");
	assert_string_equal(spinet_ok(0, "fetch-add", "n1-v6", "table", "8", "0x43"),
			    "18446744073709551614\n");
	assert_string_equal(spinet_ok(0, "get", "n1", "table", "8", "1"), "A");
}

static void try_reports(void)
{
	AUTO_JSON json_t *add =
		parse_json(spinet_ok(0, "fetch-add", "n1", "table", "8", "0", "--json"));
	AUTO_JSON json_t *put =
		parse_json(spinet_ok(0, "put", "n1", "table", "1K", make_file(9), "--json"));
	AUTO_JSON json_t *region =
		parse_json(command_output(expose("other", "--size=3K", "--rights=w", "--json")));

	assert_int_equal(number_at(add, "old"), 'A');
	assert_int_equal(number_at(put, "bytes"), 9);
	assert_int_equal(number_at(put, "offset"), KIB);
	assert_contains(text_at(put, "peer"), "/table");
	assert_int_equal(number_at(region, "bytes"), 3 * KIB);
	assert_string_equal(text_at(region, "rights"), "w");
}

TEST(test_files_words_and_reports_under_faults)
{
	bed_rough_pair();

	struct command *table = expose("table", "--size", "2M");

	stop_process(command_pid(table));
	try_files();
	try_adds();
	try_reports();
	continue_process(command_pid(table));
	end_with(table, SIGTERM);
	assert_faults_happened();
}

static void assert_get_refused(const char *reason, const char *name, const char *offset,
			       uint64_t length)
{
	command_fails(start_get(name, offset, length), reason);
	assert_arrived("copy", 0);
}

TEST(test_refusals_change_and_print_nothing)
{
	const char *file = make_file(100 * KIB);

	bed_pair();
	expose("table", "--size", "102401");
	expose("rom", "--size", "1M", "--rights", "r");
	expose("drop", "--size", "1M", "--rights", "w");
	spinet_fails(0, "out of bounds", "put", "n1", "table", "2", file);
	spinet_fails(0, "out of bounds", "put", "n1", "table", "0xffffffffffffffff", file);
	spinet_fails(0, "out of bounds", "put", "n1", "table", "102402", "/dev/null");
	spinet_fails(0, "out of bounds", "fetch-add", "n1", "table", "100K", "1");
	spinet_fails(0, "misaligned", "fetch-add", "n1", "table", "4", "1");
	spinet_fails(0, "rights", "put", "n1", "rom", "0", file);
	spinet_fails(0, "rights", "fetch-add", "n1", "rom", "0", "1");
	spinet_fails(0, "rights", "fetch-add", "n1", "drop", "0", "1");
	spinet_fails(0, "absent", "put", "n1", "table", "0", "absent");
	spinet_fails(0, "nohost", "get", "nohost", "table", "0", "1");
	spinet_fails(0, "no region nonesuch", "put", "n1", "nonesuch", "0", file);
	assert_get_refused("rights", "drop", "0", 0);
	assert_get_refused("out of bounds", "table", "2", 100 * KIB);
	assert_get_refused("out of bounds", "table", "1", UINT64_MAX);
	assert_get_refused("out of bounds", "table", "0", 1ULL << 50);
	command_fails(shell(0, "exec \"$0\" get n1 table 0 1 >/dev/full", bed.binary), "space");
	assert_zeros("table", "0", 100 * KIB + 1);
	assert_zeros("rom", "0", MIB);
	spinet_ok(0, "put", "n1", "drop", "0", file);
}

TEST(test_wrong_calls)
{
	wrong_call("--size", "expose", "table");
	wrong_call("--size", "expose", "table", "--size", "0");
	wrong_call("r, w or rw", "expose", "table", "--size", "1", "--rights", "x");
	wrong_call("NAME", "expose", "a/b", "--size", "1");
	wrong_call("HOST", "get", "n1/table", "table", "0", "1");
	wrong_call("NAME", "get", "n1", "", "0", "1");
	wrong_call("OFFSET", "put", "n1", "table", "-1", "file");
	wrong_call("LENGTH", "get", "n1", "table", "0", "many");
	wrong_call("whole number", "fetch-add", "n1", "table", "0", "1.5");
	wrong_call("whole number", "fetch-add", "n1", "table", "0", "-9223372036854775809");
}

#define LARGE (41 * MIB + 5)

/* The quota would refuse a heap that held it all. */
TEST(test_a_large_file_needs_little_memory)
{
	const char *file = make_file(LARGE);

	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	public_binary();
	for (uint32_t host = 0; host < 2; host++)
		spinet_ok(host, "load", LAB_INTERFACE, "--engine", bed_engine(host).text, "--quota",
			  "40M");

	/* It starts first, and is refused until the region is there. */
	struct command *put =
		command_start(0, WORDS(UNPRIVILEGED, "./spinet", "put", "n1", "table", "3", file));

	assert_eventually(status_number(0, "counters sends_failed") > 0);
	stop_process(command_pid(put));
	expose("table", "--size", "42M");
	continue_process(command_pid(put));
	command_expect(put, 0);
	spinet_fails(0, "out of bounds", "put", "n1", "table", "1M", file);
	assert_get_refused("out of bounds", "table", "1M", LARGE);
	command_expect(command_start(0, WORDS(UNPRIVILEGED, "sh", "-c",
					      "./spinet get n1 table 3 \"$0\" >large",
					      word("%d", (int)LARGE))),
		       0);
	assert_arrived("large", LARGE);
}

static void try_timeouts(void)
{
	const pid_t service = service_pid(0);
	const char *said =
		spinet_fails(0, "", "get", "n1", "nonesuch", "0", "1", "--timeout", "1s");

	/* The time runs out between two attempts, or during one. */
	if (!strstr(said, "no region"))
		assert_contains(said, "timed out");
	stop_process(service);
	spinet_fails(0, "timed out", "get", "n1", "table", "0", "1", "--timeout", "100ms");
	continue_process(service);
	run_ok(NO_HOST, "mkfifo", "fifo");
	spinet_fails(0, "timed out", "put", "n1", "table", "0", "fifo", "--timeout", "100ms");
	command_fails(shell(0, "exec \"$0\" get n1 table 0 1M --timeout 1s 1<>fifo", bed.binary),
		      "timed out");
}

TEST(test_the_life_of_a_region)
{
	static const int enders[] = { SIGINT, SIGHUP, SIGTERM };

	bed_pair();
	signal(SIGHUP, SIG_DFL);
	for (size_t i = 0; i < ARRAY_SIZE(enders); i++) {
		struct command *table = expose("table", "--size", "1M");

		assert_string_equal(spinet_ok(0, "fetch-add", "n1", "table", "0", "1"), "0\n");
		spinet_fails(1, "in use", "expose", "table", "--size", "1M");
		assert_string_equal(spinet_ok(0, "fetch-add", "n1", "table", "0", "1"), "1\n");
		end_with(table, enders[i]);
	}
	spinet_fails(0, "no region table", "fetch-add", "n1", "table", "0", "1");
	spinet_fails(1, "at most", "expose", "table", "--size", "65G");

	struct command *table = expose("table", "--size", "1M");

	try_timeouts();
	spinet_ok(1, "unload");
	assert_contains(command_expect(table, 1), "unloaded");
	spinet_fails(0, "timed out", "fetch-add", "n1", "table", "0", "1", "--timeout", "200ms");
}

TEST(test_the_example_appends)
{
	const char *append = word("%.*s/examples/append",
				  (int)(strrchr(bed.binary, '/') - bed.binary), bed.binary);

	bed_pair();
	expose("log", "--size", "32");
	assert_string_equal(run_ok(0, append, "n1/log", "first"), "5 bytes at offset 16\n");
	run_ok(1, append, "n1/log", "second");
	command_fails(command_start(0, WORDS(append, "n1/log", "too much")), "within the region");
	assert_string_equal(spinet_ok(0, "get", "n1", "log", "16", "11"), "firstsecond");
	assert_string_equal(spinet_ok(0, "fetch-add", "n1", "log", "8", "0"), "11\n");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_files_words_and_reports_under_faults),
		BED_TEST(test_refusals_change_and_print_nothing),
		BED_TEST(test_wrong_calls),
		BED_TEST(test_a_large_file_needs_little_memory),
		BED_TEST(test_the_life_of_a_region),
		BED_TEST(test_the_example_appends),
	};

	bed_begin("remote_commands", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
