/*
 * The races of tests/model, on the real runtime. Links have two queues, each served by a thread,
 * and the test rings its doorbells from two CPUs in turn: a frame picks its queue by the CPU that
 * sends it, so both carry the packets of one message.
 */
#include <inttypes.h>
#include <sched.h>

#include "net/handlers/witness.h"
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define BATCH	       48
#define LONGEST	       ((uint64_t)WITNESS_UNITS * WITNESS_UNIT)
#define LONGEST_JITTER 40000 /* nanoseconds: about a message's way to its receiver */

/* A test goes on past its rounds only while a busy machine has kept a race from happening. */
#define ROUNDS	    100
#define MOST_ROUNDS 5000

#define SWAPS 24

struct transfer {
	uint64_t tag;
	uint64_t length;
	uint8_t *data;
	spinet_operation send;
	struct posted posted;
	bool is_cancelled;
	bool is_doomed;
};

static struct couple couple;
static struct witness_record *records;
static uint64_t sent_count;
static unsigned short seed[3];
static cpu_set_t allowed;

static uint64_t below(uint64_t bound)
{
	return (uint64_t)nrand48(seed) % bound;
}

static void jitter(void)
{
	const uint64_t end = now_ns() + below(LONGEST_JITTER);

	while (now_ns() < end)
		;
}

static void move_to_next_cpu(void)
{
	int cpu = sched_getcpu();
	cpu_set_t next;

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	CPU_ZERO(&next);
	CPU_SET(cpu, &next);
	assert_int_equal(sched_setaffinity(0, sizeof(next), &next), 0);
}

static void use_any_cpu(void *unused)
{
	(void)unused;
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

static void begin_race(struct lab_faults faults)
{
	assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	if (CPU_COUNT(&allowed) < 2) {
		print_message("a race needs two CPUs\n");
		skip();
	}
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .faults = faults, .queues = 2 });
	assert_int_equal(lab_set_threaded(&bed, true), 0);
	bed_defer(use_any_cpu, NULL);
	couple = couple_open();
	memset(seed, 0, sizeof(seed));
}

static void begin_witnessed_race(void)
{
	const uint64_t size = WITNESS_RECORDS * sizeof(*records);

	bed_needs_xdp(1, "with one thread, no two handlers meet");
	begin_race((struct lab_faults){ .loss = 0.002, .duplicate = 0.1, .reorder = 0.05 });
	spinet_ok(1, "build", fixture("witness"), "-o", "witness.o");
	spinet_ok(1, "attach", "witness", "./witness.o", "--endpoint", "sink");
	records = memset(
		app_region(couple.receiver, WITNESS_REGION, size, SPINET_READ | SPINET_WRITE), 0,
		size);
}

/* Most are short, so that descriptors change hands often. */
static uint64_t any_length(void)
{
	return 1 + below(below(8) ? 6 * WITNESS_UNIT : LONGEST);
}

static struct transfer prepare(uint64_t record, uint64_t length)
{
	const uint64_t tag = ++sent_count * WITNESS_RECORDS + record;

	return (struct transfer){ .tag = tag,
				  .length = length,
				  .data = app_pattern(couple.sender, length, tag) };
}

static void start(struct transfer *transfer)
{
	transfer->send = spinet_send(couple.sender->endpoint, couple.peer, transfer->data,
				     transfer->length, SEND_OPTIONS(.tag = transfer->tag));
	assert_succeeds(transfer->send);
}

/* Returns the send's status. */
static uint32_t finish_send(const struct transfer *transfer)
{
	const uint32_t status =
		await_event(couple.sender, SPINET_EVENT_DELIVERED, transfer->send).status;

	spinet_free(couple.sender->endpoint, transfer->data);
	return status;
}

/* Only the sender's SENT events may be left, which nothing here asks for. */
static void forget_backlog(void)
{
	assert_int_equal(couple.receiver->backlog_count, 0);
	for (size_t i = 0; i < couple.sender->backlog_count; i++)
		assert_int_equal(couple.sender->backlog[i].kind, SPINET_EVENT_SENT);
	couple.sender->backlog_count = 0;
}

/* ---- Segments, and functions that are swapped ---- */

/* Clears the record, so that a handler that runs after this spoils the next message's. */
static void assert_handled(const struct transfer *transfer, bool is_whole)
{
	struct witness_record *record = &records[transfer->tag % WITNESS_RECORDS];

	assert_in_range(record->headers, is_whole, 1);
	assert_int_equal(record->completions, record->headers);
	for (uint64_t i = 0; i < WITNESS_UNITS; i++) {
		const bool exists = record->headers && i * WITNESS_UNIT < transfer->length;

		if (record->units[i] > exists || record->units[i] < (exists && is_whole))
			fail_msg("unit %" PRIu64 " of a message of %" PRIu64
				 " bytes was handled %" PRIu64 " times",
				 i, transfer->length, record->units[i]);
	}
	memset(record, 0, sizeof(*record));
}

