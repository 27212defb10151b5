/* Messages that pass through rings, and operations that end early. */
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define RING   SPINET_MIN_RING
#define LENGTH (40 * RING + 123)

struct stream {
	struct app *app;
	spinet_operation operation;
	uint8_t *ring;
	uint64_t position;
	bool ended;
};

static struct stream begin_sending(const struct couple *couple)
{
	struct stream stream = { .app = couple->sender };

	stream.ring = app_buffer(stream.app, RING);
	stream.operation = spinet_send(stream.app->endpoint, couple->peer, stream.ring, LENGTH,
				       SEND_OPTIONS(.ring = RING));
	assert_succeeds(stream.operation);
	return stream;
}

static struct stream begin_receiving(struct app *app)
{
	const struct posted posted = post_with(app, RING, RECEIVE_OPTIONS(.stream = true));

	return (struct stream){ .app = app, .operation = posted.operation, .ring = posted.bytes };
}

static void produce(struct stream *stream, uint64_t end)
{
	for (; stream->position < end && stream->position < LENGTH; stream->position++)
		stream->ring[stream->position % RING] = pattern_byte(0, stream->position);
	assert_succeeds(spinet_advance(stream->app->endpoint, stream->operation, stream->position));
}

static void consume(struct stream *stream, uint64_t end)
{
	assert_true(end <= stream->position + RING);
	for (; stream->position < end; stream->position++)
		assert_int_equal(stream->ring[stream->position % RING],
				 pattern_byte(0, stream->position));
	if (!stream->ended)
		assert_succeeds(spinet_advance(stream->app->endpoint, stream->operation, end));
}

static void step_sender(struct stream *stream)
{
	struct spinet_event event;

	if (spinet_poll(stream->app->endpoint, &event, 1) == 0)
		return;
	assert_int_equal(event.status, SPINET_OK);
	stream->ended = event.kind == SPINET_EVENT_DELIVERED;
	if (event.kind == SPINET_EVENT_PROGRESS && stream->position < LENGTH)
		produce(stream, event.value + RING);
}

static void step_receiver(struct stream *stream)
{
	struct spinet_event event;

	if (spinet_wait(stream->app->endpoint, &event, 1, 1000000) == 0)
		return;
	assert_int_equal(event.status, SPINET_OK);
	assert_int_equal(event.length, LENGTH);
	stream->ended = event.kind == SPINET_EVENT_RECEIVED;
	consume(stream, stream->ended ? LENGTH : event.value);
}

static void assert_ring_to_ring(void)
{
	const struct couple couple = couple_open();
	struct stream in = begin_receiving(couple.receiver);
	struct stream out = begin_sending(&couple);
	const uint64_t limit = now_ms() + PATIENCE_MS;

	produce(&out, RING);
	while (!in.ended || !out.ended) {
		assert_true(now_ms() < limit);
		step_sender(&out);
		step_receiver(&in);
	}
	assert_int_equal(in.position, LENGTH);
}

TEST(test_from_ring_to_ring)
{
	bed_pair();
	assert_ring_to_ring();
}

TEST(test_from_ring_to_ring_under_faults)
{
	bed_rough_pair();
	assert_ring_to_ring();
	assert_faults_happened();
}

TEST(test_nothing_leaves_before_it_is_there)
{
	struct couple couple;

	bed_pair();
	couple = couple_open();
	post_tagged(couple.receiver, LENGTH, 0);
	begin_sending(&couple);
	let_things_settle();
	assert_int_equal(status_number(0, "counters segments_sent"), 0);
}

TEST(test_a_full_ring_holds_the_sender_back)
{
	struct couple couple;
	struct stream in;

	bed_pair();
	couple = couple_open();
	in = begin_receiving(couple.receiver);
	send_tagged(&couple, LENGTH, 0);
	assert_int_equal(await_event(in.app, SPINET_EVENT_PROGRESS, in.operation).value, 0);
	assert_eventually(status_number(1, "counters segments_received") >= RING / SEGMENT);
	assert_no_event(couple.sender, SPINET_EVENT_SENT);
	assert_int_equal(status_number(1, "counters segments_received"), RING / SEGMENT);
	assert_pattern(in.ring, RING / SEGMENT * SEGMENT, 0);
}

