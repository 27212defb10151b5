/* Pipelines of stages. A lab is dear, so each test takes several cases through one. */
#include <pthread.h>
#include <string.h>

#include "support/files.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/stages.h"

#define LONG_LENGTH (300 * KIB + 1) /* more than a forwarder's ring */

static void add_stretch(uint32_t host)
{
	spinet_ok(host, "library", "add", "stretch", fixture("stretch"));
}

static struct couple couple_to(struct app *sender, uint32_t host, const char *stage)
{
	return (struct couple){ .sender = sender, .peer = app_connect(sender, host, stage) };
}

/* A failure further on names its cause, the stage's number and the stage. */
static void await_failure_at(struct app *origin, spinet_operation send, uint32_t cause,
			     uint32_t stage, const char *name)
{
	const struct spinet_event event =
		await_delivered(origin, send, stage > 1 ? SPINET_MISSED : cause);
	char found[128];
	ENTER_HOST(origin->host);

	assert_int_equal(event.stage, stage);
	if (stage > 1)
		assert_int_equal(event.value, cause);
	if (!name)
		return;
	assert_succeeds(spinet_stage_name(origin->endpoint, &event, found, sizeof(found)));
	assert_string_equal(found, name);
}

/* n1 triples, recycles into a copy, and n2 passes all on with its count: to a receive, and back. */
static void assert_lengths_change(struct app *origin)
{
	static const uint64_t lengths[] = { 0, 1, 424, 466, 467, 1362, SEGMENT, 4096, LONG_LENGTH };
	struct app *end = app_open(2, "end");
	const spinet_peer first = app_connect(origin, 1, "triple");

	set_entries(
		1,
		"[{'name': 'triple', 'function': 'stretch', 'action': 'recycle', 'targets': ['copy']},"
		" {'name': 'copy', 'action': 'forward', 'targets': ['n2/count']}]");
	set_entries(2, "[{'name': 'count', 'function': 'stretch', 'set': ['times=1'],"
		       "  'action': 'forward', 'targets': ['n2/end', 'n1-v6/back']}]");
	set_entries(1, "[{'name': 'back', 'action': 'reply'}]");
	for (uint64_t tag = 0; tag < ARRAY_SIZE(lengths); tag++) {
		const struct bytes output =
			stretched(stretched(pattern_bytes(lengths[tag], tag), 3), 1);
		const struct posted stored = post_tagged(end, output.length, tag);
		const struct posted reply = post_tagged(origin, output.length, tag);

		await_delivered(origin,
				spinet_send_active(origin->endpoint, first,
						   app_pattern(origin, lengths[tag], tag),
						   lengths[tag], NULL, SEND_OPTIONS(.tag = tag)),
				SPINET_OK);
		await_bytes(end, stored, output);
		await_bytes(origin, reply, output);
	}
}

/* Output that turns out empty has no segment to say so. */
static void assert_nothing_is_output(struct app *origin)
{
	const struct couple couple = couple_to(origin, 1, "swallow");
	struct app *end = app_open(2, "void");

	set_entries(
		1, "[{'name': 'swallow', 'function': 'stretch', 'set': ['times=0'], 'operation': 2,"
		   "  'action': 'forward', 'targets': ['n2/void']}]");

	const spinet_operation send = send_tagged(&couple, 100 * KIB, 0);

	await_pending(2, "void", 1);
	assert_int_equal(await_received(end, post_tagged(end, 1, 0), SPINET_OK).length, 0);
	await_delivered(origin, send, SPINET_OK);
}

