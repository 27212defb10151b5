/* Receives that take one message after another. */
#include <pthread.h>
#include <sys/param.h>

#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define MOST_UNREAD 512

static struct spinet_event await_arrival(struct app *app, struct posted posted, uint32_t status)
{
	const struct spinet_event event = await_event(app, SPINET_EVENT_ARRIVED, posted.operation);

	assert_int_equal(event.status, status);
	return event;
}

static struct spinet_event end_receive(struct app *app, struct posted posted)
{
	assert_succeeds(spinet_cancel(app->endpoint, posted.operation));
	return await_received(app, posted, SPINET_CANCELLED);
}

TEST(test_it_stays_through_failures_until_it_is_cancelled)
{
	static const uint64_t lengths[] = { 5000, 0, 5001, 1, SEGMENT };

	bed_pair();

	const struct couple couple = couple_open();
	struct app *sink = couple.receiver;
	const struct posted posted = post_with(
		sink, 5000,
		RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG, .counter = 1, .persistent = true));
	const struct posted later = post_tagged(sink, 8, 0);

	for (uint64_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		const uint32_t status = lengths[i] > 5000 ? SPINET_TOO_LONG : SPINET_OK;

		await_delivered(couple.sender, send_tagged(&couple, lengths[i], i), status);

		const struct spinet_event event = await_arrival(sink, posted, status);

		assert_int_equal(event.tag, i);
		assert_int_equal(event.length, lengths[i]);
		assert_int_equal(event.offset, 0);
		assert_pattern(posted.bytes, status ? 0 : lengths[i], i);
	}
	end_receive(sink, posted);
	assert_int_equal(spinet_counter(sink->endpoint, 1), ARRAY_SIZE(lengths) - 1);
	send_tagged(&couple, 8, 0);
	await_message(sink, later, 8, 0);
	await_empty_tables(1);
}

TEST(test_a_cancel_lets_a_message_finish_and_a_closing_endpoint_does_not)
{
	bed_pair();

	const struct couple couple = couple_open();
	const struct spinet_receive_options *options = RECEIVE_OPTIONS(.persistent = true);
	const struct posted posted = post_with(couple.receiver, MIB, options);
	spinet_operation send = send_with(&couple, MIB, SEND_OPTIONS(.ring = MIB));

	assert_eventually(status_number(1, "in_flight messages") == 1);
	assert_succeeds(spinet_cancel(couple.receiver->endpoint, posted.operation));
	await_receives(1, "sink", 0);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
	assert_succeeds(spinet_advance(couple.sender->endpoint, send, MIB));
	await_arrival(couple.receiver, posted, SPINET_OK);
	assert_int_equal(couple.receiver->backlog_count, 0);
	await_received(couple.receiver, posted, SPINET_CANCELLED);
	assert_pattern(posted.bytes, MIB, 0);
	await_empty_tables(1);

	post_with(couple.receiver, MIB, options);
	await_receives(1, "sink", 1);
	send = send_with(&couple, MIB, SEND_OPTIONS(.ring = MIB));
	assert_eventually(status_number(1, "in_flight messages") == 1);
	app_close(couple.receiver);
	await_delivered(couple.sender, send, SPINET_ABORTED);
	await_empty_tables(1);
}

/* The last message that fits ends at the buffer's end, and the one after it waits. */
static void assert_appends(const struct couple *couple, const char *function, bool sends_first)
{
	static const struct {
		uint64_t length, offset, kept;
	} messages[] = {
		{ 1, 0, 1 },	    { 16, 16, 16 },	  { 17, 32, 17 },
		{ 9000, 64, 3000 }, { 2992, 3072, 2992 }, { 3000, 6064, 3000 },
	};
	const uint64_t count = ARRAY_SIZE(messages);
	const uint64_t size = 6064 + 3000;
	struct app *sink = couple->receiver;
	struct posted posted = { .bytes = app_buffer(sink, size + SEGMENT) };

	for (uint64_t i = 0; i <= count && sends_first; i++)
		send_tagged(couple, i < count ? messages[i].length : 1, i);
	await_pending(1, "sink", sends_first ? count + 1 : 0);
	posted.operation = spinet_receive(sink->endpoint, posted.bytes, size,
					  RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG, .longest = 3000,
							  .function = function, .truncate = true,
							  .persistent = true, .append = true));
	for (uint64_t i = 0; i <= count && !sends_first; i++)
		send_tagged(couple, i < count ? messages[i].length : 1, i);
	assert_int_equal(await_received(sink, posted, SPINET_OK).length, size);
	assert_int_equal(sink->backlog_count, count);
	for (uint64_t i = 0; i < count; i++) {
		const struct spinet_event event = await_arrival(sink, posted, SPINET_OK);

		assert_in_range(event.tag, 0, count - 1);
		assert_int_equal(event.offset, messages[event.tag].offset);
		assert_int_equal(event.length - event.value, messages[event.tag].kept);
	}
	for (uint64_t i = 0; i < count; i++) {
		const uint64_t end = messages[i].offset + messages[i].kept;
		const uint64_t next = i + 1 < count ? messages[i + 1].offset : size + SEGMENT;

		assert_pattern(posted.bytes + messages[i].offset, messages[i].kept, i);
		assert_filled(posted.bytes + end, next - end, UNTOUCHED);
	}
	await_message(sink, post_tagged(sink, 1, count), 1, count);
}

