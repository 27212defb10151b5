/* When remote accesses end: fences, flushes, cancels, deaths, and replies that are not wanted. */
#include <pthread.h>

#include "endpoint/endpoint.h"
#include "internal/wire.h"
#include "support/access.h"
#include "support/command.h"
#include "support/packet.h"
#include "support/pattern.h"
#include "support/report.h"

#define LENGTH (100 * KIB + 1)
#define RING   SPINET_MIN_RING

static void fence(const struct couple *couple)
{
	assert_succeeds(spinet_fence(couple->sender->endpoint, couple->peer));
}

/* Each get has a put on either side of it, and must see the one before. */
TEST(test_both_sides_fence_under_faults)
{
	uint8_t *seen[2][20];

	bed_rough_pair();

	const struct couple out = couple_open();
	const struct couple sides[] = { out, couple_between(out.receiver, out.sender) };

	for (size_t i = 0; i < 2; i++)
		app_region(sides[i].receiver, 0, LENGTH, REMOTE_RIGHTS);
	for (size_t step = 0; step < 2 * ARRAY_SIZE(seen[0]); step++) {
		const struct couple *side = &sides[step % 2];

		seen[step % 2][step / 2] = app_buffer(side->sender, LENGTH);
		begin_put(side, app_pattern(side->sender, LENGTH, step), LENGTH, 0, NULL);
		fence(side);
		begin_get(side, seen[step % 2][step / 2], LENGTH, 0, NULL);
		assert_succeeds(spinet_fence(side->sender->endpoint, SPINET_ANY_PEER));
	}
	flush_all(out.sender);
	flush_all(out.receiver);
	for (size_t step = 0; step < 2 * ARRAY_SIZE(seen[0]); step++)
		assert_pattern(seen[step % 2][step / 2], LENGTH, step);
	assert_faults_happened();
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
}

/* A put that stands still until it is advanced. */
static spinet_operation hold_put(const struct couple *couple)
{
	return begin_put(couple, app_pattern(couple->sender, RING, 1), RING, 0,
			 SEND_OPTIONS(.ring = RING));
}

static void release_put(const struct couple *couple, spinet_operation put)
{
	assert_succeeds(spinet_advance(couple->sender->endpoint, put, RING));
}

static void try_what_follows_a_fence(const struct couple *couple, const uint64_t *words)
{
	struct spinet_endpoint *endpoint = couple->sender->endpoint;
	const struct posted first = post_with(couple->receiver, 8, RECEIVE_OPTIONS(.ignore = 3));
	const struct posted second = post_with(couple->receiver, 8, RECEIVE_OPTIONS(.ignore = 3));
	const spinet_operation put = hold_put(couple);

	await_access(couple, begin_add(couple, 1, RING, NULL));
	fence(couple);

	const spinet_operation cancelled = begin_add(couple, 100, RING, NULL);
	const spinet_operation add = begin_add(couple, 10, RING, NULL);

	send_tagged(couple, 8, 1);
	assert_succeeds(spinet_cancel(endpoint, cancelled));
	assert_succeeds(spinet_cancel(endpoint, send_tagged(couple, 8, 3)));
	assert_int_equal(spinet_flush(endpoint, couple->peer, QUIET_NS), -ETIMEDOUT);
	assert_no_event(couple->receiver, SPINET_EVENT_RECEIVED);
	assert_int_equal(word_at(&words[RING / 8]), 1);

	release_put(couple, put);
	send_tagged(couple, 8, 2);
	await_message(couple->receiver, first, 8, 1);
	assert_pattern(words, RING, 1);
	await_message(couple->receiver, second, 8, 2);
	assert_int_equal(await_access(couple, add).value, 1);
	await_delivered(couple->sender, cancelled, SPINET_CANCELLED);
	assert_int_equal(spinet_flush(endpoint, couple->peer, PATIENCE_NS), -EIO);
	assert_int_equal(word_at(&words[RING / 8]), 11);
}

