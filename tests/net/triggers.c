/* Counters, and the operations that they start. */
#include <signal.h>

#include "support/access.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define LENGTH (300 * KIB + 1)

#define AT(counter, value, ...) \
	SEND_OPTIONS(.trigger = (counter), .threshold = (value), __VA_ARGS__)

static void await_counted(struct app *app, spinet_operation change, uint32_t status)
{
	assert_int_equal(await_event(app, SPINET_EVENT_COUNTED, begun(change)).status, status);
}

static void add(struct app *app, uint32_t counter, uint64_t amount)
{
	await_counted(app, spinet_counter_add(app->endpoint, counter, amount, NULL), SPINET_OK);
}

static void set(struct app *app, uint32_t counter, uint64_t value)
{
	await_counted(app, spinet_counter_set(app->endpoint, counter, value, NULL), SPINET_OK);
}

/* Two operations have each threshold, and the thresholds are posted in no order. */
static uint64_t threshold_of(uint64_t number)
{
	return 1 + number * 5 % (SPINET_MAX_SENDS / 2 - 1);
}

/* Atomics happen in the order that they start, so the old values tell that order. */
static void try_order(const struct couple *couple, const uint64_t *word)
{
	spinet_operation adds[SPINET_MAX_SENDS - 2];
	const uint64_t half = ARRAY_SIZE(adds) / 2;

	for (uint64_t i = 0; i < ARRAY_SIZE(adds); i++)
		adds[i] = begin_add(couple, 1, 0, AT(1, threshold_of(i) * 10, .more = true));
	add(couple->sender, 1, 9);
	assert_no_event(couple->sender, SPINET_EVENT_DELIVERED);
	add(couple->sender, 1, 11);
	assert_eventually(word_at(word) == 4);
	let_things_settle();
	assert_int_equal(word_at(word), 4);
	set(couple->sender, 1, UINT64_MAX);
	for (uint64_t i = 0; i < ARRAY_SIZE(adds); i++)
		assert_int_equal(await_access(couple, adds[i]).value,
				 2 * (threshold_of(i % half) - 1) + i / half);
}

static void try_thresholds_that_are_past(const struct couple *couple)
{
	await_access(couple, begin_add(couple, 0, 0, AT(2, 0)));
	add(couple->sender, 2, 5);
	await_access(couple, begin_add(couple, 0, 0, AT(2, 5)));
	set(couple->sender, 2, 0);

	const spinet_operation later = begin_add(couple, 0, 0, AT(2, 5));

	assert_no_event(couple->sender, SPINET_EVENT_DELIVERED);
	add(couple->sender, 2, 5);
	await_access(couple, later);
}

/* The first, one in the middle and the last are cancelled, and another joins the end. */
static void try_cancels(const struct couple *couple, const uint64_t *word)
{
	struct app *app = couple->sender;
	spinet_operation adds[5];

	for (uint64_t i = 0; i < ARRAY_SIZE(adds); i++)
		adds[i] = begin_add(couple, 1 << i, 8, AT(3, 1 + i, .counter = 4));
	for (uint64_t i = 0; i < ARRAY_SIZE(adds); i += 2) {
		assert_succeeds(spinet_cancel(app->endpoint, adds[i]));
		await_delivered(app, adds[i], SPINET_CANCELLED);
	}
	begin_add(couple, 32, 8, AT(3, 6, .counter = 4));

	const spinet_operation change = spinet_counter_add(app->endpoint, 4, 100, AT(3, 1));

	assert_succeeds(spinet_cancel(app->endpoint, begun(change)));
	await_counted(app, change, SPINET_CANCELLED);
	assert_succeeds(spinet_flush(app->endpoint, SPINET_ANY_PEER, 0));
	add(app, 3, 6);
	assert_succeeds(spinet_counter_wait(app->endpoint, 4, 3, PATIENCE_NS));
	await_nothing_in_flight(0);
	assert_int_equal(word_at(word), 2 + 8 + 32);
	assert_int_equal(spinet_counter(app->endpoint, 4), 3);
}

static void try_wrong_calls(const struct couple *couple)
{
	struct spinet_endpoint *endpoint = couple->sender->endpoint;

	assert_int_equal(spinet_counter_add(endpoint, 0, 1, NULL), -EINVAL);
	assert_int_equal(spinet_counter_set(endpoint, SPINET_COUNTERS, 1, NULL), -EINVAL);
	assert_int_equal(spinet_counter_add(endpoint, 1, 1, AT(SPINET_COUNTERS, 1)), -EINVAL);
	assert_int_equal(spinet_fetch_add(endpoint, couple->peer, 1, 0, 0, AT(0, 1)), -EINVAL);
	assert_int_equal(spinet_region_count(endpoint, 0, 1), -ENOENT);
	assert_int_equal(spinet_region_count(couple->receiver->endpoint, 0, SPINET_COUNTERS),
			 -EINVAL);
}

TEST(test_order_thresholds_and_cancels)
{
	bed_rough_pair();

	const struct couple couple = couple_open();
	const uint64_t *words = app_words(couple.receiver, 2);

	try_order(&couple, &words[0]);
	try_thresholds_that_are_past(&couple);
	try_cancels(&couple, &words[1]);
	try_wrong_calls(&couple);
	assert_faults_happened();
	await_nothing_in_flight(1);
}

/*
 * On n1. The second access to its region starts a chain: it gets the source's bytes, puts them back
 * further on, adds to the word after those, and says so in a message. Each step starts the next.
 */