TEST(test_cancelling_what_waits)
{
	struct couple couple;
	spinet_operation send;
	struct posted posted;

	bed_pair();
	couple = couple_open();
	posted = post_tagged(couple.receiver, 100, 1);
	assert_succeeds(spinet_cancel(couple.receiver->endpoint, posted.operation));
	await_received(couple.receiver, posted, SPINET_CANCELLED);

	send = send_tagged(&couple, 100, 1);
	await_pending(1, "sink", 1);
	assert_succeeds(spinet_cancel(couple.sender->endpoint, send));
	await_delivered(couple.sender, send, SPINET_CANCELLED);
	await_pending(1, "sink", 0);
	assert_message_travels(&couple, 50, 1);
	assert_filled(posted.bytes, 100, UNTOUCHED);
}

TEST(test_cancelling_a_send_under_way)
{
	struct couple couple;
	struct held held;

	bed_pair();
	couple = couple_open();
	held = hold_message(&couple);
	assert_succeeds(spinet_cancel(couple.sender->endpoint, held.send));
	await_held_failure(&held, SPINET_CANCELLED, SPINET_ABORTED);
	assert_message_travels(&couple, MIB, 1);
}

TEST(test_a_cancelled_receive_is_written_no_more)
{
	struct couple couple;
	struct held held;

	bed_pair();
	couple = couple_open();
	held = hold_message(&couple);
	assert_succeeds(spinet_cancel(couple.receiver->endpoint, held.posted.operation));
	await_received(couple.receiver, held.posted, SPINET_CANCELLED);
	memset(held.posted.bytes, UNTOUCHED, HELD_LENGTH);
	assert_succeeds(spinet_advance(couple.sender->endpoint, held.send, HELD_LENGTH));
	await_delivered(couple.sender, held.send, SPINET_ABORTED);
	assert_message_travels(&couple, MIB, 1);
	assert_filled(held.posted.bytes, HELD_LENGTH, UNTOUCHED);
}

TEST(test_a_late_cancel_changes_nothing)
{
	struct couple couple;
	struct posted posted;

	bed_pair();
	couple = couple_open();
	posted = post_tagged(couple.receiver, 100, 1);
	await_delivered(couple.sender, send_tagged(&couple, 100, 1), SPINET_OK);
	assert_succeeds(spinet_cancel(couple.receiver->endpoint, posted.operation));
	await_message(couple.receiver, posted, 100, 1);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
	assert_true(spinet_cancel(couple.receiver->endpoint, posted.operation) < 0);
}

TEST(test_closing_an_endpoint_aborts_its_operations)
{
	struct couple couple;
	struct held held;

	bed_pair();
	couple = couple_open();
	held = hold_message(&couple);
	app_close(couple.sender);
	assert_int_not_equal(
		await_event(couple.receiver, SPINET_EVENT_RECEIVED, held.posted.operation).status,
		SPINET_OK);

	couple = couple_between(app_open(0, "source"), couple.receiver);
	held = hold_message(&couple);

	/* The rest arrives before the service has heard of the close. */
	const pid_t service = service_pid(1);

	stop_process(service);
	app_close(couple.receiver);
	assert_succeeds(spinet_advance(couple.sender->endpoint, held.send, HELD_LENGTH));
	await_delivered(couple.sender, held.send, SPINET_ABORTED);
	continue_process(service);
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_from_ring_to_ring),
		BED_TEST(test_from_ring_to_ring_under_faults),
		BED_TEST(test_nothing_leaves_before_it_is_there),
		BED_TEST(test_a_full_ring_holds_the_sender_back),
		BED_TEST(test_cancelling_what_waits),
		BED_TEST(test_cancelling_a_send_under_way),
		BED_TEST(test_a_cancelled_receive_is_written_no_more),
		BED_TEST(test_a_late_cancel_changes_nothing),
		BED_TEST(test_closing_an_endpoint_aborts_its_operations),
	};

	bed_begin("streams", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