static void assert_receive_bounds(const struct couple *couple, struct app *end, uint32_t stage)
{
	const struct bytes output = stretched(pattern_bytes(10 * KIB, 0), 3);
	struct posted posted = post_tagged(end, output.length - 1, 0);

	await_failure_at(couple->sender, send_tagged(couple, 10 * KIB, 0), SPINET_TOO_LONG, stage,
			 NULL);
	await_received(end, posted, SPINET_TOO_LONG);
	posted = post_with(end, 64 * KIB, RECEIVE_OPTIONS(.shortest = output.length + 1));
	await_failure_at(couple->sender, send_tagged(couple, 10 * KIB, 0), SPINET_TOO_SHORT, stage,
			 NULL);
	await_received(end, posted, SPINET_TOO_SHORT);

	posted = post_with(end, 8 * KIB, RECEIVE_OPTIONS(.longest = 5000, .truncate = true));
	await_delivered(couple->sender, send_tagged(couple, 10 * KIB, 0), SPINET_OK);

	const struct spinet_event event = await_received(end, posted, SPINET_OK);

	assert_int_equal(event.length, output.length);
	assert_int_equal(event.value, output.length - 5000);
	assert_memory_equal(posted.bytes, output.data, 5000);
	assert_filled(posted.bytes + 5000, 8 * KIB - 5000, UNTOUCHED);
}

/* Whether it is emitted into the receive or comes open-ended. */
static void assert_receives_are_kept_to(struct app *origin)
{
	struct app *end = app_open(1, "keep");
	struct couple couple = couple_to(origin, 1, "keep");

	set_entries(1, "[{'name': 'keep', 'function': 'stretch', 'action': 'store'}]");
	assert_receive_bounds(&couple, end, 1);
	set_entries(1, "[{'name': 'keep', 'action': 'clear'}]");
	set_entries(
		2,
		"[{'name': 'grow', 'function': 'stretch', 'action': 'forward', 'targets': ['n1/keep']}]");
	couple = couple_to(origin, 2, "grow");
	assert_receive_bounds(&couple, end, 2);
}

/* All the bytes have left the second stage when its completion handler fails. */
static void assert_failure_is_located(struct app *origin)
{
	static const uint64_t lengths[] = { 0, 100, 64 * KIB };
	const struct couple couple = couple_to(origin, 1, "fan");
	struct app *good = app_open(2, "good");
	struct app *after = app_open(1, "after");

	set_entries(1,
		    "[{'name': 'fan', 'action': 'forward', 'targets': ['n2/good', 'n2/relay']}]");
	set_entries(2,
		    "[{'name': 'relay', 'action': 'recycle', 'targets': ['verify']},"
		    " {'name': 'verify', 'function': 'stretch', 'set': ['times=1'], 'operation': 1,"
		    "  'action': 'forward', 'targets': ['n1/after']}]");
	for (uint64_t tag = 0; tag < ARRAY_SIZE(lengths); tag++) {
		const struct posted whole = post_tagged(good, 64 * KIB, tag);
		const struct posted partial = post_tagged(after, 128 * KIB, tag);

		await_failure_at(origin, send_tagged(&couple, lengths[tag], tag), SPINET_BAD_DATA,
				 3, address_of(2, "verify"));
		await_message(good, whole, lengths[tag], tag);
		assert_succeeds(spinet_cancel(after->endpoint, partial.operation));
		assert_int_not_equal(
			await_event(after, SPINET_EVENT_RECEIVED, partial.operation).status,
			SPINET_OK);
	}
	post_with(good, 0, RECEIVE_OPTIONS(.discard = true));
	spinet_fails(0, word("stage 3, %s: the data is damaged", address_of(2, "verify")), "send",
		     "n1", make_file(100), "--endpoint", "fan");
}

static void assert_dead_ends_are_reported(struct app *origin)
{
	const struct couple ring = couple_to(origin, 1, "ping");
	const struct couple late = couple_to(origin, 2, "late");

	set_entries(1, "[{'name': 'ping', 'action': 'forward', 'targets': ['n2/pong']}]");
	set_entries(2, "[{'name': 'pong', 'action': 'forward', 'targets': ['n1/ping']},"
		       " {'name': 'late', 'action': 'forward', 'targets': ['n1/back']}]");
	await_failure_at(origin, send_tagged(&ring, 10, 0), SPINET_LOOP, 18, NULL);
	await_failure_at(origin, send_tagged(&ring, LONG_LENGTH, 0), SPINET_LOOP, 18, NULL);
	await_failure_at(origin, send_tagged(&late, 10, 0), SPINET_NO_ORIGIN, 2, NULL);
	set_entries(2, "[{'name': 'late', 'action': 'recycle', 'targets': ['absent']}]");
	await_failure_at(origin, send_tagged(&late, 10, 0), SPINET_NO_FUNCTION, 1, NULL);
}

