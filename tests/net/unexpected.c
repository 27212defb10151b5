/* Messages that come before their receives: short ones are buffered, and long ones stay pending. */
#include <bpf/bpf.h>
#include <signal.h>
#include <sys/mman.h>

#include "internal/state.h"
#include "support/app.h"
#include "support/command.h"
#include "support/holdings.h"
#include "support/pattern.h"
#include "support/report.h"

/* That a node has for them. */
#define BUFFERS 512

static uint64_t short_length(uint64_t number)
{
	return number % 10 == 0 ? SEGMENT : number % 10 == 1 ? 0 : number * 131 % SEGMENT + 1;
}

static spinet_operation send_and_spoil(const struct couple *couple, uint64_t length, uint64_t tag)
{
	uint8_t *data = app_pattern(couple->sender, length, tag);
	const spinet_operation send = spinet_send(couple->sender->endpoint, couple->peer, data,
						  length, SEND_OPTIONS(.tag = tag));

	await_event(couple->sender, SPINET_EVENT_SENT, send);
	memset(data, 0, length);
	return send;
}

TEST(test_a_short_message_frees_its_buffer_and_is_handled_once)
{
	static const char *const clerks[] = { "first", "own" };
	spinet_operation sends[100];

	bed_rough_pair();
	spinet_ok(1, "attach", "first", fixture("clerk"), "--endpoint", "sink");
	spinet_ok(1, "attach", "own", fixture("clerk"), "--receives");

	const struct couple couple = couple_open();
	struct app *sink = couple.receiver;

	for (uint64_t i = 0; i < ARRAY_SIZE(sends); i++)
		sends[i] = send_and_spoil(&couple, short_length(i), i);
	assert_no_event(couple.sender, SPINET_EVENT_DELIVERED);
	assert_int_equal(status_number(1, "counters messages_buffered"), ARRAY_SIZE(sends));
	assert_int_equal(state_number(1, "first", "segments"), 0);
	for (uint64_t i = ARRAY_SIZE(sends); i-- > 0;) {
		await_message(
			sink,
			post_with(sink, SEGMENT, RECEIVE_OPTIONS(.tag = i, .function = "own")),
			short_length(i), i);
		await_delivered(couple.sender, sends[i], SPINET_OK);
	}
	for (size_t i = 0; i < ARRAY_SIZE(clerks); i++) {
		assert_int_equal(state_number(1, clerks[i], "headers"), 100);
		assert_int_equal(state_number(1, clerks[i], "segments"), 90);
		assert_int_equal(state_number(1, clerks[i], "completions"), 100);
		assert_int_equal(state_number(1, clerks[i], "flow_controlled"), 0);
	}
	assert_faults_happened();
	await_empty_tables(1);
}

TEST(test_a_long_message_stays_at_its_sender)
{
	static const uint64_t lengths[] = { SEGMENT + 1, MIB };

	bed_pair();
	spinet_ok(1, "attach", "clerk", fixture("clerk"), "--endpoint", "sink");

	const struct couple couple = couple_open();

	for (uint64_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		assert_int_equal(state_number(1, "clerk", "flow_controlled"), i);

		const spinet_operation send = send_tagged(&couple, lengths[i], i);

		await_pending(1, "sink", 1);
		assert_no_event(couple.sender, SPINET_EVENT_SENT);
		assert_int_equal(status_number(1, "in_flight buffers"), 0);
		await_message(couple.receiver, post_tagged(couple.receiver, lengths[i], i),
			      lengths[i], i);
		await_event(couple.sender, SPINET_EVENT_SENT, send);
		await_delivered(couple.sender, send, SPINET_OK);
	}

	const struct posted early = post_tagged(couple.receiver, MIB, 9);

	await_receives(1, "sink", 1);
	await_delivered(couple.sender, send_tagged(&couple, MIB, 9), SPINET_OK);
	await_message(couple.receiver, early, MIB, 9);
	assert_int_equal(state_number(1, "clerk", "flow_controlled"), ARRAY_SIZE(lengths));
}

static void send_and_wait_to_be_killed(void)
{
	struct couple couple = { .sender = app_open(0, "doomed") };

	couple.peer = app_connect(couple.sender, 1, "sink");
	send_and_spoil(&couple, 100, 0);
	pause();
}

