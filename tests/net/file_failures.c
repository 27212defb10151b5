/* Transfers that cannot succeed: each ends in one clear error, and the node goes on working. */
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "support/files.h"
#include "support/report.h"

/* Longer than the ring of `recv`, so it stands still while that is stopped. */
#define LONG_FILE (48 * MIB)

struct stalled {
	struct command *sender;
	struct command *receiver;
};

static struct stalled stall_a_transfer(void)
{
	struct stalled stalled;

	assert_int_equal(mkdir("inbox", 0755), 0);
	stalled.receiver = start_receiver(1, "inbox/out");
	stop_process(command_pid(stalled.receiver));
	stalled.sender = start_spinet(0, "send", "n1", make_file(LONG_FILE));
	assert_eventually(status_number(1, "counters segments_received") > 0);
	return stalled;
}

static void assert_nodes_recover(void)
{
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
	assert_file_travels(0, 1, "n1", MIB);
}

TEST(test_unknown_and_silent_hosts)
{
	struct command *absent;
	struct command *no_node;

	bed_switch(3);
	spinet_ok(2, "unload");
	absent = start_spinet(0, "send", "10.77.0.99", make_file(1));
	no_node = start_spinet(0, "send", "n2", make_file(1));
	spinet_fails(0, "n9", "send", "n9", make_file(1));
	assert_file_travels(0, 1, "n1", MIB);
	assert_contains(command_fails(absent, "10.77.0.99"), "cannot connect");
	assert_contains(command_fails(no_node, "n2"),
			word("cannot connect: %s\n", spinet_status_text(SPINET_PEER_SILENT)));
	assert_nodes_recover();
}

TEST(test_a_link_that_dies_ends_both_sides)
{
	const char *silent = spinet_status_text(SPINET_PEER_SILENT);
	struct stalled stalled;

	bed_switch(2);
	stalled = stall_a_transfer();
	/* The hosts keep their carrier, so nothing but the silence tells them. */
	run_ok(NO_HOST, "nsenter", word("--net=%s", place_path(&bed, LAB_MIDDLE, "net").text), "ip",
	       "link", "set", "port0", "xdp", "off");
	continue_process(command_pid(stalled.receiver));
	command_fails(stalled.sender, silent);
	command_fails(stalled.receiver, silent);
	assert_int_equal(count_entries("inbox"), 0);
}

TEST(test_a_full_disk)
{
	struct command *receiver;

	bed_pair();
	assert_int_equal(mkdir("disk", 0755), 0);
	assert_int_equal(mount("tmpfs", "disk", "tmpfs", 0, "size=1m"), 0);
	run_ok(NO_HOST, "cp", make_file(100), "disk/out");
	receiver = start_receiver(1, "disk/out");
	spinet_fails(0, "n1: not delivered", "send", "n1", make_file(LONG_FILE));
	command_fails(receiver, strerror(ENOSPC));
	assert_int_equal(count_entries("disk"), 1);
	assert_arrived("disk/out", 100);
	assert_nodes_recover();
}

static void assert_wrong_size_fails(uint64_t size, uint32_t status)
{
	struct command *receiver = start_spinet(1, "recv", "out", "--type", "contiguous(99, int)");

	spinet_fails(0, spinet_status_text(status), "send", "n1", make_file(size));
	command_fails(receiver, "396");
	assert_false(file_exists("out"));
}

TEST(test_a_message_that_does_not_fit_its_type)
{
	bed_pair();
	assert_wrong_size_fails(397, SPINET_TOO_LONG);
	assert_wrong_size_fails(MIB, SPINET_TOO_LONG);
	assert_wrong_size_fails(395, SPINET_TOO_SHORT);
	assert_nodes_recover();
}

/* The time is enough for both to begin their wait, even on a busy machine. */
TEST(test_timeouts_leave_nothing_waiting)
{
	bed_pair();

	struct command *receiver = start_spinet(1, "recv", "out", "--tag", "1", "--timeout", "4s");

	spinet_fails(0, "n1: not delivered", "send", "n1", make_file(5), "--timeout", "4s");
	command_fails(receiver, "no message");
	assert_false(file_exists("out"));
	assert_nodes_recover();
}

TEST(test_a_killed_sender)
{
	struct stalled stalled;

	bed_pair();
	stalled = stall_a_transfer();
	command_kill(stalled.sender, SIGKILL);
	continue_process(command_pid(stalled.receiver));
	command_fails(stalled.receiver, "did not arrive whole");
	assert_int_equal(count_entries("inbox"), 0);
	assert_nodes_recover();
}

TEST(test_a_killed_sender_takes_its_pending_message)
{
	struct command *sender;

	bed_pair();
	sender = start_spinet(0, "send", "n1", make_file(5));
	await_pending(1, "default", 1);
	command_kill(sender, SIGKILL);
	await_pending(1, "default", 0);
	assert_nodes_recover();
}

TEST(test_a_killed_receiver)
{
	struct stalled stalled;

	bed_pair();
	stalled = stall_a_transfer();
	command_kill(stalled.receiver, SIGKILL);
	command_fails(stalled.sender, "n1: not delivered");
	assert_int_equal(count_entries("inbox"), 0);
	assert_nodes_recover();
}

TEST(test_a_killed_receiver_takes_no_later_message)
{
	bed_pair();
	command_kill(start_receiver(1, "never"), SIGKILL);
	await_receives(1, "default", 0);
	assert_nodes_recover();
}

TEST(test_an_unload_aborts_both_sides)
{
	struct stalled stalled;

	bed_pair();
	stalled = stall_a_transfer();
	spinet_ok(1, "unload");
	continue_process(command_pid(stalled.receiver));
	command_expect(stalled.receiver, 1);
	command_fails(stalled.sender, "n1: not delivered");
	assert_int_equal(count_entries("inbox"), 0);
	spinet_ok(1, "load", LAB_INTERFACE);
	assert_nodes_recover();
}

TEST(test_no_node)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	spinet_fails(0, "spinet load", "send", "n1", make_file(1));
	spinet_fails(0, "spinet load", "recv", "out");
	spinet_fails(0, "spinet load", "status");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_unknown_and_silent_hosts),
		BED_TEST(test_a_link_that_dies_ends_both_sides),
		BED_TEST(test_a_full_disk),
		BED_TEST(test_a_message_that_does_not_fit_its_type),
		BED_TEST(test_timeouts_leave_nothing_waiting),
		BED_TEST(test_a_killed_sender),
		BED_TEST(test_a_killed_sender_takes_its_pending_message),
		BED_TEST(test_a_killed_receiver),
		BED_TEST(test_a_killed_receiver_takes_no_later_message),
		BED_TEST(test_an_unload_aborts_both_sides),
		BED_TEST(test_no_node),
	};

	bed_begin("file_failures", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