TEST(test_stages_on_a_rough_switch)
{
	bed_rough_switch(3);
	add_stretch(1);
	add_stretch(2);

	struct app *origin = app_open(0, "origin");

	assert_lengths_change(origin);
	assert_nothing_is_output(origin);
	assert_receives_are_kept_to(origin);
	assert_failure_is_located(origin);
	assert_dead_ends_are_reported(origin);
	for (uint32_t host = 0; host < 3; host++)
		await_nothing_in_flight(host);
	assert_faults_happened();
}

#define STREAM_RING (64 * KIB)

/* Takes the output out of a stream's ring as it comes, from its start. */
static void assert_stream_has(struct app *end, struct posted posted, struct bytes expected)
{
	struct spinet_event event = { .kind = SPINET_EVENT_PROGRESS };

	for (uint64_t done = 0; event.kind != SPINET_EVENT_RECEIVED;) {
		assert_int_equal(spinet_wait(end->endpoint, &event, 1, PATIENCE_NS), 1);
		assert_int_equal(event.status, SPINET_OK);

		const bool is_last = event.kind == SPINET_EVENT_RECEIVED;
		const uint64_t there = is_last ? event.length : event.value;

		assert_true(event.length == expected.length ||
			    (!is_last && event.length == SPINET_UNKNOWN_LENGTH));
		for (; done < there; done++) {
			if (posted.bytes[done % STREAM_RING] != expected.data[done])
				fail_msg("byte %lu of the output is wrong", done);
		}
		if (!is_last)
			assert_succeeds(spinet_advance(end->endpoint, posted.operation, done));
	}
}

static uint64_t settled_bytes_received(uint32_t host)
{
	uint64_t before = 0;
	uint64_t now = status_number(host, "counters bytes_received");

	while (now != before) {
		let_things_settle();
		before = now;
		now = status_number(host, "counters bytes_received");
	}
	return now;
}

/* Eight times the message is far more than every ring on the way, and the reader begins late. */
static void assert_slow_end_holds_source_back(struct app *origin)
{
	static const char *const stages[] = { "widen", "wide" };
	const uint64_t length = MIB + 5;
	const struct bytes output = stretched(pattern_bytes(length, 0), 8);

	set_entries(
		1,
		"[{'name': 'widen', 'function': 'stretch', 'set': ['times=8'],"
		"  'action': 'forward', 'targets': ['n2/pass']},"
		" {'name': 'wide', 'function': 'stretch', 'set': ['times=8'], 'action': 'store'}]");
	set_entries(2, "[{'name': 'pass', 'action': 'forward', 'targets': ['n2/slow']}]");
	for (uint32_t i = 0; i < ARRAY_SIZE(stages); i++) {
		const struct couple couple = couple_to(origin, 1, stages[i]);
		struct app *end = i == 0 ? app_open(2, "slow") : app_open(1, "wide");
		const struct posted posted =
			post_with(end, STREAM_RING, RECEIVE_OPTIONS(.stream = true));
		const uint64_t before = status_number(1, "counters bytes_received");
		const spinet_operation send = send_tagged(&couple, length, 0);

		assert_eventually(status_number(1, "counters bytes_received") > before);
		assert_in_range(settled_bytes_received(1) - before, 1, length / 8);
		assert_stream_has(end, posted, output);
		await_delivered(origin, send, SPINET_OK);
	}
}

