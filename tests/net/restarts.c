/* Processes that are killed, links that drop, and peers that vanish or come back as new. */
#include <signal.h>

#include "support/app.h"
#include "support/files.h"
#include "support/holdings.h"
#include "support/pattern.h"
#include "support/report.h"

#define KILLS 12

TEST(test_a_killed_service_carries_on)
{
	bed_rough_pair();
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");
	spinet_ok(1, "directory", "set", "7", "store");

	const struct couple couple = couple_open();
	const struct held held = hold_message(&couple);
	const spinet_operation pending = send_tagged(&couple, MIB, 5);
	const pid_t first = service_pid(1);

	await_pending(1, "sink", 1);
	kill_service(0);
	kill_service(1);
	assert_contains(spinet_ok(1, "load", LAB_INTERFACE), "already loaded");
	assert_int_not_equal(service_pid(1), first);
	assert_int_equal(status_number(1, "service restarts"), 1);

	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
	await_message(couple.receiver, post_tagged(couple.receiver, MIB, 5), MIB, 5);
	await_delivered(couple.sender, pending, SPINET_OK);
	assert_contains(spinet_ok(1, "directory", "show"), "store");
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");
	assert_int_equal(state_number(1, "totals", "bytes"), HELD_LENGTH + MIB);
	assert_file_travels(1, 0, "n0", MIB);
}

static void open_and_connect_for_ever(void)
{
	for (;;) {
		struct app *app = app_open(1, NULL);

		app_connect(app, 0, "source");
		app_close(app);
	}
}

/* The kills fall wherever the service happens to be: among handshakes, heaps and attachments. */
TEST(test_many_kills_lose_no_message)
{
	bed_rough_pair();
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");

	const struct couple couple = couple_open();
	const size_t descriptors = count_entries(word("/proc/%d/fd", service_pid(1)));
	struct command *churn = command_fork(1, open_and_connect_for_ever);

	for (uint64_t tag = 0; tag < KILLS; tag++) {
		const struct posted posted = post_tagged(couple.receiver, MIB, tag);
		const spinet_operation send = send_tagged(&couple, MIB, tag);
		struct command *swap =
			start_spinet(1, "attach", "totals", "count", "--endpoint", "sink");

		usleep((useconds_t)(tag * 1500));
		kill_service(1);
		await_message(couple.receiver, posted, MIB, tag);
		await_delivered(couple.sender, send, SPINET_OK);
		command_expect(swap, 0);
	}
	command_kill(churn, SIGKILL);
	assert_int_equal(state_number(1, "totals", "messages"), KILLS);
	assert_int_equal(state_number(1, "totals", "bytes"), KILLS * MIB);
	assert_eventually(status_list_length(1, "endpoints") == 1);
	assert_eventually(count_entries(word("/proc/%d/fd", service_pid(1))) <= descriptors);
}

TEST(test_a_killed_standby_is_replaced)
{
	bed_pair();

	const struct couple couple = couple_open();
	const pid_t standby = (pid_t)status_number(0, "service standby_pid");

	assert_int_equal(kill(standby, SIGKILL), 0);
	assert_eventually(status_number(0, "service standby_pid") != (uint64_t)standby);
	kill_service(0);
	assert_message_travels(&couple, MIB, 1);
}

TEST(test_an_application_that_dies_with_the_service_is_cleaned_up)
{
	bed_pair();

	struct command *receiver = start_receiver(1, "never");
	const pid_t standby = (pid_t)status_number(1, "service standby_pid");

	stop_process(standby);
	kill_service(1);
	command_kill(receiver, SIGKILL);
	continue_process(standby);
	assert_eventually(status_list_length(1, "endpoints") == 0);
}

static void be_the_sink(void)
{
	app_open(1, "sink");
	pause();
}

TEST(test_a_killed_application_fails_all_that_waits_for_it)
{
	bed_pair();

	const struct holdings before = holdings_of(1);
	struct command *sink = command_fork(1, be_the_sink);
	struct couple couple = { .sender = app_open(0, "source") };

	assert_eventually(endpoint_number(1, "sink", "pid"));
	couple.peer = app_connect(couple.sender, 1, "sink");

	const spinet_operation pending = send_tagged(&couple, MIB, 1);
	const struct posted answer =
		post_with(couple.sender, 8, RECEIVE_OPTIONS(.from = couple.peer));

	await_pending(1, "sink", 1);
	command_kill(sink, SIGKILL);
	await_delivered(couple.sender, pending, SPINET_ABORTED);
	await_received(couple.sender, answer, SPINET_ABORTED);
	await_nothing_in_flight(1);
	assert_eventually(status_list_length(1, "endpoints") == 0);
	assert_eventually(holdings_of(1).descriptors <= before.descriptors);
}

