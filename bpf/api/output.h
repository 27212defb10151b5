/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of a function that computes: its parameters, its output and its refusal. */
#ifndef SPINET_BPF_API_OUTPUT_H
#define SPINET_BPF_API_OUTPUT_H

#include "../pool.h"
#include "memory.h"

INLINE bool source_has(const struct run *run, uint32_t source, uint32_t from, uint32_t length)
{
	if (source == SPIN_FROM_PAYLOAD)
		return in_payload(run, from, length);
	if (source == SPIN_FROM_OBJECT)
		return !from && length <= SPIN_MAX_OBJECT;
	return source == SPIN_FROM_WORK && range_fits(from, length, SPIN_WORK_SIZE);
}

/* Copies bytes of the work area or the object to run->reach, as far as a ring or a chunk ends. */
INLINE uint32_t emit_piece(const struct reach *reach, uint32_t source, uint64_t offset, uint32_t at,
			   uint32_t length)
{
	const uint64_t within = offset & reach->span.mask;
	const uint64_t address = reach->span.address + within;
	const uint32_t size = (uint32_t)MIN(length - 1, reach->span.mask - within) + 1;

	return source == SPIN_FROM_WORK ? work_to_chunk(reach->heap, address, at, size) :
					  object_write(address - at, at, at + size) - at;
}

/*
 * Sets run->reach to where the output goes, and gives how many of its next `length` bytes to put
 * there. The message's `limit` has seen to it that a ring has room for them.
 */
GLOBAL uint32_t reach_output(uint32_t length)
{
	struct run *run = this_run();
	struct message *message = message_at(run->visit.message);
	const struct receive_command *plan = &receive_at(run->visit.receive)->plan;
	uint64_t longest = message->most;

	if (run->visit.status || message->sink == SINK_NONE)
		return 0;
	if (message->sink == SINK_ONWARD) {
		run->reach.span = store_span(message->stages[STAGE_ATTACHED].store, message->most);
		run->reach.heap = store_heap(message->most);
	} else {
		reach_receive(run);
		longest = plan->buffer.mask != NO_RING || plan->discard ?
				  plan->longest :
				  MIN(plan->longest, run->reach.size);
	}

	const uint64_t left = longest - MIN(longest, message->emitted);

	if (length > left && !plan->truncate)
		run->visit.failure = SPINET_TOO_LONG;
	else if (length > left)
		message->dropped += length - left;
	return message->sink == SINK_DISCARD ? 0 : (uint32_t)MIN(length, left);
}

API int spin_call_emit(struct xdp_md *frame, uint32_t source, uint32_t from, uint32_t length)
{
	struct run *run = this_run();
	const struct visit *visit = &run->visit;
	struct message *message = message_at(visit->message);

	if (!spinet_traits.emits || visit->failure || !source_has(run, source, from, length) ||
	    length > run->may_emit || visit->phase == PHASE_HEADER || !message->emitter ||
	    message->emitter != visit->stage)
		return violation(run, VIOLATION_EMIT);

	uint32_t kept = reach_output(length);
	uint64_t offset = message->emitted;

	if (visit->failure)
		return SPIN_VIOLATION;
	run->may_emit -= length;
	WRITE_ONCE(message->emitted, offset + length);
	if (source == SPIN_FROM_PAYLOAD) {
		payload_to_frame(frame, run, from, kept);
		return copied(run, span_copy(frame, INTO_HEAP, run->reach.heap, &run->reach.span,
					     offset, run->payload_at + from, kept));
	}
#pragma nounroll
	for (uint32_t piece = 0; piece < 4 && kept; piece++) {
		const uint32_t done = emit_piece(&run->reach, source, offset, from, kept);

		offset += done;
		from += done;
		kept -= done;
	}
	return copied(run, !kept);
}

API int spin_call_fail(struct xdp_md *frame SPIN_UNUSED, uint32_t status)
{
	struct visit *visit = &this_run()->visit;

	if (!visit->failure)
		visit->failure = (status >= SPINET_BAD_PARAMETER && status <= SPINET_BAD_DATA) ||
						 status == SPINET_REPEATED ?
					 (uint8_t)status :
					 SPINET_HANDLER_FAILED;
	return SPIN_FAIL;
}

/* They are put in the workspace as the message opens, and are gone with that frame. */
API int spin_call_has_parameters(struct xdp_md *frame SPIN_UNUSED)
{
	struct run *run = this_run();

	if (run->visit.phase != PHASE_HEADER)
		return violation(run, VIOLATION_PARAMETERS);
	return run->visit.stage == STAGE_ATTACHED &&
	       message_at(run->visit.message)->call.parameters_size;
}

#endif