static void assert_nothing_waits(uint64_t failures)
{
	await_pending(1, "sink", 0);
	await_empty_tables(1);
	assert_int_equal(state_number(1, "clerk", "failures"), failures);
	assert_int_equal(state_number(1, "clerk", "segments"), 0);
}

TEST(test_a_buffered_message_goes_with_its_send)
{
	bed_pair();
	spinet_ok(1, "attach", "clerk", fixture("clerk"), "--endpoint", "sink");

	struct command *doomed = command_fork(0, send_and_wait_to_be_killed);

	await_pending(1, "sink", 1);
	command_kill(doomed, SIGKILL);
	assert_nothing_waits(1);

	const struct couple couple = couple_open();

	for (uint64_t length = 0; length <= 1; length++) {
		const spinet_operation send = send_and_spoil(&couple, length, 0);

		assert_succeeds(spinet_cancel(couple.sender->endpoint, send));
		await_delivered(couple.sender, send, SPINET_CANCELLED);
		assert_nothing_waits(2 + length);
	}
	send_and_spoil(&couple, 100, 0);
	spinet_ok(0, "unload");
	assert_nothing_waits(4);
	post_tagged(couple.receiver, 100, 0);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
}

TEST(test_a_buffered_message_that_its_receive_refuses)
{
	bed_pair();

	const struct couple couple = couple_open();
	const spinet_operation send = send_and_spoil(&couple, 100, 0);
	const struct posted posted = post_tagged(couple.receiver, 99, 0);

	await_received(couple.receiver, posted, SPINET_TOO_LONG);
	await_delivered(couple.sender, send, SPINET_TOO_LONG);
	assert_filled(posted.bytes, 99, UNTOUCHED);
	await_empty_tables(1);
}

TEST(test_without_a_buffer_the_sender_is_held_and_the_handler_told)
{
	spinet_operation sends[BUFFERS + 100];

	bed_pair();
	spinet_ok(1, "attach", "clerk", fixture("clerk"), "--endpoint", "sink", "--set",
		  "tells=true");

	const struct couple couple = couple_open();
	struct app *sink = couple.receiver;

	for (uint64_t i = 0; i < ARRAY_SIZE(sends); i++)
		sends[i] = send_tagged(&couple, 100, i);
	await_pending(1, "sink", ARRAY_SIZE(sends));
	for (uint64_t i = 0; i < BUFFERS; i++)
		await_event(couple.sender, SPINET_EVENT_SENT, sends[i]);
	assert_no_event(couple.sender, SPINET_EVENT_SENT);
	for (uint64_t i = 0; i < ARRAY_SIZE(sends); i++) {
		await_message(sink, post_tagged(sink, 100, i), 100, i);
		assert_int_equal(await_event(sink, SPINET_EVENT_HANDLER, 0).value, i >= BUFFERS);
		await_delivered(couple.sender, sends[i], SPINET_OK);
	}
	await_empty_tables(1);
	send_and_spoil(&couple, 100, 0);
	assert_int_equal(status_number(1, "counters messages_buffered"), BUFFERS + 1);
}

static uint64_t packets_carried(void)
{
	struct lab_status status;

	assert_int_equal(lab_status(&bed, &status), 0);
	return status.counts.forwarded;
}

/* Marks keep the window small. If those that wait for it probed, they would keep it full. */
TEST(test_many_pending_messages_resume_on_a_long_path)
{
	const struct lab_link link = {
		.delay_ns = 30 * MILLISECOND_NS, .rate = 20000000, .buffer = 32 * KIB, .ecn = true
	};
	const uint64_t length = 2 * SEGMENT;
	struct posted posted[600];

	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .link = link });

	const struct couple couple = couple_open();

	for (uint64_t i = 0; i < ARRAY_SIZE(posted); i++)
		send_tagged(&couple, length, i);
	for (uint64_t count = 100; count <= ARRAY_SIZE(posted); count += 100)
		assert_eventually(endpoint_number(1, "sink", "pending") >= count);
	for (uint64_t i = 0; i < ARRAY_SIZE(posted); i++)
		posted[i] = post_tagged(couple.receiver, length, i);

	const uint64_t before = packets_carried();

	for (uint64_t i = 0; i < ARRAY_SIZE(posted); i++)
		await_message(couple.receiver, posted[i], length, i);
	assert_in_range(packets_carried() - before, 0, 20 * ARRAY_SIZE(posted));
}