static void try_a_fence_after_a_failure(const struct couple *couple)
{
	const spinet_operation put = hold_put(couple);

	fence(couple);

	const spinet_operation stream = hold_put(couple);

	release_put(couple, stream);
	assert_succeeds(spinet_cancel(couple->sender->endpoint, put));
	await_delivered(couple->sender, put, SPINET_CANCELLED);
	await_access(couple, stream);
}

TEST(test_what_follows_a_fence_waits)
{
	bed_pair();

	const struct couple couple = couple_open();

	try_what_follows_a_fence(&couple, app_words(couple.receiver, RING / 8 + 1));
	try_a_fence_after_a_failure(&couple);
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
}

TEST(test_a_dead_peer_holds_up_no_other)
{
	bed_pair();

	const struct couple dead = couple_open();
	const struct couple living = couple_between(dead.sender, app_open(0, "neighbour"));
	struct spinet_endpoint *endpoint = dead.sender->endpoint;
	const uint64_t *words = app_words(living.receiver, 1);

	kill_node(1);

	const spinet_operation lost = begin_add(&dead, 1, 0, NULL);

	begin_add(&living, 1, 0, NULL);
	assert_succeeds(spinet_fence(endpoint, SPINET_ANY_PEER));

	const spinet_operation behind = begin_add(&dead, 1, 0, NULL);

	begin_add(&living, 1, 0, NULL);
	assert_succeeds(spinet_flush(endpoint, living.peer, PATIENCE_NS));
	assert_int_equal(word_at(words), 2);
	assert_int_equal(spinet_flush(endpoint, SPINET_ANY_PEER, 0), -ETIMEDOUT);

	/* A new node answers that it knows nothing of the connection. */
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", bed_engine(1).text);
	assert_int_equal(spinet_flush(endpoint, SPINET_ANY_PEER, PATIENCE_NS), -EIO);
	assert_int_not_equal(await_event(dead.sender, SPINET_EVENT_DELIVERED, lost).status, 0);
	assert_int_not_equal(await_event(dead.sender, SPINET_EVENT_DELIVERED, behind).status, 0);
	await_nothing_in_flight(0);
}

/* Over this link, a get of this length takes longer than any test waits. */
#define SLOW_RATE   4000000
#define LONG_LENGTH (24 * MIB)

struct slow_get {
	struct couple couple;
	spinet_operation operation;
	uint8_t *near;
};

/* Returns when its first bytes have come. */
static struct slow_get begin_slow_get(struct app *getter, const char *name)
{
	struct slow_get get = { .couple = couple_between(getter, app_open(1, name)),
				.near = app_buffer(getter, LONG_LENGTH) };

	memset(app_region(get.couple.receiver, 0, LONG_LENGTH, SPINET_REMOTE_READ), 1, LONG_LENGTH);
	get.operation = begin_get(&get.couple, get.near, LONG_LENGTH, 0, NULL);
	assert_eventually(word_at((const uint64_t *)get.near) == 0x0101010101010101);
	return get;
}

static void assert_ends_for_good(const struct slow_get *get, uint32_t status)
{
	await_delivered(get->couple.sender, get->operation, status);
	memset(get->near, UNTOUCHED, LONG_LENGTH);
	await_nothing_in_flight(0);
	let_things_settle();
	assert_filled(get->near, LONG_LENGTH, UNTOUCHED);
	spinet_free(get->couple.sender->endpoint, get->near);
}

/* Those beyond the connection's limit have not left yet. */
static void cancel_a_crowd(const struct slow_get *get)
{
	struct app *getter = get->couple.sender;
	spinet_operation crowd[200];

	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
		crowd[i] = begin_get(&get->couple, get->near, LONG_LENGTH, 0, NULL);
	for (size_t i = ARRAY_SIZE(crowd); i-- > 0;)
		assert_succeeds(spinet_cancel(getter->endpoint, crowd[i]));
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
		await_delivered(getter, crowd[i], SPINET_CANCELLED);
}