/* Entry N adds N to each word and replies. */
static void assert_all_entries_serve_at_once(struct app *origin)
{
	AUTO_JSON json_t *entries = json_array();
	const spinet_peer peer = app_connect(origin, 2, "any");
	const uint32_t *zero = app_copy(origin, &(uint32_t){ 0 }, sizeof(*zero));
	struct posted replies[SPINET_DIRECTORY_ENTRIES];

	for (int i = 0; i < SPINET_DIRECTORY_ENTRIES; i++)
		json_array_append_new(
			entries, json_pack("{si ss s[o] ss}", "entry", i, "function", "alu", "set",
					   json_sprintf("operand=%d", i), "action", "reply"));

	AUTO_FREE char *text = json_dumps(entries, 0);

	assert_succeeds(try_entries(0, lab_host_address(2).ipv4_text, text, NULL, NULL));
	assert_int_equal(try_entries(2, NULL, "[{'name': 'more', 'action': 'store'}]", NULL, NULL),
			 -ENOSPC);
	for (uint32_t i = 0; i < ARRAY_SIZE(replies); i++) {
		replies[i] = post_tagged(origin, sizeof(*zero), i);
		assert_succeeds(spinet_send_active(origin->endpoint, peer, zero, sizeof(*zero),
						   ACTIVE_OPTIONS(.entry = i, .has_entry = true),
						   SEND_OPTIONS(.tag = i)));
	}
	for (uint32_t i = 0; i < ARRAY_SIZE(replies); i++)
		await_bytes(origin, replies[i], (struct bytes){ (uint8_t *)&i, sizeof(i) });
}

/* Each message holds a ring or a buffer at every stage, and there are far too few for all. */
static void assert_longest_pipeline_drains(struct app *origin, uint32_t count, uint64_t length)
{
	const struct couple couple = couple_to(origin, 1, "hop0");
	struct app *end = app_open(1, word("end%u", count));
	const uint8_t *bytes = app_pattern(origin, length, 0);
	const char *entries =
		word("{'name': 'hop15', 'action': 'forward', 'targets': ['n1/end%u']}", count);

	for (uint32_t i = 0; i < 15; i++)
		entries = word("%s, {'name': 'hop%u', 'action': 'recycle', 'targets': ['hop%u']}",
			       entries, i, i + 1);
	set_entries(1, word("[%s]", entries));

	const struct posted posted = post_with(
		end, length, RECEIVE_OPTIONS(.persistent = true, .quiet = true, .counter = 1));

	for (uint32_t i = 0; i < count; i++)
		assert_succeeds(spinet_send(origin->endpoint, couple.peer, bytes, length,
					    SEND_OPTIONS(.more = i + 1 < count)));
	assert_eventually(spinet_counter(end->endpoint, 1) == count);
	assert_memory_equal(posted.bytes, bytes, length);
}

struct flipper {
	pthread_t thread;
	uint32_t flips; /* atomic */
	bool stops;	/* atomic */
	int error;
};

