/* The example programs and handlers, and the demo. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "demo/demo.h"
#include "support/files.h"
#include "support/report.h"

#define LABS "/run/spinet-lab"

static const char *example(const char *name)
{
	return word("%.*s/examples/%s", (int)(strrchr(bed.binary, '/') - bed.binary), bed.binary,
		    name);
}

TEST(test_pingpong_and_totals)
{
	bed_pair();
	spinet_ok(1, "attach", "pong", "echo", "--endpoint", "pong");
	assert_contains(run_ok(0, example("pingpong"), "n1/pong"), "1000 round trips");

	spinet_ok(1, "attach", "totals", in_source("examples/handlers/totals.c"), "--endpoint",
		  "default", "--set", "longest=5000");
	assert_file_travels(0, 1, "n1", 5000);
	command_expect(start_spinet(0, "send", "n1", make_file(5001)), 1);
}

static struct command *start_overlap(void)
{
	return command_start(1, WORDS("sh", "-c", "exec \"$0\" >copy", example("overlap")));
}

TEST(test_overlap_in_either_order)
{
	const uint64_t size = 3 * MIB + 1;
	const char *file = make_file(size);
	struct command *first;

	bed_pair();
	first = start_spinet(0, "send", "n1", file);
	await_pending(1, "default", 1);
	assert_contains(command_expect(start_overlap(), 0), "received 3145729 bytes");
	command_expect(first, 0);
	assert_arrived("copy", size);

	first = start_overlap();
	await_receives(1, "default", 1);
	spinet_ok(0, "send", "n1", file);
	command_expect(first, 0);
	assert_arrived("copy", size);
}

TEST(test_upper_on_a_connection_and_on_a_flow)
{
	const char *upper = in_source("examples/handlers/upper.c");
	const char *file = make_file(10 * SEGMENT + 1);
	struct command *receiver;

	bed_pair();
	spinet_ok(1, "attach", "upper", upper, "--endpoint", "default");
	receiver = start_receiver(1, "copy");
	spinet_ok(0, "send", "n1", file);
	command_expect(receiver, 0);
	run_ok(NO_HOST, "sh", "-c", "LC_ALL=C tr a-z A-Z <\"$0\" | cmp - copy", file);

	spinet_ok(1, "attach", "shout", upper, "--udp", "9000", "--set", "answer=true");
	assert_string_equal(
		run_ok(0, "bash", "-c",
		       "exec 3<>/dev/udp/n1/9000; echo 'a to z' >&3; timeout 20 head -n 1 <&3"),
		"A TO Z\n");
}

static struct command *start_demo(const char *file)
{
	assert_true(mkdir("scratch", 0700) == 0 || errno == EEXIST);
	return command_start(NO_HOST,
			     WORDS("env", "TMPDIR=scratch", bed.binary, "demo", "--", file));
}

static void assert_nothing_left(void)
{
	assert_int_equal(count_entries(LABS), 0);
	assert_int_equal(count_entries("scratch"), 0);
}

TEST(test_demo_on_odd_names_and_sizes)
{
	static const char odd[] = "-a 'b' \"$c\"\n*";

	assert_int_equal(rename(make_file(MIB + 77), odd), 0);
	assert_contains(command_expect(start_demo(odd), 0), "Every byte arrived");
	assert_nothing_left();

	write_text("-", "");
	assert_contains(command_expect(start_demo("-"), 0), "Every byte arrived");
	assert_nothing_left();
}

static int compare_spread(const char *copy)
{
	static const struct demo demo;

	write_text("original", "abcde");
	run_ok(NO_HOST, "sh", "-c", "printf %s \"$0\" | tr . '\\0' >copy", copy);
	return demo_compare(&demo, "copy", "original", 2, 1);
}

TEST(test_demo_notices_a_wrong_copy)
{
	assert_int_equal(compare_spread("ab.cd.e"), 0);
	assert_int_equal(compare_spread("ab.cX.e"), -1);
	assert_int_equal(compare_spread("abXcd.e"), -1);
	assert_int_equal(compare_spread("ab.cd."), -1);
	assert_int_equal(compare_spread("ab.cd.e."), -1);
}

TEST(test_demo_ends_cleanly)
{
	struct command *demo;

	command_fails(start_demo("absent"), "cannot read absent");
	command_fails(start_demo("."), "not a regular file");
	run_ok(NO_HOST, "truncate", "--size=1T", "vast");
	command_fails(start_demo("vast"), "the copies need 3145728 MiB in scratch");
	command_fails(command_start(NO_HOST, WORDS(UNPRIVILEGED, public_binary(), "demo")),
		      "needs root");
	assert_nothing_left();

	/* A reader that leaves early, and a host's command that fails. */
	run_ok(NO_HOST, "sh", "-c", "TMPDIR=scratch \"$0\" demo \"$1\" | head -n 1", bed.binary,
	       make_file(MIB));
	demo = command_start(NO_HOST, WORDS("env", "TMPDIR=scratch", "PATH=/absent", bed.binary,
					    "demo", make_file(MIB)));
	assert_contains(command_expect(demo, 1), "no clang");
	assert_nothing_left();

	demo = start_demo(make_file(32 * MIB));
	assert_eventually(strstr(command_output(demo), "== Broadcast"));
	assert_int_equal(kill(command_pid(demo), SIGTERM), 0);
	command_expect(demo, 128 + SIGTERM);
	assert_nothing_left();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_pingpong_and_totals),
		BED_TEST(test_overlap_in_either_order),
		BED_TEST(test_upper_on_a_connection_and_on_a_flow),
		BED_TEST(test_demo_on_odd_names_and_sizes),
		BED_TEST(test_demo_notices_a_wrong_copy),
		BED_TEST(test_demo_ends_cleanly),
	};

	bed_begin("examples", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("examples", tests, NULL, NULL);
}
