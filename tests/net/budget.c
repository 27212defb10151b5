/* A function with a time budget: what is counted, and when a message is aborted. */
#include "support/app.h"
#include "support/files.h"
#include "support/sockets.h"
#include "support/watch.h"

#define attach_dawdler(...) spinet_ok(1, "attach", "slow", fixture("dawdler"), __VA_ARGS__)

static uint64_t over_budget(void)
{
	const uint64_t count = status_number(1, "attachments 0 over_budget");

	assert_int_equal(status_number(1, "counters over_budget"), count);
	return count;
}

TEST(test_a_message_that_keeps_exceeding_it_fails_at_both_ends)
{
	bed_pair();
	attach_dawdler("--endpoint", "default", "--set", "ns=100000", "--budget", "50us");
	assert_int_equal(status_number(1, "attachments 0 budget_ns"), 50000);

	struct command *tracer = start_watcher(1, "trace");
	struct command *receiver = start_receiver(1, "out");

	spinet_fails(0, "time budget", "send", "n1", make_file(MIB));
	command_fails(receiver, "time budget");
	assert_false(file_exists("out"));
	/* Other CPUs may be in a handler as it fails, and the header handler may be late too. */
	assert_in_range(over_budget(), 16, 20);
	assert_contains(watcher_end(tracer), " ns, over budget; aborted: ");

	/* A short message is only counted, and the next has a clean slate. */
	const uint64_t before = over_budget();

	assert_file_travels(0, 1, "n1", 15 * SEGMENT);
	assert_file_travels(0, 1, "n1", 15 * SEGMENT);
	assert_in_range(over_budget() - before, 30, 34);

	const uint64_t counted = over_budget();

	attach_dawdler("--endpoint", "default", "--set", "ns=100000");
	assert_file_travels(0, 1, "n1", 100 * SEGMENT);
	assert_int_equal(over_budget(), counted);
	await_empty_tables(1);
}

TEST(test_now_and_then_is_only_counted)
{
	bed_rough_pair();
	attach_dawdler("--endpoint", "sink", "--set", "ns=600000", "--set", "every=10", "--budget",
		       "500us");

	const struct couple couple = couple_open();

	assert_message_travels(&couple, 400 * SEGMENT, 0);
	assert_in_range(over_budget(), 40, 80);

	attach_dawdler("--endpoint", "sink", "--set", "ns=600000", "--set", "every=2", "--budget",
		       "500us");

	const struct posted posted = post_tagged(couple.receiver, 400 * SEGMENT, 1);

	await_delivered(couple.sender, send_tagged(&couple, 400 * SEGMENT, 1), SPINET_OVER_BUDGET);
	await_received(couple.receiver, posted, SPINET_OVER_BUDGET);
}

/* Each of the three handlers is within the budget, and any two are over it. */
TEST(test_the_handlers_of_one_packet_share_it)
{
	bed_pair();
	attach_dawdler("--endpoint", "sink", "--set", "ns=300000", "--set", "always=true",
		       "--budget", "500us");

	const struct couple couple = couple_open();

	for (uint64_t tag = 0; tag < 20; tag++) {
		const struct posted posted = post_tagged(couple.receiver, 8, tag);

		await_receives(1, "sink", 1);
		await_delivered(couple.sender, send_tagged(&couple, 8, tag), SPINET_OK);
		await_message(couple.receiver, posted, 8, tag);
	}
	assert_int_equal(over_budget(), 20);
}

TEST(test_datagrams_are_counted_and_a_bad_budget_is_refused)
{
	bed_pair();

	AUTO_CLOSE int client = udp_client(0, 0, 1, 7);

	spinet_ok(1, "attach", "mirror", "echo", "--udp", "7", "--budget", "0.001us");
	for (uint64_t i = 0; i < 30; i++) {
		socket_send_pattern(client, 100, i);
		socket_expect_pattern(client, 100, i);
	}
	assert_int_equal(over_budget(), 30);
	spinet_ok(1, "detach", "mirror");
	spinet_ok(1, "attach", "mirror", "echo", "--udp", "7", "--budget", "1s");
	socket_send_pattern(client, 100, 0);
	socket_expect_pattern(client, 100, 0);
	assert_int_equal(status_number(1, "attachments 0 over_budget"), 0);
	command_expect(start_spinet(1, "attach", "a", "echo", "--udp", "8", "--budget", "0"), 2);
	command_expect(start_spinet(1, "attach", "a", "echo", "--udp", "8", "--budget", "2s"), 2);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_message_that_keeps_exceeding_it_fails_at_both_ends),
		BED_TEST(test_now_and_then_is_only_counted),
		BED_TEST(test_the_handlers_of_one_packet_share_it),
		BED_TEST(test_datagrams_are_counted_and_a_bad_budget_is_refused),
	};

	bed_begin("budget", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
