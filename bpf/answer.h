/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Answering a datagram. The answer leaves in the datagram's own frame if that can hold it. If not,
 * it is kept in a buffer of the node's until a blank comes for it.
 */
#ifndef SPINET_BPF_ANSWER_H
#define SPINET_BPF_ANSWER_H

#include "intent.h"
#include "transmit.h"

/* It begins the buffer, and the answer's bytes follow. */
struct kept_answer {
	struct path path;
	uint32_t link;
	uint32_t length;
};

INLINE int refuse_answer(struct run *run)
{
	run->counters.drops.no_room++;
	return XDP_DROP;
}

INLINE uint32_t answer_length(const struct run *run, const struct spin_intent *intent)
{
	if (intent->kind == SPIN_INTENT_SEND)
		return intent->object_size;
	return intent->kind == SPIN_INTENT_SEND_WORK ? intent->work.length : run->payload_length;
}

INLINE bool write_answer(struct xdp_md *frame, uint32_t at, const struct noted_intent *noted,
			 uint32_t length)
{
	if (noted->intent.kind == SPIN_INTENT_SEND)
		return frame_store(frame, at, noted->object,
				   (uint32_t)wrap(length - 1, SPIN_MAX_OBJECT) + 1);
	return frame_store(frame, at,
			   this_workspace()->work + wrap(noted->intent.work.from, SPIN_WORK_SIZE),
			   proven_length(length));
}

/* Gives XDP_ABORTED once the answer has a ticket, for the frame is then to be cloned. */
GLOBAL int keep_answer(uint32_t number, uint32_t length)
{
	struct run *run = this_run();
	const struct noted_intent *noted = ELEMENT(run->intents, number);
	struct kept_answer *kept =
		length <= BUFFER_SIZE - sizeof(*kept) ? (void *)plan_buffer(run) : NULL;

	if (!kept)
		return refuse_answer(run);
	COPY(kept->path, run->path);
	kept->link = run->visit.link;
	kept->length = length;
	if (noted->intent.kind == SPIN_INTENT_SEND)
		copy_words(kept + 1, noted->object, sizeof(noted->object));
	else
		work_to_chunk(0, run->plan.data + sizeof(*kept), noted->intent.work.from, length);
	if (ticket_add(TICKET_ANSWER, run->plan.buffer, 1))
		return XDP_ABORTED;
	pool_put(POOL_BUFFERS, run->plan.buffer);
	return refuse_answer(run);
}

/* Writes the headers, back along run->path. */
INLINE bool enclose_answer(struct xdp_md *frame, struct run *run, uint32_t link, uint32_t length)
{
	const uint64_t sum = frame_sum(frame, udp_offset(&run->path) + UDP_SIZE, length);

	if (!frame_enclose(frame, &run->path, length, ECN_NONE, sum))
		return false;
	run->counters.datagrams_answered++;
	capture_outgoing(frame, link);
	return true;
}

/* Turns the datagram into the answer that an intent asks for, and gives the verdict. */
GLOBAL int flow_answer(struct xdp_md *frame, uint32_t number)
{
	struct run *run = this_run();
	const struct noted_intent *noted = ELEMENT(run->intents, number);
	const uint32_t at = udp_offset(&run->path) + UDP_SIZE;
	const uint32_t options = run->payload_at - at;
	const uint32_t length = answer_length(run, &noted->intent);

	if (options && !frame_trim_front(frame, options))
		return refuse_answer(run);
	if (noted->intent.kind != SPIN_INTENT_FORWARD) {
		if (!frame_resize(frame, at + length) &&
		    !frame_extend_front(frame, at + length - frame_length(frame)))
			return keep_answer(number, length);
		if (length && !write_answer(frame, at, noted, length))
			return refuse_answer(run);
	}
	return enclose_answer(frame, run, run->visit.link, length) ? XDP_TX : refuse_answer(run);
}

/* Turns a blank into a kept answer, and gives the verdict. */
GLOBAL int send_kept_answer(struct xdp_md *frame, uint32_t buffer)
{
	struct run *run = this_run();
	const struct kept_answer *kept = (void *)heap_bytes(0, buffer_address(buffer), BUFFER_SIZE);

	if (!kept)
		return XDP_DROP;
	COPY(run->path, kept->path);

	const uint32_t at = udp_offset(&run->path) + UDP_SIZE;
	const uint32_t link = kept->link;
	const uint32_t length = kept->length;
	const bool fits = frame_resize(frame, at + length) &&
			  (!length || chunk_read(frame, 0, buffer_address(buffer) + sizeof(*kept),
						 at, length));

	pool_put(POOL_BUFFERS, buffer);
	return fits && enclose_answer(frame, run, link, length) ? frame_redirect(devices, link) :
								  refuse_answer(run);
}

#endif
