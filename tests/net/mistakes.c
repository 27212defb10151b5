/* A careless function gets an error that says what it did, and never a file of other bytes. */
#include "support/files.h"
#include "support/report.h"

static void attach_careless(const char *mistake)
{
	bed_pair();
	spinet_ok(1, "attach", "first", fixture("careless"), "--endpoint", "default", "--set",
		  word("mistake=%s", mistake));
}

TEST(test_a_header_verdict_from_a_payload_handler_fails)
{
	struct command *receiver;

	attach_careless("verdict");
	receiver = start_receiver(1, "out");
	spinet_fails(0, "spinet trace", "send", "n1", make_file(255));
	command_fails(receiver, "violation");
	assert_false(file_exists("out"));
	assert_contains(spinet_ok(1, "trace", "--recent"), "length 255, ff%\n");
	assert_contains(spinet_ok(1, "trace", "--recent"),
			"violation in the payload handler: it returned");
	assert_int_equal(status_number(1, "counters violations"), 1);
}

TEST(test_the_trace_names_the_call_at_fault)
{
	attach_careless("early_deposit");
	spinet_fails(0, "violation", "send", "n1", make_file(10));
	assert_contains(spinet_ok(1, "trace", "--recent"),
			"violation in the header handler: spin_deposit()");
}

TEST(test_bytes_that_are_left_out_of_a_stream_are_zeros)
{
	struct command *receiver;

	attach_careless("first_mib_only");
	receiver = start_receiver(1, "out");
	spinet_ok(0, "send", "n1", make_file(40 * MIB));
	command_expect(receiver, 0);
	run_ok(NO_HOST, "cmp", "--ignore-initial=2M", "--bytes=38M", "out", "/dev/zero");
}

TEST(test_a_terminal_shows_a_wait)
{
	struct command *receiver;

	bed_pair();
	receiver = command_start(
		1, WORDS("script", "-qec", word("%s recv out", public_binary()), "/dev/null"));
	assert_eventually(strstr(command_output(receiver), "waiting for the other side, "));
	spinet_ok(0, "send", "n1", make_file(5));
	assert_contains(command_expect(receiver, 0), "received 5 B in ");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_header_verdict_from_a_payload_handler_fails),
		BED_TEST(test_the_trace_names_the_call_at_fault),
		BED_TEST(test_bytes_that_are_left_out_of_a_stream_are_zeros),
		BED_TEST(test_a_terminal_shows_a_wait),
	};

	bed_begin("mistakes", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