TEST(test_appending_ends_when_the_longest_would_not_fit)
{
	bed_pair();

	const struct couple couple = couple_open();

	spinet_ok(1, "attach", "clerk", fixture("clerk"), "--receives");
	for (int i = 0; i < 4; i++)
		assert_appends(&couple, i / 2 ? "clerk" : NULL, i % 2);
	await_empty_tables(1);
}

TEST(test_a_quiet_receive_tells_only_of_failures)
{
	enum {
		MESSAGES = MOST_UNREAD + 300
	};

	bed_pair();

	const struct couple couple = couple_open();
	struct app *sink = couple.receiver;
	const struct posted posted = post_with(
		sink, 8, RECEIVE_OPTIONS(.counter = 1, .persistent = true, .quiet = true));

	for (uint64_t i = 0; i <= MESSAGES; i++)
		send_tagged(&couple, i == 100 ? 9 : 8, 0);
	assert_succeeds(spinet_counter_wait(sink->endpoint, 1, MESSAGES, PATIENCE_NS));
	end_receive(sink, posted);
	assert_int_equal(sink->backlog_count, 1);
	assert_int_equal(await_arrival(sink, posted, SPINET_TOO_LONG).length, 9);
	assert_int_equal(spinet_counter(sink->endpoint, 1), MESSAGES);
}

enum {
	SENDERS = 3,
	EACH = 700,
	ALL = SENDERS * EACH
};

static void send_from_all(struct app *sink)
{
	for (uint32_t i = 0; i < SENDERS; i++) {
		const struct couple couple = couple_between(app_open(0, NULL), sink);

		for (uint64_t number = 0; number < EACH; number++)
			send_tagged(&couple, 16, number * SENDERS + i);
	}
}

static struct posted post_log(struct app *sink)
{
	return post_with(sink, (uint64_t)ALL * 16,
			 RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG, .counter = 1, .longest = 16,
					 .persistent = true, .append = true));
}

static void assert_log_is_whole_and_in_order(struct app *sink, struct posted log)
{
	uint64_t next[SENDERS] = {};
	uint64_t tags[ALL];

	memset(tags, UNTOUCHED, sizeof(tags));
	for (uint32_t i = 0; i < ALL; i++) {
		const struct spinet_event event = await_arrival(sink, log, SPINET_OK);

		assert_in_range(event.offset / 16, 0, ALL - 1);
		tags[event.offset / 16] = event.tag;
	}
	await_received(sink, log, SPINET_OK);
	for (uint64_t i = 0; i < ALL; i++) {
		assert_int_equal(tags[i] / SENDERS, next[tags[i] % SENDERS]++);
		assert_pattern(log.bytes + i * 16, 16, tags[i]);
	}
	await_empty_tables(1);
}

TEST(test_unread_events_hold_senders_back_and_none_is_lost)
{
	bed_rough_pair();

	struct app *sink = app_open(1, "sink");
	const struct posted log = post_log(sink);

	send_from_all(sink);
	assert_succeeds(spinet_counter_wait(sink->endpoint, 1, MOST_UNREAD, PATIENCE_NS));
	let_things_settle();
	assert_in_range(spinet_counter(sink->endpoint, 1), MOST_UNREAD, MOST_UNREAD + SENDERS);
	assert_log_is_whole_and_in_order(sink, log);
	assert_faults_happened();
}

TEST(test_no_message_passes_those_that_were_pending)
{
	bed_pair();

	struct app *sink = app_open(1, "sink");

	send_from_all(sink);
	assert_eventually(endpoint_number(1, "sink", "pending") >= 1024);
	assert_log_is_whole_and_in_order(sink, post_log(sink));
}

/* Else a flood could keep it from ever being posted. With no ticks, only calls move it on. */
TEST(test_new_messages_wait_while_it_takes_many_pending_ones)
{
	enum {
		PENDING = 1000,
		FAR = 300
	};

	bed_pair();
	bed_needs_xdp(1, "it takes no packet while its service is stopped");

	const struct couple early = couple_open();
	const struct couple late = couple_between(app_open(0, "late"), early.receiver);
	struct spinet_endpoint *sink = early.receiver->endpoint;
	const pid_t service = service_pid(1);

	for (int i = 0; i < PENDING; i++)
		send_tagged(&early, 0, 0);
	await_pending(1, "sink", PENDING);
	stop_process(service);
	post_with(early.receiver, 0,
		  RECEIVE_OPTIONS(.counter = 1, .persistent = true, .quiet = true));
	post_tagged(early.receiver, 0, 1);
	assert_eventually(spinet_counter(sink, 1) > FAR);

	const spinet_operation send = send_tagged(&late, 0, 0);

	assert_no_event(late.sender, SPINET_EVENT_SENT);
	continue_process(service);
	await_delivered(late.sender, send, SPINET_OK);
	assert_succeeds(spinet_counter_wait(sink, 1, PENDING + 1, PATIENCE_NS));
	await_receives(1, "sink", 2);
}