TEST(test_a_get_that_ends_early_writes_no_more)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .link.rate = SLOW_RATE });

	struct app *getter = app_open(0, "getter");
	struct slow_get get = begin_slow_get(getter, "cancelled");

	cancel_a_crowd(&get);
	assert_succeeds(spinet_cancel(getter->endpoint, get.operation));
	assert_ends_for_good(&get, SPINET_CANCELLED);
	await_access(&get.couple, begin_get(&get.couple, app_buffer(getter, 9), 9, 0, NULL));

	get = begin_slow_get(getter, "closed");
	app_close(get.couple.receiver);
	assert_ends_for_good(&get, SPINET_ABORTED);
	await_nothing_in_flight(1);

	app_close(begin_slow_get(app_open(0, "quitter"), "left").couple.sender);
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);

	get = begin_slow_get(getter, "rebooted");
	kill_node(1);
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", bed_engine(1).text);
	assert_ends_for_good(&get, SPINET_PEER_CLOSED);
}

/* The first packet of this operation that a host has sent. */
static struct wire_header overhear(int tap, uint8_t operation)
{
	struct wire_header header;

	do {
		const struct packet packet = wire_receive(tap, SPINET_DEFAULT_PORT);

		memcpy(&header, packet.bytes + packet.payload_at, sizeof(header));
	} while (header.kind > WIRE_PROBE || header.envelope.operation != operation);
	return header;
}

/* The first segment, all zeros. */
static void send_reply(const struct wire_header *header)
{
	struct {
		struct wire_header header;
		uint8_t payload[WIRE_MIN_SEGMENT];
	} segment = { .header = *header };
	AUTO_CLOSE int wire = wire_open(1);

	segment.header.kind = WIRE_SEGMENT;
	segment.header.index = 0;
	segment.header.segment_size = WIRE_MIN_SEGMENT;

	const struct packet packet = packet_build(&(struct datagram){
		1, 0, SPINET_DEFAULT_PORT, SPINET_DEFAULT_PORT, .payload = &segment,
		.length = header->envelope.length ? sizeof(segment) : sizeof(*header) });

	wire_send(wire, &packet);
}

static void set_port_mtu(const char *mtu)
{
	IN_PLACE const int previous = place_enter(&bed, LAB_MIDDLE);

	assert_true(previous >= 0);
	run_ok(NO_HOST, "ip", "link", "set", "port0", "mtu", mtu);
}

/* It comes as the connection's next message. */
static void assert_reply_refused(struct wire_header *header)
{
	const uint64_t failed = status_number(0, "counters messages_failed");

	header->sequence++;
	send_reply(header);
	assert_eventually(status_number(0, "counters messages_failed") == failed + 1);
}

TEST(test_a_reply_is_taken_once_and_only_for_a_get)
{
	bed_needs_xdp(1, "its batches of segments pass a port whatever the MTU");
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });

	AUTO_CLOSE int requests = wire_open_port(0);
	AUTO_CLOSE int replies = wire_open_port(1);
	const struct couple couple = couple_open();
	uint8_t *near = app_buffer(couple.sender, LENGTH);

	app_region(couple.receiver, 0, LENGTH, SPINET_REMOTE_READ);
	set_port_mtu("1280"); /* so the true reply opens, but stands still */

	const spinet_operation get = begin_get(&couple, near, LENGTH, 0, NULL);
	const struct wire_header original = overhear(replies, WIRE_REPLY);
	const spinet_operation send = send_tagged(&couple, LENGTH, 1);
	const struct wire_header pending = overhear(requests, WIRE_SEND);
	struct wire_header forged = original;

	await_pending(1, "sink", 1);
	assert_reply_refused(&forged);
	assert_succeeds(spinet_cancel(couple.sender->endpoint, get));
	await_delivered(couple.sender, get, SPINET_CANCELLED);
	assert_eventually(status_number(1, "in_flight sends") == 0);
	set_port_mtu("1500");
	send_reply(&original);
	assert_reply_refused(&forged);
	assert_filled(near, LENGTH, UNTOUCHED);

	forged.envelope.region = pending.send;
	forged.envelope.tag = pending.sequence;
	assert_reply_refused(&forged);
	forged.envelope.length = 0;
	assert_reply_refused(&forged);
	await_message(couple.receiver, post_tagged(couple.receiver, LENGTH, 1), LENGTH, 1);
	await_delivered(couple.sender, send, SPINET_OK);
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
}