static void relay(void)
{
	struct app *app = app_open(1, "relay");
	const struct couple back = { app, NULL, app_connect(app, 0, "source") };
	struct spinet_endpoint *endpoint = app->endpoint;
	uint8_t *bytes = app_buffer(app, LENGTH);

	app_words(app, 1);
	assert_succeeds(spinet_region_count(endpoint, 0, 1));
	send_with(&back, 100, AT(5, 70, .tag = 9));
	begun(spinet_counter_set(endpoint, 5, 70, AT(4, 11)));
	begun(spinet_counter_add(endpoint, 4, 10, AT(4, 1)));
	begin_add(&back, 3, 2 * MIB, AT(3, 1, .counter = 4));
	begin_put(&back, bytes, LENGTH, MIB, AT(2, 1, .counter = 3));
	begin_get(&back, bytes, LENGTH, 0, AT(1, 2, .counter = 2));
	/* Commands are read in order, so all of those have been by this one's event. */
	add(app, 9, 1);
	assert_int_equal(raise(SIGSTOP), 0);
}

static void try_a_chain(void)
{
	struct app *source = app_open(0, "source");
	uint64_t *words = app_words(source, 2 * MIB / 8 + 1);
	const struct posted done = post_tagged(source, 100, 9);
	const pid_t pid = command_pid(command_fork(1, relay));
	const struct couple couple = { source, NULL, app_connect(source, 1, "relay") };

	pattern_fill(words, LENGTH, 1);
	assert_eventually(process_is_stopped(pid));
	await_access(&couple, begin_add(&couple, 1, 0, NULL));
	assert_no_event(source, SPINET_EVENT_RECEIVED);
	assert_filled(words + MIB / 8, LENGTH, 0);
	await_access(&couple, begin_put(&couple, words, 8, 0, NULL));
	await_message(source, done, 100, 9);
	assert_pattern(words + MIB / 8, LENGTH, 1);
	assert_int_equal(words[2 * MIB / 8], 3);
	assert_true(process_is_stopped(pid));
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
}

TEST(test_a_chain_runs_while_its_application_is_stopped)
{
	bed_rough_pair();
	try_a_chain();
}

TEST(test_a_chain_runs_on_the_socket_engine)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .engine = "socket" });
	try_a_chain();
}

#define VOLLEYS 500

/* Each side's add starts the other's next. */
static void try_a_rally(const struct couple *out)
{
	const struct couple sides[] = { couple_between(out->receiver, out->sender), *out };
	const uint64_t *words[2];

	for (size_t i = 0; i < 2; i++) {
		words[i] = app_words(sides[i].receiver, 1);
		assert_succeeds(spinet_region_count(sides[i].receiver->endpoint, 0, 1));
	}
	for (size_t i = 0; i < 2; i++)
		for (uint64_t volley = VOLLEYS; volley > 0; volley--)
			begin_add(&sides[i], volley, 0, AT(1, volley - i));
	for (uint64_t volley = 1; volley <= VOLLEYS; volley++)
		assert_eventually(word_at(words[0]) >= volley * (volley + 1) / 2);
	assert_int_equal(word_at(words[0]), VOLLEYS * (VOLLEYS + 1) / 2);
	assert_int_equal(word_at(words[1]), word_at(words[0]));
}

TEST(test_a_rally_needs_no_call)
{
	bed_rough_pair();

	const struct couple far = couple_open();
	struct app *one = app_open(0, "one");
	const struct couple near = couple_between(one, app_open(0, "other"));

	try_a_rally(&far);
	try_a_rally(&near);
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
}

TEST(test_handlers_and_receives_start_operations)
{
	bed_pair();
	spinet_ok(1, "attach", "bell", fixture("bell"), "--endpoint", "sink");

	const struct couple out = couple_open();
	const struct couple back = couple_between(out.receiver, out.sender);
	const uint64_t *word = app_words(out.sender, 1);
	const struct couple plain = couple_between(out.sender, app_open(1, "plain"));
	const struct couple echo = couple_between(plain.receiver, out.sender);
	const struct posted inbox =
		post_with(plain.receiver, LENGTH, RECEIVE_OPTIONS(.counter = 1));

	/* The function counts bytes. */
	begin_add(&back, 1, 0, AT(1, 100));
	await_access(&out, send_tagged(&out, 99, 0));
	let_things_settle();
	assert_int_equal(word_at(word), 0);
	send_tagged(&out, 1, 0);
	assert_eventually(word_at(word) == 1);

	begun(spinet_send(echo.sender->endpoint, echo.peer, inbox.bytes, LENGTH, AT(1, 1)));
	send_tagged(&plain, LENGTH, 0);
	await_message(out.sender, post_tagged(out.sender, LENGTH, 0), LENGTH, 0);

	/* What still waits goes with its endpoint, and is not the next application's. */
	begin_add(&back, 1, 0, AT(1, 101));
	app_close(back.sender);
	add(app_open(1, "sink"), 1, 1000);
	let_things_settle();
	assert_int_equal(word_at(word), 1);
	await_nothing_in_flight(1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_order_thresholds_and_cancels),
		BED_TEST(test_a_chain_runs_while_its_application_is_stopped),
		BED_TEST(test_a_chain_runs_on_the_socket_engine),
		BED_TEST(test_a_rally_needs_no_call),
		BED_TEST(test_handlers_and_receives_start_operations),
	};

	bed_begin("triggers", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
