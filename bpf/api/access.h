/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every call of the handler API has in common: checking it, and refusing it. */
#ifndef SPINET_BPF_API_ACCESS_H
#define SPINET_BPF_API_ACCESS_H

#include <internal/violation.h>

#include "../heap.h"
#include "../length.h"

LOAD_TIME_CONSTANT struct function_traits spinet_traits = { .unit = 1 };

/* The first failure is the one that is reported: every call after it is refused too. */
INLINE int violation(struct run *run, enum violation what)
{
	if (!run->visit.failure) {
		run->visit.failure = SPINET_VIOLATION;
		run->visit.violation = (uint8_t)what;
		run->visit.violator = run->visit.phase;
	}
	return SPIN_VIOLATION;
}

/* Whether these are bytes of a segment that is at hand. */
INLINE bool in_payload(const struct run *run, uint32_t from, uint32_t length)
{
	return run->visit.phase == PHASE_PAYLOAD && range_fits(from, length, run->payload_length);
}

/* A filler needs no copy of its segment to write it. */
INLINE bool may_change_payload(const struct run *run)
{
	return spinet_traits.access == SPIN_ACCESS_CHANGE || run->visit.is_filling;
}

/* A buffer that the message passes through in turns has no place but each byte's own. */
INLINE bool is_streaming(const struct visit *visit)
{
	const struct receive *receive = receive_at(visit->receive);

	return receive->plan.buffer.mask != NO_RING &&
	       message_at(visit->message)->envelope.length > receive->plan.size;
}

INLINE void reach_receive(struct run *run)
{
	const struct receive *receive = receive_at(run->visit.receive);

	run->reach.span = receive->plan.buffer;
	run->reach.size = receive->plan.size;
	run->reach.heap = receive->heap;
	if (receive->plan.append) {
		const struct message *message = message_at(run->visit.message);

		run->reach.span.address += (uint64_t)message->offset * APPEND_UNIT;
		run->reach.size = MIN(message->most, receive->plan.longest);
	}
}

/* A filler has two regions, and reads them. */
INLINE bool reach_send(struct run *run, uint32_t region, uint32_t rights)
{
	const bool is_buffer = region == SPIN_SEND;

	run->reach.span.address = is_buffer ? run->cargo.source.address : run->filling.argument;
	run->reach.span.mask = NO_RING;
	run->reach.size = is_buffer ? run->filling.size : run->filling.argument_size;
	run->reach.heap = run->cargo.heap;
	return (is_buffer || region == SPIN_ARGUMENT) && !(rights & RIGHT_WRITE);
}

/* The message's vectors were checked against the scratchpad as it opened. */
GLOBAL int reach_vector(uint32_t region, uint32_t rights)
{
	struct run *run = this_run();
	const struct wire_call *call = &message_at(run->visit.message)->call;
	uint64_t name = region - SPIN_VECTOR_A;

	OPAQUE(name);
	if (name >= VECTORS)
		return false;

	const struct wire_vector *vector = &call->vectors[name];

	run->reach.span = (struct span){ OWN_HEAP_ADDRESS + vector->offset, NO_RING };
	run->reach.size = vector->length;
	run->reach.heap = READ_ONCE(spinet_node.own_heaps[OWN_SCRATCHPAD]);
	return vector->length && (region == SPIN_VECTOR_C || !(rights & RIGHT_WRITE));
}

/* Looking a region up takes two atomics on a line that all CPUs share, so it is not done twice. */
INLINE bool reach_numbered(uint32_t number, uint32_t rights)
{
	struct run *run = this_run();
	struct known_region *known = &run->known_region;
	const uint32_t had = known->number == number ? known->rights : 0;

	if (had && !(rights & ~had)) {
		COPY(run->reach, known->reach);
		return true;
	}
	if (!reach_region(number, rights))
		return false;
	COPY(known->reach, run->reach);
	known->number = number;
	known->rights = rights;
	return true;
}

/* Sets run->reach to a region that the handler may use anywhere with these rights, if it may. */
INLINE bool reach(struct run *run, uint32_t region, uint32_t rights)
{
	const struct visit *visit = &run->visit;
	const struct receive *receive = receive_at(visit->receive);

	if (region < QUEUE_REGIONS)
		return reach_numbered(region, rights);
	if (region >= SPIN_VECTOR_A)
		return reach_vector(region, rights);
	if (!visit->receive)
		return visit->is_filling && reach_send(run, region, rights);
	/* A guest may do no more to a buffer than its sender could without it. */
	if (is_guest(run) && ((rights & RIGHT_READ) || visit->stage == STAGE_NAMED))
		return false;
	reach_receive(run);
	if (region == SPIN_RECEIVE)
		return !spinet_traits.emits && visit->sink != SINK_ONWARD && !is_streaming(visit);
	run->reach.span = (struct span){ receive->plan.argument, NO_RING };
	run->reach.size = receive->plan.argument_size;
	return region == SPIN_ARGUMENT && visit->stage == STAGE_RECEIVE && !(rights & RIGHT_WRITE);
}

INLINE bool reach_range(struct run *run, uint32_t region, uint32_t rights, uint64_t offset,
			uint64_t length)
{
	return !run->visit.failure && reach(run, region, rights) &&
	       range_fits(offset, length, run->reach.size);
}

/* A checked copy fails only when the heap has gone with its application. */
INLINE int copied(struct run *run, bool done)
{
	if (done)
		return SPIN_SUCCESS;
	run->visit.failure = SPINET_ABORTED;
	return SPIN_VIOLATION;
}

/* The frame is what copies read and write; these keep the handler's copy of the payload in step. */
INLINE void payload_to_frame(struct xdp_md *frame, const struct run *run, uint32_t from,
			     uint32_t length)
{
	if (spinet_traits.access == SPIN_ACCESS_CHANGE && length)
		(void)frame_store(frame, run->payload_at + from,
				  this_workspace()->bytes + wrap(from, SPIN_MAX_SEGMENT),
				  proven_length(length));
}

INLINE void payload_load(struct xdp_md *frame, const struct run *run, uint32_t from,
			 uint32_t length)
{
	(void)frame_load(frame, run->payload_at + from,
			 this_workspace()->bytes + wrap(from, SPIN_MAX_SEGMENT),
			 proven_length(length));
}

INLINE void payload_from_frame(struct xdp_md *frame, const struct run *run, uint32_t from,
			       uint32_t length)
{
	if (spinet_traits.access != SPIN_ACCESS_NONE && length)
		payload_load(frame, run, from, length);
}

#endif