/* A node gives a closed connection's place to a new one, under another epoch. */
TEST(test_an_old_handle_leaves_the_new_one_its_fence)
{
	bed_pair();

	const struct couple couple = couple_open();
	const struct couple old = { couple.sender, NULL, couple.peer ^ NODE_CONNECTIONS };
	struct spinet_endpoint *endpoint = couple.sender->endpoint;
	const uint64_t *words = app_words(couple.receiver, RING / 8 + 1);
	const spinet_operation put = hold_put(&couple);

	await_delivered(old.sender, begin_add(&old, 1, RING, NULL), SPINET_PEER_CLOSED);
	fence(&couple);
	begin_add(&couple, 1, RING, NULL);
	assert_int_equal(spinet_flush(endpoint, couple.peer, QUIET_NS), -ETIMEDOUT);
	assert_int_equal(word_at(&words[RING / 8]), 0);
	assert_int_equal(spinet_flush(endpoint, old.peer, 0), -EIO);
	release_put(&couple, put);
	assert_succeeds(spinet_flush(endpoint, couple.peer, PATIENCE_NS));
	assert_int_equal(word_at(&words[RING / 8]), 1);
}

#define WIDE_AT 8 /* words; the narrow region is word 0 */

struct reopener {
	struct spinet_endpoint *endpoint;
	uint64_t *words;
	bool must_stop;
	pthread_t thread;
};

static void *reopen_until_stopped(void *argument)
{
	const struct reopener *reopener = argument;

	for (bool wide = false; !__atomic_load_n(&reopener->must_stop, __ATOMIC_RELAXED);
	     wide = !wide) {
		spinet_region_close(reopener->endpoint, 0);
		spinet_region_open(reopener->endpoint, 0, reopener->words + (wide ? WIDE_AT : 0),
				   wide ? 16 : 8, REMOTE_RIGHTS, SPINET_ANY_PEER);
	}
	return NULL;
}

static void stop_reopening(void *argument)
{
	struct reopener *reopener = argument;

	__atomic_store_n(&reopener->must_stop, true, __ATOMIC_RELAXED);
	pthread_join(reopener->thread, NULL);
}

/* The narrow one's address with the wide one's size would let an add reach word 1. */
TEST(test_a_region_that_is_opened_anew_is_never_half_of_each)
{
	static struct reopener reopener;
	uint64_t added = 0;
	uint64_t too_far = 0;

	bed_pair();

	const struct couple couple = couple_open();
	const uint64_t end = now_ms() + 1000;

	reopener = (struct reopener){ .endpoint = couple.receiver->endpoint,
				      .words = app_words(couple.receiver, WIDE_AT + 2) };
	assert_succeeds(spinet_region_close(reopener.endpoint, 0));
	assert_int_equal(pthread_create(&reopener.thread, NULL, reopen_until_stopped, &reopener),
			 0);
	bed_defer(stop_reopening, &reopener);
	while (now_ms() < end || !added || !too_far) {
		const uint32_t status = await_event(couple.sender, SPINET_EVENT_DELIVERED,
						    begin_add(&couple, 1, 8, NULL))
						.status;

		added += status == SPINET_OK;
		too_far += status == SPINET_OUT_OF_BOUNDS;
		assert_true(now_ms() < end + PATIENCE_MS);
	}
	assert_int_equal(word_at(&reopener.words[1]), 0);
	assert_int_equal(word_at(&reopener.words[WIDE_AT + 1]), added);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_both_sides_fence_under_faults),
		BED_TEST(test_what_follows_a_fence_waits),
		BED_TEST(test_a_dead_peer_holds_up_no_other),
		BED_TEST(test_a_get_that_ends_early_writes_no_more),
		BED_TEST(test_a_reply_is_taken_once_and_only_for_a_get),
		BED_TEST(test_an_old_handle_leaves_the_new_one_its_fence),
		BED_TEST(test_a_region_that_is_opened_anew_is_never_half_of_each),
	};

	bed_begin("remote_ends", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