/* Returns the send's status. */
static uint32_t finish(const struct transfer *transfer)
{
	const uint32_t status = finish_send(transfer);
	struct app *receiver = couple.receiver;

	if (status == SPINET_OK) {
		assert_false(transfer->is_doomed);
		await_message(receiver, transfer->posted, transfer->length, transfer->tag);
	} else {
		if (!(status == SPINET_CANCELLED && transfer->is_cancelled) &&
		    !(status == SPINET_HANDLER_FAILED && transfer->is_doomed))
			fail_msg("a send ends with \"%s\"", spinet_status_text(status));
		/* It may have ended before it met its receive. */
		spinet_cancel(receiver->endpoint, transfer->posted.operation);
		assert_int_not_equal(
			await_event(receiver, SPINET_EVENT_RECEIVED, transfer->posted.operation)
				.status,
			SPINET_OK);
	}
	spinet_free(receiver->endpoint, transfer->posted.bytes);
	assert_handled(transfer, status == SPINET_OK);
	return status;
}

/* Has the handler of its last segment but a few fail, while another CPU may have one of those. */
static void doom(struct transfer *transfer)
{
	const uint64_t units = transfer->length / WITNESS_UNIT;

	transfer->is_doomed = units >= 16;
	if (transfer->is_doomed)
		records[transfer->tag % WITNESS_RECORDS].fails_at = (units - 8) * WITNESS_UNIT;
}

/* Returns how many messages were cancelled between their first segment and their last. */
static uint64_t run_batch(bool has_failures)
{
	struct transfer batch[BATCH];
	uint64_t cut_short = 0;

	for (uint64_t i = 0; i < BATCH; i++) {
		batch[i] = prepare(i, any_length());
		batch[i].posted = post_tagged(couple.receiver, batch[i].length, batch[i].tag);
		if (has_failures && below(4))
			doom(&batch[i]);
	}
	for (uint64_t i = 0; i < BATCH; i++) {
		if (i % 8 == 0)
			move_to_next_cpu();
		start(&batch[i]);
	}
	for (uint64_t i = 0; i < BATCH && has_failures; i++) {
		jitter();
		batch[i].is_cancelled = below(4) == 0;
		if (batch[i].is_cancelled)
			assert_succeeds(spinet_cancel(couple.sender->endpoint, batch[i].send));
	}
	for (uint64_t i = 0; i < BATCH; i++) {
		const bool has_begun = __atomic_load_n(&records[i].units[0], __ATOMIC_RELAXED);

		cut_short += finish(&batch[i]) == SPINET_CANCELLED && has_begun;
	}
	forget_backlog();
	return cut_short;
}

static uint64_t overlaps(void)
{
	return state_number(1, "witness", "overlaps");
}

static void assert_witness_is_content(void)
{
	static const char *const faults[] = { "out_of_turn",	   "stale_state",
					      "early_payloads",	   "late_payloads",
					      "early_completions", "other_versions" };
	struct lab_status status;

	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		const uint64_t count = state_number(1, "witness", faults[i]);

		if (count)
			fail_msg("the handlers have found %s %" PRIu64 " times", faults[i], count);
	}
	assert_filled(records, WITNESS_RECORDS * sizeof(*records), 0);
	assert_int_equal(lab_status(&bed, &status), 0);
	assert_true(status.counts.duplicated > 0 && status.counts.reordered > 0);
	print_message("%" PRIu64 " of %" PRIu64 " payload handlers met another of their message\n",
		      overlaps(), status_number(1, "counters segments_received"));
	assert_true(overlaps() > 0);
}

TEST(test_each_segment_is_handled_once_on_two_cpus)
{
	uint64_t cut_short = 0;

	begin_witnessed_race();
	for (int round = 0; round < MOST_ROUNDS && (round < ROUNDS || !cut_short || !overlaps());
	     round++)
		cut_short += run_batch(round % 4);
	print_message("%" PRIu64 " messages were cancelled half-way\n", cut_short);
	assert_true(cut_short > 0);
	assert_witness_is_content();
}

static struct command *start_swap(uint64_t version)
{
	use_any_cpu(NULL);
	return start_spinet(1, "attach", "witness", "./witness.o", "--endpoint", "sink", "--set",
			    word("version=%" PRIu64, version));
}

/* A straggler waits for its receive through all later swaps, so only it keeps its function. */
TEST(test_messages_keep_their_function_through_swaps)
{
	struct transfer stragglers[SWAPS];
	int round = 0;

	_Static_assert(BATCH + SWAPS <= WITNESS_RECORDS, "each straggler needs a record");
	begin_witnessed_race();
	for (uint64_t i = 0; i < SWAPS; i++) {
		struct command *swap;

		stragglers[i] = prepare(BATCH + i, any_length());
		start(&stragglers[i]);
		run_batch(false);
		assert_int_equal(records[BATCH + i].version, i + 1);
		swap = start_swap(i + 2);
		while (command_is_running(swap) && round++ < MOST_ROUNDS)
			run_batch(false);
		command_expect(swap, 0);
	}
	while (!overlaps() && round++ < MOST_ROUNDS)
		run_batch(false);
	for (uint64_t i = 0; i < SWAPS; i++)
		stragglers[i].posted =
			post_tagged(couple.receiver, stragglers[i].length, stragglers[i].tag);
	for (uint64_t i = 0; i < SWAPS; i++)
		finish(&stragglers[i]);
	assert_witness_is_content();
}

