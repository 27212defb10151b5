/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that match, send and tell. Sends and events are noted here, and made by intent.h. */
#ifndef SPINET_BPF_API_MESSAGING_H
#define SPINET_BPF_API_MESSAGING_H

#include "../event.h"
#include "../match.h"
#include "../tracer.h"
#include "access.h"

API int spin_call_violation(struct xdp_md *frame SPIN_UNUSED)
{
	return violation(this_run(), VIOLATION_LOOP);
}

API int spin_call_match(struct xdp_md *frame SPIN_UNUSED, uint64_t tag)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;

	if (visit->phase != PHASE_HEADER)
		return violation(run, VIOLATION_MATCH);
	/* A socket, or the directory's next hop, stands in for the receive. */
	if (spinet_traits.on_flow || visit->target_count || visit->receive)
		return true;
	message_at(visit->message)->match_tag = tag;
	visit->asked = true;
	visit->receive = (uint16_t)match_in_place(visit->message, MATCH_TAKE);
	return visit->receive != 0;
}

INLINE bool branch_is_sound(const struct spin_branch *branch)
{
	return branch->first && branch->hosts &&
	       range_fits(branch->first, branch->hosts, SPIN_MAX_BRANCH_HOSTS) &&
	       range_fits(branch->data_offset, branch->data_length, SPIN_MAX_HEADER_DATA);
}

INLINE bool intent_is_sound(const struct visit *visit, const struct spin_intent *intent)
{
	switch (intent->kind) {
	case SPIN_INTENT_FORWARD:
		return visit->phase == PHASE_HEADER;
	case SPIN_INTENT_BRANCH:
		return visit->phase == PHASE_HEADER && !spinet_traits.on_flow &&
		       branch_is_sound(&intent->branch);
	case SPIN_INTENT_SEND:
		return intent->object_size <= SPIN_MAX_OBJECT;
	case SPIN_INTENT_SEND_WORK:
		return range_fits(intent->work.from, intent->work.length, SPIN_WORK_SIZE);
	case SPIN_INTENT_PUT:
	case SPIN_INTENT_GET:
		return !spinet_traits.on_flow && intent->transfer.counter < QUEUE_COUNTERS &&
		       intent->transfer.length <= WIRE_MAX_LENGTH;
	default:
		return false;
	}
}

API int spin_call_send(struct xdp_md *frame SPIN_UNUSED)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	const struct spin_arguments *arguments = &this_workspace()->arguments;

	if (!intent_is_sound(visit, &arguments->intent))
		return violation(run, VIOLATION_INTENT);
	if (spinet_traits.emits && arguments->intent.kind <= SPIN_INTENT_BRANCH)
		return violation(run, VIOLATION_EMITTER);
	if (visit->failure || !visit->sends_left || visit->intent_count >= SPIN_MAX_SENDS)
		return violation(run, VIOLATION_SENDS);
	/* A datagram has one frame to be answered with. */
	if (spinet_traits.on_flow && arguments->intent.to_sender && visit->answers++)
		return violation(run, VIOLATION_SENDS);

	struct noted_intent *noted = ELEMENT(run->intents, visit->intent_count++);

	visit->sends_left--;
	COPY(noted->intent, arguments->intent);
	if (noted->intent.kind == SPIN_INTENT_SEND)
		COPY(noted->object, arguments->object_bytes);
	return SPIN_SUCCESS;
}

API int spin_call_count(struct xdp_md *frame SPIN_UNUSED, uint32_t counter, uint64_t amount)
{
	struct run *run = this_run();

	if (run->visit.failure || !counter || counter >= QUEUE_COUNTERS)
		return violation(run, VIOLATION_COUNTER);
	if (is_guest(run))
		return violation(run, VIOLATION_GUEST);
	return counter_add(READ_ONCE(endpoint_at(run->visit.endpoint)->heap), counter, amount);
}

API int spin_call_event(struct xdp_md *frame SPIN_UNUSED, uint64_t tag, uint64_t value)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;

	if (visit->failure || !visit->events_left)
		return violation(run, VIOLATION_EVENTS);
	if (is_guest(run))
		return violation(run, VIOLATION_GUEST);
	visit->events_left--;
	*ELEMENT(run->events, visit->event_count++) = (struct handler_event){ tag, value };
	return SPIN_SUCCESS;
}

API uint64_t spin_call_clock(struct xdp_md *frame SPIN_UNUSED)
{
	return clock_ns();
}

/* The kept record is not copied, as another CPU may have come round to it meanwhile. */
INLINE void tell_line(uint32_t tracer, uint64_t number, uint32_t violation, uint32_t violator)
{
	const struct slot *slot = slot_at(this_run()->visit.slot);
	const struct spin_trace_line *line = &this_workspace()->arguments.trace;
	struct traced_line *traced = record_begin(tracer, TRACE_LINES, sizeof(*traced));

	if (!traced)
		return;
	COPY(traced->name, slot->name);
	traced->record.number = number;
	traced->record.violation = (uint16_t)violation;
	traced->record.violator = (uint16_t)violator;
	COPY(traced->record.line, *line);
	ring_submit(tracer, traced);
}

/* Keeps the handler's line or, if one is given, its violation. */
GLOBAL int trace_keep(uint32_t violation, uint32_t violator)
{
	const uint64_t number = atomic_add(spinet_node.trace_count, 1) + 1;
	struct trace_record *record = ELEMENT(spinet_node.trace, number);
	const struct spin_trace_line *line = &this_workspace()->arguments.trace;

	atomic_swap(record->number, 0);
	record->time = clock_ns();
	record->attachment = slot_at(this_run()->visit.slot)->attachment;
	record->violation = (uint16_t)violation;
	record->violator = (uint16_t)violator;
	COPY(record->line, *line);
	atomic_swap(record->number, number);
	if (tracers_want(TRACE_LINES)) {
		each_tracer(tracer, TRACE_LINES)
			tell_line(tracer, number, violation, violator);
	}
	return SPIN_SUCCESS;
}

API int spin_call_trace(struct xdp_md *frame SPIN_UNUSED)
{
	return trace_keep(VIOLATION_NONE, 0);
}

#endif
