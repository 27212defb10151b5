/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Remote memory at its target: puts, gets and atomics, and the reply to a get. Each is checked and
 * begun as its message opens, so it happens once, and atomics happen in the order sent. Everything
 * here returns a status, or NOT_NOW if it has done nothing for want of room.
 */
#ifndef SPINET_BPF_REMOTE_H
#define SPINET_BPF_REMOTE_H

#include "intent.h"
#include "segment.h"
#include "word.h"

/* Sets run->reach to begin at the bytes that the envelope names. */
INLINE int check_access(struct run *run, uint32_t rights, uint64_t length)
{
	const struct wire_envelope *envelope = &run->in.envelope;
	const int status = region_status(envelope->region, rights);

	if (status)
		return status;
	run->reach.span.address += envelope->tag;
	return range_fits(envelope->tag, length, MIN(run->reach.size, WIRE_MAX_LENGTH)) ?
		       SPINET_OK :
		       SPINET_OUT_OF_BOUNDS;
}

/* A request's operands are its header data, and it has no payload. */
INLINE bool load_operands(struct xdp_md *frame, const struct run *run, void *to,
			  const uint32_t size)
{
	return !run->in.envelope.length && run->in.envelope.data_length == size &&
	       frame_load(frame, run->payload_at - size, to, size);
}

/* Bytes that need no matching go to a receive that is made for them, and that has no events. */
INLINE void receive_into_reach(struct run *run, uint32_t index, uint64_t size)
{
	struct receive *receive = receive_at(index);

	CLEAR(*receive);
	receive->plan.buffer = run->reach.span;
	receive->plan.size = receive->plan.longest = size;
	receive->counter = (uint8_t)run->reach.counter;
	receive->users = 1;
	receive->heap = (uint16_t)run->reach.heap;
	run->visit.receive = (uint16_t)index;
}

INLINE int accept_put(struct run *run)
{
	const int status = check_access(run, RIGHT_REMOTE_WRITE, run->in.envelope.length);
	const uint32_t receive = status ? 0 : pool_take(POOL_RECEIVES, 0, 0);

	if (!receive)
		return status ? status : NOT_NOW;
	receive_into_reach(run, receive, run->in.envelope.length);
	return SPINET_OK;
}

/* An output vector is filled as a put is. */
GLOBAL int accept_into_scratchpad(void)
{
	struct run *run = this_run();
	const struct wire_vector *output = &message_at(run->visit.message)->call.vectors[VECTOR_C];
	const uint32_t index = pool_take(POOL_RECEIVES, 0, 0);

	if (!index)
		return NOT_NOW;
	run->reach = (struct reach){ .span = { OWN_HEAP_ADDRESS + output->offset, NO_RING },
				     .heap = READ_ONCE(spinet_node.own_heaps[OWN_SCRATCHPAD]) };
	receive_into_reach(run, index, output->length);
	return SPINET_OK;
}

INLINE int accept_atomic(struct xdp_md *frame, struct run *run, struct message *message)
{
	if (!load_operands(frame, run, &run->atomic, sizeof(run->atomic)) ||
	    !atomic_is_sound(&run->atomic))
		return SPINET_INVALID;

	int status = check_access(run, RIGHT_REMOTE_READ | RIGHT_REMOTE_WRITE, run->atomic.bytes);

	if (!status)
		status = word_apply(run->reach.heap, run->reach.span.address);
	if (status)
		return status;
	message->answer = run->atomic.value;
	message->has_answer = true;
	return run->reach.counter ? counter_add(run->reach.heap, run->reach.counter, 1) : SPINET_OK;
}

INLINE int answer_get(const struct run *run, struct message *message, uint32_t length)
{
	if (length &&
	    !word_read(run->reach.heap, run->reach.span.address, length, &message->answer))
		return SPINET_ABORTED;
	message->has_answer = true;
	return SPINET_OK;
}

/* With no room it is turned away, and never left to wait: get.h says why. */
INLINE int reply_to_get(struct run *run, uint64_t length)
{
	if (!visit_reserve(1, 0, 0, 0))
		return SPINET_NO_RESOURCES;
	plan_from_reach(run, length, WIRE_REPLY, run->in.send, run->in.sequence);
	run->plan.parent = run->visit.message;
	return launch_plan(run->in.connection, 0, 1);
}

INLINE int accept_get(struct xdp_md *frame, struct run *run, struct message *message)
{
	uint64_t length = 0;

	if (!load_operands(frame, run, &length, sizeof(length)))
		return SPINET_INVALID;

	const int status = check_access(run, RIGHT_REMOTE_READ, length);

	if (status)
		return status;
	return length <= WIRE_SHORT_GET ? answer_get(run, message, (uint32_t)length) :
					  reply_to_get(run, length);
}

/* Under the connection's lock. A peer may write a get's buffer once, and only until it ends. */
INLINE bool awaits_reply(const struct send *get, const struct wire_header *in)
{
	return get->connection == in->connection && get->state != SEND_WAITING &&
	       get->sequence == in->envelope.tag && get->plan.envelope.operation == WIRE_GET &&
	       get->plan.size == in->envelope.length && !get->reply && !get->status;
}

/* The reply shows that the get has arrived, and will end it: see end_completion(). */
GLOBAL int accept_reply(void)
{
	struct run *run = this_run();
	const uint32_t index = run->in.envelope.region % NODE_SENDS;
	const uint32_t receive = pool_take(POOL_RECEIVES, 0, 0);
	struct send *get = send_at(index);

	if (!receive)
		return NOT_NOW;

	struct lock *lock = lock_connection(run->in.connection);

	if (!awaits_reply(get, &run->in)) {
		lock_release(lock);
		pool_put(POOL_RECEIVES, receive);
		return SPINET_ABORTED;
	}
	get->reply = run->visit.message;
	get->held = WIRE_PENDING;
	send_rewind(get);
	send_schedule(connection_at(run->in.connection), get, index);
	lock_release(lock);
	message_at(run->visit.message)->get = (uint16_t)index;
	run->reach = (struct reach){ .span = get->plan.source, .heap = get->plan.heap };
	receive_into_reach(run, receive, run->in.envelope.length);
	return SPINET_OK;
}

GLOBAL int accept_access(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct message *message = message_at(run->visit.message);

	switch (message->envelope.operation) {
	case WIRE_PUT:
		return accept_put(run);
	case WIRE_GET:
		return accept_get(frame, run, message);
	case WIRE_ATOMIC:
		return accept_atomic(frame, run, message);
	default:
		return accept_reply();
	}
}

#endif
