/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Between a segment's claim and its commit: its payload handlers, and where its bytes go. */
#ifndef SPINET_BPF_PAYLOAD_H
#define SPINET_BPF_PAYLOAD_H

#include "segment.h"

/* The stage whose deposits are real. If it has no payload handler, the runtime deposits. */
INLINE uint32_t placing_stage(const struct message *message)
{
	const struct stage *last = &message->stages[STAGE_RECEIVE];

	return handles_payload(last) || message->emitter == STAGE_RECEIVE ? STAGE_RECEIVE :
									    STAGE_ATTACHED;
}

INLINE bool stage_is_cut_off(const struct visit *visit)
{
	return visit->broken || (visit->status && visit->stage != STAGE_NAMED);
}

/* Gives the segment, as a stage has left it, to that stage's forwards. */
GLOBAL int feed_store(struct xdp_md *frame, uint32_t store)
{
	const struct run *run = this_run();
	const uint64_t most = message_at(run->visit.message)->most;
	const struct span span = store_span(store, most);

	if (run->visit.dropped && !frame_store(frame, run->payload_at, spinet_node.zeros,
					       proven_length(run->payload_length)))
		return false;
	return span_copy(frame, INTO_HEAP, store_heap(most), &span, run->payload_offset,
			 run->payload_at, run->payload_length);
}

GLOBAL int deposit_segment(struct xdp_md *frame)
{
	const struct run *run = this_run();
	const struct message *message = message_at(run->visit.message);
	const struct receive *receive = receive_at(message->receive);

	return span_copy(frame, INTO_HEAP, receive->heap, &receive->plan.buffer,
			 (uint64_t)message->offset * APPEND_UNIT + run->payload_offset,
			 run->payload_at, placed_part(run, message));
}

/* Takes a claimed segment as far as the next handler (true), or through to its commit (false). */
GLOBAL int payload_step(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	struct message *message = message_at(visit->message);

	if (!visit->called && !reserve_for_handlers(message, HANDLER_PAYLOAD))
		return unclaim();
	visit->receive = message->receive;
#pragma nounroll
	for (uint32_t turn = 0; turn < STAGES && visit->stage < STAGES; turn++, visit->stage++) {
		const struct stage *stage = stage_of(message, visit->stage);

		if (visit->called) {
			visit->called = false;
			visit->dropped |= visit->verdict == SPIN_DROP;
		} else if (handles_payload(stage) && !visit->dropped && !stage_is_cut_off(visit)) {
			visit->sink = SINK_ONWARD;
			if (visit->stage == placing_stage(message)) {
				visit->sink = message->sink;
				run->payload_length = placed_part(run, message);
			}
			if (run->payload_length)
				return call_stage(visit, stage);
		}
		if (stage->store && !stage_is_cut_off(visit) && !stage_emits(stage))
			feed_store(frame, stage->store);
	}
	if (message->sink == SINK_RECEIVE && !visit->status && !visit->dropped &&
	    !message->emitter && !handles_payload(stage_of(message, placing_stage(message))) &&
	    !deposit_segment(frame))
		visit->status = SPINET_ABORTED; /* the heap has gone with its application */
	release_reserved(visit);
	return commit();
}

#endif