#define RECORDS 30000

struct record {
	uint64_t number;
	uint64_t zero;
};

/* It gives up in silence, which the receiver notices. */
static void *send_records(void *subject)
{
	const struct couple *couple = subject;
	struct spinet_endpoint *source = couple->sender->endpoint;
	struct record *records = spinet_alloc(source, RECORDS * sizeof(*records));
	struct spinet_event event;

	for (uint64_t sent = 0, delivered = 0; records && delivered < RECORDS;) {
		if (sent < RECORDS && sent - delivered < 100) {
			records[sent] = (struct record){ .number = sent };
			(void)spinet_send(source, couple->peer, &records[sent++], sizeof(*records),
					  NULL);
		} else if (spinet_wait(source, &event, 1, PATIENCE_NS) == 1) {
			delivered += event.kind == SPINET_EVENT_DELIVERED;
		} else {
			break;
		}
	}
	return NULL;
}

static void join_thread(void *thread)
{
	pthread_join(*(pthread_t *)thread, NULL);
}

TEST(test_posting_and_cancelling_while_another_cpu_delivers)
{
	static struct couple couple;
	static pthread_t sender;
	uint64_t next = 0;

	bed_up((struct lab_config){ { LAB_PAIR, 2 }, .queues = 2 });
	couple = couple_open();

	struct spinet_endpoint *sink = couple.receiver->endpoint;
	struct record *log = (struct record *)app_buffer(couple.receiver, RECORDS * sizeof(*log));
	const struct spinet_receive_options *options =
		RECEIVE_OPTIONS(.longest = sizeof(*log), .persistent = true, .append = true,
				.quiet = true);

	assert_int_equal(pthread_create(&sender, NULL, send_records, &couple), 0);
	bed_defer(join_thread, &sender);
	for (uint64_t turn = 0; next < RECORDS; turn++) {
		const uint64_t room = MIN(RECORDS - next, 1 + turn % 23) * sizeof(*log);
		const spinet_operation receive = spinet_receive(sink, &log[next], room, options);

		if (turn % 4)
			assert_succeeds(spinet_cancel(sink, receive));
		next += await_event(couple.receiver, SPINET_EVENT_RECEIVED, receive).length /
			sizeof(*log);
	}
	for (uint64_t i = 0; i < RECORDS; i++)
		assert_int_equal(log[i].number, i);
	assert_int_equal(couple.receiver->backlog_count, 0);
	await_empty_tables(1);
}

TEST(test_options_that_contradict_one_another)
{
	const struct {
		const struct spinet_receive_options *options;
		const char *reason;
	} cases[] = {
		{ RECEIVE_OPTIONS(.stream = true, .persistent = true), "a stream can be neither" },
		{ RECEIVE_OPTIONS(.stream = true, .truncate = true), "a stream can be neither" },
		{ RECEIVE_OPTIONS(.longest = 8, .append = true), "only a persistent" },
		{ RECEIVE_OPTIONS(.quiet = true), "only a persistent" },
		{ RECEIVE_OPTIONS(.persistent = true, .append = true), "a `longest` that fits" },
		{ RECEIVE_OPTIONS(.longest = MIB, .function = "f", .persistent = true,
				  .append = true),
		  "a `longest` that fits" },
		{ RECEIVE_OPTIONS(.discard = true, .longest = 8, .persistent = true,
				  .append = true),
		  "needs a buffer" },
		{ RECEIVE_OPTIONS(.longest = MIB, .truncate = true), "cannot take a message" },
		{ RECEIVE_OPTIONS(.shortest = 9, .longest = 8), "no message has at least 9" },
		{ RECEIVE_OPTIONS(.argument = "x", .argument_length = 1), "argument" },
	};

	bed_pair();

	struct app *sink = app_open(1, "sink");
	uint8_t *ring = app_buffer(sink, SPINET_MIN_RING);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(spinet_receive(sink->endpoint, ring, SPINET_MIN_RING,
					   cases[i].options) < 0);
		assert_contains(spinet_error(), cases[i].reason);
	}
	assert_no_event(sink, SPINET_EVENT_RECEIVED);
	await_empty_tables(1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_it_stays_through_failures_until_it_is_cancelled),
		BED_TEST(test_a_cancel_lets_a_message_finish_and_a_closing_endpoint_does_not),
		BED_TEST(test_appending_ends_when_the_longest_would_not_fit),
		BED_TEST(test_a_quiet_receive_tells_only_of_failures),
		BED_TEST(test_unread_events_hold_senders_back_and_none_is_lost),
		BED_TEST(test_no_message_passes_those_that_were_pending),
		BED_TEST(test_new_messages_wait_while_it_takes_many_pending_ones),
		BED_TEST(test_posting_and_cancelling_while_another_cpu_delivers),
		BED_TEST(test_options_that_contradict_one_another),
	};

	bed_begin("persistent", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