/* ---- Matching ---- */

struct outcomes {
	uint64_t in_time;  /* cancelled before it had a message */
	uint64_t half_way; /* cancelled with its message */
	uint64_t too_late;
};

struct receive {
	struct posted posted;
	bool is_cancelled;
	struct spinet_event event;
};

#define MATCHED_LENGTH (24 * SEGMENT)

static struct receive post_for_any(bool cancels)
{
	const struct receive receive = {
		.posted = post_with(couple.receiver, MATCHED_LENGTH,
				    RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG)),
		.is_cancelled = cancels,
	};

	if (cancels) {
		jitter();
		assert_succeeds(spinet_cancel(couple.receiver->endpoint, receive.posted.operation));
	}
	return receive;
}

static void await_end(struct receive *receive)
{
	receive->event =
		await_event(couple.receiver, SPINET_EVENT_RECEIVED, receive->posted.operation);
}

static void assert_pair_agrees(const struct receive *receive, const struct transfer *transfer,
			       struct outcomes *outcomes)
{
	assert_int_equal(receive->event.tag, transfer->tag);
	assert_int_equal(receive->event.length, transfer->length);
	if (receive->event.status == SPINET_OK) {
		assert_pattern(receive->posted.bytes, transfer->length, transfer->tag);
		assert_int_equal(finish_send(transfer), SPINET_OK);
		outcomes->too_late += receive->is_cancelled;
	} else {
		assert_true(receive->is_cancelled);
		assert_int_equal(receive->event.status, SPINET_CANCELLED);
		assert_int_equal(finish_send(transfer), SPINET_ABORTED);
		outcomes->half_way++;
	}
}

/* Every receive takes any message, so the Nth that is matched must have the Nth that was sent. */
static void match_batch(struct outcomes *outcomes)
{
	struct transfer batch[BATCH];
	struct receive receives[2 * BATCH];
	size_t count = BATCH;
	size_t matched = 0;

	move_to_next_cpu();
	for (size_t i = 0; i < BATCH; i++) {
		batch[i] = prepare(0, 1 + below(below(4) ? SEGMENT : MATCHED_LENGTH));
		start(&batch[i]);
		jitter();
		receives[i] = post_for_any(below(3) == 0);
	}
	for (size_t i = 0; i < count; i++) {
		await_end(&receives[i]);
		if (receives[i].event.length) {
			assert_pair_agrees(&receives[i], &batch[matched++], outcomes);
		} else {
			assert_true(receives[i].is_cancelled);
			assert_int_equal(receives[i].event.status, SPINET_CANCELLED);
			assert_filled(receives[i].posted.bytes, MATCHED_LENGTH, UNTOUCHED);
			outcomes->in_time++;
			receives[count++] = post_for_any(false);
		}
		spinet_free(couple.receiver->endpoint, receives[i].posted.bytes);
	}
	assert_int_equal(matched, BATCH);
	forget_backlog();
}

static bool has_each(const struct outcomes *outcomes)
{
	return outcomes->in_time && outcomes->half_way && outcomes->too_late;
}

TEST(test_receives_are_posted_and_cancelled_as_messages_arrive)
{
	struct outcomes outcomes = { 0 };
	uint64_t messages = 0;
	uint64_t pending;

	begin_race((struct lab_faults){ .duplicate = 0.1, .reorder = 0.01 });
	spinet_ok(1, "attach", "hesitant", fixture("hesitant"), "--endpoint", "sink");
	for (int round = 0; round < MOST_ROUNDS && (round < 4 * ROUNDS || !has_each(&outcomes));
	     round++, messages += BATCH)
		match_batch(&outcomes);
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
	pending = status_number(1, "counters messages_pending");
	print_message("%" PRIu64 " of %" PRIu64 " messages came first; cancels: %" PRIu64
		      " in time, %" PRIu64 " half-way, %" PRIu64 " too late\n",
		      pending, messages, outcomes.in_time, outcomes.half_way, outcomes.too_late);
	assert_true(has_each(&outcomes));
	assert_in_range(pending, 1, messages - 1);
	assert_int_equal(status_number(1, "counters messages_failed"), outcomes.half_way);
	assert_int_equal(status_number(1, "counters messages_completed"),
			 messages - outcomes.half_way);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_each_segment_is_handled_once_on_two_cpus),
		BED_TEST(test_messages_keep_their_function_through_swaps),
		BED_TEST(test_receives_are_posted_and_cancelled_as_messages_arrive),
	};

	bed_begin("races", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
