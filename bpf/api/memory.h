/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that copy to and from regions, and the atomics. */
#ifndef SPINET_BPF_API_MEMORY_H
#define SPINET_BPF_API_MEMORY_H

#include "../word.h"
#include "../work.h"
#include "access.h"

API uint64_t spin_call_region_size(struct xdp_md *frame SPIN_UNUSED, uint32_t region)
{
	struct run *run = this_run();

	return reach(run, region, 0) ? run->reach.size : 0;
}

API int spin_call_copy_out(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t from,
			   uint32_t length)
{
	struct run *run = this_run();
	const struct visit *visit = &run->visit;

	if (visit->failure || !in_payload(run, from, length))
		return violation(run, VIOLATION_COPY_OUT);
	if (spinet_traits.emits && region == SPIN_RECEIVE)
		return violation(run, VIOLATION_EMITTER);
	if (!length || (region == SPIN_RECEIVE && visit->sink == SINK_DISCARD))
		return SPIN_SUCCESS;
	if (region == SPIN_RECEIVE && (visit->sink == SINK_ONWARD || is_streaming(visit))) {
		if (offset != run->payload_offset + from)
			return violation(run, VIOLATION_DISPLACED);
		if (visit->sink == SINK_ONWARD)
			return SPIN_SUCCESS;
		reach_receive(run);
	} else if (!reach_range(run, region, RIGHT_WRITE, offset, length)) {
		return violation(run, VIOLATION_COPY_OUT);
	}
	payload_to_frame(frame, run, from, length);
	return copied(run, span_copy(frame, INTO_HEAP, run->reach.heap, &run->reach.span, offset,
				     run->payload_at + from, length));
}

API int spin_call_copy_in(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t to,
			  uint32_t length)
{
	struct run *run = this_run();

	if (!may_change_payload(run) || !in_payload(run, to, length) ||
	    !reach_range(run, region, RIGHT_READ, offset, length))
		return violation(run, VIOLATION_COPY_IN);

	const bool done = span_copy(frame, OUT_OF_HEAP, run->reach.heap, &run->reach.span, offset,
				    run->payload_at + to, length);

	payload_from_frame(frame, run, to, length);
	return copied(run, done);
}

/* Copies the handler's object from byte `done` up to a chunk's end. Returns the new `done`. */
INLINE uint32_t object_copy(enum direction direction, uint64_t address, uint32_t done,
			    uint32_t size)
{
	return done + area_copy(direction, this_run()->reach.heap, address + done,
				this_workspace()->arguments.object_bytes, SPIN_MAX_OBJECT, done,
				size - done);
}

GLOBAL uint32_t object_read(uint64_t address, uint32_t done, uint32_t size)
{
	return object_copy(OUT_OF_HEAP, address, done, size);
}

GLOBAL uint32_t object_write(uint64_t address, uint32_t done, uint32_t size)
{
	return object_copy(INTO_HEAP, address, done, size);
}

INLINE int move_object(enum direction direction, uint32_t region, uint64_t offset, uint32_t size)
{
	struct run *run = this_run();
	uint32_t done = 0;

	if (size > SPIN_MAX_OBJECT ||
	    !reach_range(run, region, direction == INTO_HEAP ? RIGHT_WRITE : RIGHT_READ, offset,
			 size))
		return violation(run, VIOLATION_OBJECT);
	for (uint32_t chunks = 0; chunks < 2 && done < size; chunks++)
		done = direction == INTO_HEAP ?
			       object_write(run->reach.span.address + offset, done, size) :
			       object_read(run->reach.span.address + offset, done, size);
	return copied(run, done == size);
}

API int spin_call_read(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset,
		       uint32_t size)
{
	const int result = move_object(OUT_OF_HEAP, region, offset, size);

	if (result != SPIN_SUCCESS)
		CLEAR(this_workspace()->arguments.object_bytes);
	return result;
}

API int spin_call_write(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset,
			uint32_t size)
{
	return move_object(INTO_HEAP, region, offset, size);
}

API int spin_call_fetch(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset,
			uint32_t to, uint32_t length)
{
	struct run *run = this_run();

	if (!range_fits(to, length, SPIN_WORK_SIZE) ||
	    !reach_range(run, region, RIGHT_READ, offset, length))
		return violation(run, VIOLATION_WORK);
	return copied(
		run, work_from_heap(run->reach.heap, run->reach.span.address + offset, to, length));
}

API int spin_call_place(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset,
			uint32_t from, uint32_t length)
{
	struct run *run = this_run();

	if (!range_fits(from, length, SPIN_WORK_SIZE) ||
	    !reach_range(run, region, RIGHT_WRITE, offset, length))
		return violation(run, VIOLATION_WORK);
	return copied(
		run, work_to_heap(run->reach.heap, run->reach.span.address + offset, from, length));
}

API uint64_t spin_call_atomic(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset)
{
	struct run *run = this_run();
	int status = SPINET_VIOLATION;

	COPY(run->atomic, this_workspace()->arguments.atomic);
	if (atomic_is_sound(&run->atomic) &&
	    reach_range(run, region, RIGHT_READ | RIGHT_WRITE, offset, run->atomic.bytes))
		status = word_apply(run->reach.heap, run->reach.span.address + offset);
	if (status == SPINET_ABORTED)
		copied(run, false);
	else if (status)
		violation(run, VIOLATION_ATOMIC);
	return status ? 0 : run->atomic.value;
}

#endif
