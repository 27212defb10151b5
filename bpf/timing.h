/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Timing a run of a function: for its budget, for the meters and for tracers. */
#ifndef SPINET_BPF_TIMING_H
#define SPINET_BPF_TIMING_H

#include "api/access.h"
#include "frame.h"
#include "tracer.h"

/*
 * An interrupt makes any handler late now and then. So a message gains debt with each packet over
 * the budget, and pays off one with each within it: it is aborted after 16 in a row, and sooner or
 * later if more than one in five are over.
 */
#define DEBT_OF_OVERRUN 4U
#define MOST_DEBT	(16 * DEBT_OF_OVERRUN)

/* The budget is a constant, so without one the verifier leaves only the test for tracers. */
INLINE bool is_timed(void)
{
	return spinet_traits.budget_ns || tracers_want(TRACE_RUNS | TRACE_TIMES);
}

INLINE struct meter *meter_of(const struct visit *visit)
{
	return ELEMENT(spinet_node.meters, slot_at(visit->slot)->attachment);
}

/* CPUs that race here lose a step at worst, so it takes no lock. */
INLINE void settle_debt(struct visit *visit, bool is_over)
{
	struct message *message = message_at(visit->message);
	const uint32_t debt = READ_ONCE(message->debt);

	if (is_over)
		WRITE_ONCE(message->debt, (uint8_t)MIN(debt + DEBT_OF_OVERRUN, MOST_DEBT));
	else if (debt)
		WRITE_ONCE(message->debt, (uint8_t)(debt - 1));
	if (is_over && debt + DEBT_OF_OVERRUN >= MOST_DEBT && !visit->failure)
		visit->failure = SPINET_OVER_BUDGET;
}

/* One packet may run all three handlers, and they share its budget. Says whether it is over. */
GLOBAL int charge_budget(uint64_t duration)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	uint64_t *spent = ELEMENT(run->spent_ns, visit->stage);
	const uint8_t stage_bit = (uint8_t)(1U << (visit->stage & 3));
	const uint64_t before = visit->charged & stage_bit ? *spent : 0;
	const bool is_over = before + duration > spinet_traits.budget_ns;

	visit->charged |= stage_bit;
	*spent = before + duration;
	if (is_over && before <= spinet_traits.budget_ns) {
		run->counters.over_budget++;
		atomic_add(meter_of(visit)->over_budget, 1);
	}
	if (!spinet_traits.on_flow && visit->phase == PHASE_PAYLOAD)
		settle_debt(visit, is_over);
	return is_over;
}

INLINE void describe_datagram_run(struct traced_run *record, const struct run *run)
{
	CLEAR(record->endpoint);
	CLEAR(record->peer);
	COPY(record->peer.host, run->path.to);
	record->peer.port = NETWORK16(run->path.to_port);
	record->handler = HANDLERS_OF_DATAGRAM;
	record->tag = record->offset = record->sequence = 0;
	record->length = run->payload_length;
	record->verdict =
		run->visit.dropped && run->visit.verdict >= 0 ? SPIN_DROP : run->visit.verdict;
}

INLINE void describe_message_run(struct traced_run *record, const struct run *run)
{
	const struct visit *visit = &run->visit;
	const struct connection *connection = connection_at(visit->connection);
	const struct message *message = message_at(visit->message);
	const bool has_segment = visit->phase == PHASE_PAYLOAD;

	COPY(record->endpoint, endpoint_at(connection->endpoint)->name);
	COPY(record->peer, connection->peer);
	record->handler = visit->phase;
	record->tag = visit->is_filling ? run->out.envelope.tag : message->envelope.tag;
	record->sequence = visit->is_filling ? run->out.sequence : message->sequence;
	record->offset = has_segment ? run->payload_offset : 0;
	record->length = has_segment ? run->payload_length : message->envelope.length;
	record->verdict = visit->verdict;
}

GLOBAL int trace_run(uint32_t tracer, uint64_t duration, uint32_t is_over_budget)
{
	const struct run *run = this_run();
	struct traced_run *record = record_begin(tracer, TRACE_RUNS, sizeof(*record));

	if (!record)
		return 0;
	COPY(record->name, slot_at(run->visit.slot)->name);
	if (spinet_traits.on_flow)
		describe_datagram_run(record, run);
	else
		describe_message_run(record, run);
	record->duration = duration;
	record->status = run->visit.failure;
	record->is_over_budget = (uint8_t)is_over_budget;
	ring_submit(tracer, record);
	return 0;
}

INLINE void add_time(struct timed *timed, uint64_t duration)
{
	atomic_add(timed->runs, 1);
	atomic_add(timed->ns, duration);
}

GLOBAL int end_timing(void)
{
	const uint64_t now = clock_ns();
	const struct run *run = this_run();
	const struct visit *visit = &run->visit;
	const uint64_t duration = now - run->began_ns;

	/* A function is also called to have its message state cleared. */
	if (!spinet_traits.on_flow && !((spinet_traits.handlers >> visit->phase) & 1))
		return 0;

	const uint32_t is_over = spinet_traits.budget_ns ? (uint32_t)charge_budget(duration) : 0;

	if (tracers_want(TRACE_TIMES)) {
		add_time(&meter_of(visit)->timed, duration);
		if (!spinet_traits.on_flow)
			add_time(&connection_at(visit->connection)->timed_handlers, duration);
	}
	if (tracers_want(TRACE_RUNS)) {
		each_tracer(tracer, TRACE_RUNS)
			trace_run(tracer, duration, is_over);
	}
	return 0;
}

#endif