/* One stage turns 0 into 1 for `left`, or into 2 for `right`; and these two swap their entries. */
static void *flip_stage(void *argument)
{
	static const char *const states[] = {
		"[{'entry': 1, 'action': 'clear'}, {'entry': 2, 'name': 'flip', 'function': 'alu',"
		"  'set': ['operand=1'], 'action': 'forward', 'targets': ['n0/left']}]",
		"[{'entry': 2, 'action': 'clear'}, {'entry': 1, 'name': 'flip', 'function': 'alu',"
		"  'set': ['operand=2'], 'action': 'forward', 'targets': ['n0/right']}]",
	};
	struct flipper *flipper = argument;

	for (uint32_t i = 0; !flipper->error && !__atomic_load_n(&flipper->stops, __ATOMIC_ACQUIRE);
	     i++) {
		flipper->error = try_entries(1, NULL, states[i % 2], NULL, NULL);
		__atomic_add_fetch(&flipper->flips, 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

static void stop_flipper(void *argument)
{
	struct flipper *flipper = argument;

	if (!__atomic_exchange_n(&flipper->stops, true, __ATOMIC_RELEASE))
		pthread_join(flipper->thread, NULL);
}

static void assert_changes_are_atomic(struct app *origin)
{
	static struct flipper flipper;
	const spinet_peer peer = app_connect(origin, 1, "flip");
	const uint32_t *zeros = memset(app_buffer(origin, 4 * KIB), 0, 4 * KIB);
	struct app *ends[] = { app_open(0, "left"), app_open(0, "right") };
	struct posted posted[ARRAY_SIZE(ends)];
	uint64_t counts[ARRAY_SIZE(ends)] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		posted[i] =
			post_with(ends[i], 4 * KIB,
				  RECEIVE_OPTIONS(.persistent = true, .quiet = true, .counter = 1));
	assert_int_equal(pthread_create(&flipper.thread, NULL, flip_stage, &flipper), 0);
	bed_defer(stop_flipper, &flipper);
	assert_eventually(__atomic_load_n(&flipper.flips, __ATOMIC_ACQUIRE) > 0);
	for (const uint64_t limit = now_ms() + PATIENCE_MS;
	     counts[0] < 100 || counts[1] < 100 ||
	     __atomic_load_n(&flipper.flips, __ATOMIC_ACQUIRE) < 50;) {
		const spinet_operation send =
			spinet_send(origin->endpoint, peer, zeros, 4 * KIB, NULL);

		assert_true(now_ms() < limit);
		await_event(origin, SPINET_EVENT_SENT, send);
		await_delivered(origin, send, SPINET_OK);

		const uint32_t side = spinet_counter(ends[1]->endpoint, 1) > counts[1];

		assert_int_equal(spinet_counter(ends[side]->endpoint, 1), ++counts[side]);
		for (size_t word = 0; word < KIB; word++)
			assert_int_equal(((const uint32_t *)posted[side].bytes)[word], side + 1);
	}
	stop_flipper(&flipper);
	assert_int_equal(flipper.error, 0);
}

/* Its sender has given only half, so the stream stands still with both neighbours in mid-message.
 */
static void assert_death_fails_both_sides(struct app *origin)
{
	struct app *end = app_open(0, "last");
	const struct posted posted = post_tagged(end, 8 * MIB, 0);
	const uint64_t before = status_number(0, "counters bytes_received");

	set_entries(1, "[{'name': 'first', 'action': 'forward', 'targets': ['n2/doomed']}]");
	set_entries(
		2,
		"[{'entry': 0, 'name': 'doomed', 'function': 'alu', 'action': 'forward', 'targets': ['n0/last']}]");

	const spinet_operation send = spinet_send(origin->endpoint, app_connect(origin, 1, "first"),
						  app_pattern(origin, 4 * MIB, 0), 4 * MIB,
						  SEND_OPTIONS(.ring = 4 * MIB));

	assert_succeeds(spinet_advance(origin->endpoint, send, 2 * MIB));
	assert_eventually(status_number(0, "counters bytes_received") > before + MIB);
	kill_node(2);
	await_failure_at(origin, send, SPINET_PEER_SILENT, 2, address_of(2, "doomed"));
	await_received(end, posted, SPINET_PEER_SILENT);
	await_nothing_in_flight(1);
}

TEST(test_streams_changes_and_a_death)
{
	bed_switch(3);
	add_stretch(1);

	struct app *origin = app_open(0, "origin");

	assert_changes_are_atomic(origin);
	assert_slow_end_holds_source_back(origin);
	assert_longest_pipeline_drains(app_open(0, "long"), 60, 32 * KIB);
	assert_longest_pipeline_drains(app_open(0, "short"), 1000, 8);
	assert_all_entries_serve_at_once(app_open(0, "many"));
	assert_death_fails_both_sides(origin);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_stages_on_a_rough_switch),
		BED_TEST(test_streams_changes_and_a_death),
	};

	bed_begin("pipelines", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
