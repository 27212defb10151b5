/* How an application hears of things: events, counters and the descriptor. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "support/app.h"
#include "support/command.h"
#include "support/report.h"

static bool becomes_readable(const struct app *app, int timeout_ms)
{
	struct pollfd readable = { .fd = spinet_event_fd(app->endpoint), .events = POLLIN };

	return poll(&readable, 1, timeout_ms) > 0;
}

/* Reads every event, which arms the descriptor. */
static void arm(const struct app *app)
{
	struct spinet_event event;
	int count;

	do
		count = spinet_wait(app->endpoint, &event, 1, 0);
	while (count > 0);
	assert_int_equal(count, 0);
	assert_false(becomes_readable(app, QUIET_MS));
}

TEST(test_what_events_say)
{
	struct spinet_event events[4];
	struct couple couple;
	spinet_operation send;
	struct posted posted;

	bed_pair();
	couple = couple_open();
	posted = post_with(couple.receiver, MIB, RECEIVE_OPTIONS(.tag = 5, .context = &posted));
	send = send_with(&couple, MIB, SEND_OPTIONS(.tag = 5, .context = &send, .counter = 1));
	assert_ptr_equal(await_message(couple.receiver, posted, MIB, 5).context, &posted);
	await_nothing_in_flight(0);

	assert_int_equal(spinet_poll(couple.sender->endpoint, events, 1), 1);
	assert_int_equal(spinet_poll(couple.sender->endpoint, events + 1, 3), 1);
	assert_int_equal(events[0].kind, SPINET_EVENT_SENT);
	assert_int_equal(events[1].kind, SPINET_EVENT_DELIVERED);
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(events[i].status, SPINET_OK);
		assert_int_equal(events[i].operation, send);
		assert_ptr_equal(events[i].context, &send);
		assert_int_equal(events[i].tag, 5);
		assert_int_equal(events[i].length, MIB);
		assert_int_equal(events[i].peer, couple.peer);
	}
}

TEST(test_counters_count_only_successes)
{
	const uint32_t last = SPINET_COUNTERS - 1;
	struct spinet_endpoint *sender, *receiver;
	struct couple couple;

	bed_pair();
	couple = couple_open();
	sender = couple.sender->endpoint;
	receiver = couple.receiver->endpoint;
	for (uint64_t i = 0; i < 10; i++) {
		post_with(couple.receiver, i == 0 ? 1 : MIB, RECEIVE_OPTIONS(.counter = last));
		send_with(&couple, MIB, SEND_OPTIONS(.counter = 1));
	}
	assert_succeeds(spinet_counter_wait(receiver, last, 9, PATIENCE_NS));
	assert_succeeds(spinet_counter_wait(sender, 1, 9, PATIENCE_NS));
	assert_int_equal(spinet_counter_wait(sender, 1, 10, QUIET_NS), -ETIMEDOUT);
	assert_int_equal(spinet_counter(receiver, last), 9);
	assert_int_equal(spinet_counter(sender, 1), 9);
	assert_int_equal(spinet_counter(sender, 2), 0);
}

TEST(test_the_descriptor_follows_events_and_counters)
{
	struct couple couple;

	bed_pair();
	couple = couple_open();
	for (uint64_t round = 0; round < 3; round++) {
		const struct posted posted = post_tagged(couple.receiver, 10, round);

		arm(couple.receiver);
		send_tagged(&couple, 10, round);
		assert_true(becomes_readable(couple.receiver, PATIENCE_MS));
		await_message(couple.receiver, posted, 10, round);
	}

	spinet_ok(1, "attach", "bell", fixture("bell"), "--endpoint", "sink");
	arm(couple.receiver);
	send_tagged(&couple, 10, 0);
	assert_true(becomes_readable(couple.receiver, PATIENCE_MS));
	assert_int_equal(spinet_counter(couple.receiver->endpoint, 1), 10);
}

TEST(test_the_node_goes)
{
	struct spinet_event event;
	struct posted posted;
	struct app *app;

	bed_pair();
	app = app_open(1, "sink");
	posted = post_tagged(app, 10, 0);
	arm(app);
	spinet_ok(1, "unload");
	assert_true(becomes_readable(app, PATIENCE_MS));
	await_received(app, posted, SPINET_UNLOADED);
	assert_int_equal(spinet_wait(app->endpoint, &event, 1, PATIENCE_NS), -ENOTCONN);
	assert_int_equal(spinet_counter_wait(app->endpoint, 1, 1, PATIENCE_NS), -ENOTCONN);
}

static void ignore_signal(int number)
{
	(void)number;
}

static void wait_for_a_signal(void)
{
	const struct itimerspec often = { { .tv_nsec = 50000000 }, { .tv_nsec = 50000000 } };
	struct app *app = app_open(0, "sleeper");
	struct spinet_event event;
	timer_t timer;

	assert_int_equal(spinet_wait(app->endpoint, &event, 1, QUIET_NS), 0);
	signal(SIGALRM, ignore_signal);
	assert_int_equal(timer_create(CLOCK_MONOTONIC, NULL, &timer), 0);
	assert_int_equal(timer_settime(timer, 0, &often, NULL), 0);
	assert_int_equal(spinet_wait(app->endpoint, &event, 1, SPINET_FOREVER), -EINTR);
	assert_int_equal(spinet_counter_wait(app->endpoint, 1, 1, SPINET_FOREVER), -EINTR);
}

TEST(test_a_wait_ends_at_its_timeout_or_a_signal)
{
	bed_pair();
	command_expect(command_fork(0, wait_for_a_signal), 0);
}

static struct app *poller;
static time_t polls_since;

/* One is due when the quiet has lasted into its second whole second, as on a busy machine. */
static void judge_system_call(int number)
{
	(void)number;
	_exit(time(NULL) - polls_since >= 2 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void forbid_system_calls(void)
{
	static struct sock_filter only_exit[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(only_exit), only_exit };

	polls_since = time(NULL);
	signal(SIGSYS, judge_system_call);
	assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

static void poll_with_no_system_call(void)
{
	struct spinet_endpoint *endpoint = poller->endpoint;
	struct spinet_event event;

	post_with(poller, MIB, RECEIVE_OPTIONS(.counter = 1));
	forbid_system_calls();
	while (spinet_poll(endpoint, &event, 1) == 0 && spinet_counter(endpoint, 2) == 0)
		;
	assert_int_equal(event.kind, SPINET_EVENT_RECEIVED);
}

TEST(test_polling_makes_no_system_call)
{
	bed_pair();

	const struct couple couple = couple_open();

	poller = couple.receiver;

	struct command *receiver = command_fork(1, poll_with_no_system_call);

	await_receives(1, "sink", 1);
	send_tagged(&couple, MIB, 0);
	command_expect(receiver, 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_what_events_say),
		BED_TEST(test_counters_count_only_successes),
		BED_TEST(test_the_descriptor_follows_events_and_counters),
		BED_TEST(test_the_node_goes),
		BED_TEST(test_a_wait_ends_at_its_timeout_or_a_signal),
		BED_TEST(test_polling_makes_no_system_call),
	};

	bed_begin("events", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