TEST(test_messages_wait_for_the_successor_of_an_application_that_closed)
{
	bed_pair();

	struct couple couple = couple_open();
	const spinet_operation pending = send_tagged(&couple, MIB, 1);

	await_pending(1, "sink", 1);
	app_close(couple.receiver);
	usleep(1500000);
	couple.receiver = app_open(1, "sink");
	await_message(couple.receiver, post_tagged(couple.receiver, MIB, 1), MIB, 1);
	await_delivered(couple.sender, pending, SPINET_OK);
}

TEST(test_a_link_that_drops_for_five_seconds_loses_nothing)
{
	bed_pair();
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");

	const struct couple couple = couple_open();
	const struct held held = hold_message(&couple);
	const struct posted posted = post_tagged(couple.receiver, 8, 1);
	const struct posted answer =
		post_with(couple.sender, 8, RECEIVE_OPTIONS(.from = couple.peer));
	const struct couple back = couple_between(couple.receiver, couple.sender);

	run_ok(0, "ip", "link", "set", LAB_INTERFACE, "down");
	assert_succeeds(spinet_advance(couple.sender->endpoint, held.send, HELD_LENGTH));

	const spinet_operation send = send_tagged(&couple, 8, 1);

	sleep(5);
	run_ok(0, "ip", "link", "set", LAB_INTERFACE, "up");
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
	await_message(couple.receiver, posted, 8, 1);
	await_delivered(couple.sender, send, SPINET_OK);
	send_tagged(&back, 8, 0);
	await_message(couple.sender, answer, 8, 0);
	assert_int_equal(state_number(1, "totals", "bytes"), HELD_LENGTH + 8);
}

/* n1 vanishes, n2 reboots, and n3 is merely idle. */
TEST(test_a_receive_learns_that_its_peer_has_gone)
{
	struct posted posted[4];
	struct app *idle;
	struct app *app;

	bed_switch(4);
	app = app_open(0, "sink");
	idle = app_open(3, "source");
	for (uint32_t host = 1; host < 4; host++)
		posted[host] = post_with(app, 8,
					 RECEIVE_OPTIONS(.from = app_connect(app, host, "source")));
	run_ok(1, "ip", "link", "set", LAB_INTERFACE, "down");
	kill_node(2);
	spinet_ok(2, "load", LAB_INTERFACE, "--engine", bed_engine(2).text);
	await_received(app, posted[2], SPINET_PEER_CLOSED);
	await_received(app, posted[1], SPINET_PEER_SILENT);

	const struct couple couple = couple_between(idle, app);

	send_tagged(&couple, 8, 0);
	await_message(app, posted[3], 8, 0);
}

TEST(test_a_rebooted_peer_takes_nothing_old_for_new)
{
	bed_pair();

	struct couple couple = couple_open();
	const struct held held = hold_message(&couple);

	kill_node(1);
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", bed_engine(1).text);
	couple.receiver = app_open(1, "sink");

	const struct posted posted = post_tagged(couple.receiver, HELD_LENGTH, HELD_TAG);

	spinet_advance(couple.sender->endpoint, held.send, HELD_LENGTH);
	await_delivered(couple.sender, held.send, SPINET_PEER_CLOSED);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
	assert_filled(posted.bytes, HELD_LENGTH, UNTOUCHED);
	couple = couple_between(couple.sender, couple.receiver);
	send_tagged(&couple, 100, HELD_TAG);
	await_message(couple.receiver, posted, 100, HELD_TAG);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_killed_service_carries_on),
		BED_TEST(test_many_kills_lose_no_message),
		BED_TEST(test_a_killed_standby_is_replaced),
		BED_TEST(test_an_application_that_dies_with_the_service_is_cleaned_up),
		BED_TEST(test_a_killed_application_fails_all_that_waits_for_it),
		BED_TEST(test_messages_wait_for_the_successor_of_an_application_that_closed),
		BED_TEST(test_a_link_that_drops_for_five_seconds_loses_nothing),
		BED_TEST(test_a_receive_learns_that_its_peer_has_gone),
		BED_TEST(test_a_rebooted_peer_takes_nothing_old_for_new),
	};

	bed_begin("restarts", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