static struct node_state *map_state(uint32_t host)
{
	const struct holdings holdings = holdings_of(host);

	for (size_t i = 0; i < holdings.count; i++) {
		const struct holding held = holdings.objects[i];
		AUTO_CLOSE int map = held.is_map ? bpf_map_get_fd_by_id(held.id) : -1;
		struct bpf_map_info info = {};

		if (bpf_obj_get_info_by_fd(map, &info, &(uint32_t){ sizeof(info) }) == 0 &&
		    info.value_size == sizeof(struct node_state))
			return mmap(NULL, info.value_size, PROT_READ | PROT_WRITE, MAP_SHARED, map,
				    0);
	}
	return MAP_FAILED;
}

/* Leaves both ends of a quiet connection as they would be after so many more messages. */
static void skip_messages(const struct couple *couple, uint32_t count)
{
	struct node_state *near = map_state(0);
	struct node_state *far = map_state(1);

	assert_true(near != MAP_FAILED && far != MAP_FAILED);

	struct connection *own = &near->connections[couple->peer % NODE_CONNECTIONS];

	far->connections[own->peer_handle % NODE_CONNECTIONS].turn += count;
	own->next_sequence += count;
	own->peer_turn += count;
	munmap(near, sizeof(*near));
	munmap(far, sizeof(*far));
}

TEST(test_messages_wait_while_billions_pass)
{
	static const uint64_t lengths[] = { 8, MIB };
	spinet_operation sends[ARRAY_SIZE(lengths)];

	bed_needs_xdp(0, "the test changes the node's state through its map");
	bed_needs_xdp(1, "the test changes the node's state through its map");
	bed_pair();

	const struct couple couple = couple_open();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		sends[i] = send_tagged(&couple, lengths[i], i);
	assert_message_travels(&couple, 8, 10);
	for (size_t step = 0; step < 3; step++) {
		skip_messages(&couple, 1U << 30);
		assert_message_travels(&couple, 8, 10);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		await_message(couple.receiver, post_tagged(couple.receiver, lengths[i], i),
			      lengths[i], i);
		await_delivered(couple.sender, sends[i], SPINET_OK);
	}
	await_empty_tables(1);
}

/* With the service stopped there is no tick, which would throw the messages away. */
TEST(test_no_receive_takes_a_message_whose_connection_has_closed)
{
	struct spinet_event found;

	bed_needs_xdp(1, "the test changes the node's state through its map");
	bed_pair();

	const struct couple living = couple_open();
	struct app *sink = living.receiver;
	const struct couple closed = couple_between(app_open(0, "closed"), sink);
	const spinet_peer back = app_connect(sink, 0, "closed");
	struct node_state *far = map_state(1);

	assert_true(far != MAP_FAILED);
	send_tagged(&closed, 8, 1);
	send_tagged(&closed, MIB, 1);
	await_pending(1, "sink", 2);
	send_tagged(&living, 100, 1);
	await_pending(1, "sink", 3);
	stop_service(1);
	far->connections[back % NODE_CONNECTIONS].state = CONNECTION_CLOSED;
	munmap(far, sizeof(*far));
	assert_int_equal(spinet_probe(sink->endpoint, RECEIVE_OPTIONS(.tag = 1), &found, 0), 1);
	assert_int_equal(found.length, 100);
	await_message(sink, post_tagged(sink, MIB, 1), 100, 1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_short_message_frees_its_buffer_and_is_handled_once),
		BED_TEST(test_a_long_message_stays_at_its_sender),
		BED_TEST(test_a_buffered_message_goes_with_its_send),
		BED_TEST(test_a_buffered_message_that_its_receive_refuses),
		BED_TEST(test_without_a_buffer_the_sender_is_held_and_the_handler_told),
		BED_TEST(test_many_pending_messages_resume_on_a_long_path),
		BED_TEST(test_messages_wait_while_billions_pass),
		BED_TEST(test_no_receive_takes_a_message_whose_connection_has_closed),
	};

	bed_begin("unexpected", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
