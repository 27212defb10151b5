/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A receive's function, its events and its end. */
#ifndef SPINET_BPF_RECEIVE_H
#define SPINET_BPF_RECEIVE_H

#include "library.h"
#include "match.h"
#include "pool.h"

/* A swap may be giving the attachment to a flow, whose function would never hand a message back. */
INLINE uint32_t slot_for_messages(uint32_t slot)
{
	return slot_at(slot)->traits.on_flow ? 0 : slot;
}

/* The slot of a function that a receive names: the library's, or an attachment for receives. */
GLOBAL uint32_t named_slot(uint64_t name, uint32_t endpoint)
{
	uint32_t listed = library_slot(name, endpoint);

	OPAQUE(listed);

#pragma nounroll
	for (uint32_t i = 1; i < NODE_ATTACHMENTS && !listed; i++) {
		if (READ_ONCE(spinet_node.attachment_names[i]) == name)
			return slot_for_messages(READ_ONCE(spinet_node.attachments[i]));
	}
	return listed;
}

/* Prepares run->event for the application that posted a receive. */
INLINE void describe_receive(struct run *run, uint8_t kind, const struct receive *receive,
			     const struct message *message)
{
	run->event = (struct event){
		.kind = kind,
		.operation = receive->operation,
		.connection = message->connection,
		.tag = message->envelope.tag,
		.length = message->emitter ? SPIN_UNKNOWN_LENGTH : shown_length(&message->envelope),
		.offset = message->offset,
	};
}

INLINE void describe_received(struct run *run, const struct message *message, uint8_t status)
{
	const struct receive *receive = receive_at(message->receive);

	describe_receive(run, receive->plan.persistent ? EVENT_ARRIVED : EVENT_RECEIVED, receive,
			 message);
	run->event.status =
		status == SPINET_ABORTED && receive->cancelled ? SPINET_CANCELLED : status;
	run->event.value = dropped_bytes(message);
	if (message->emitter && !status)
		run->event.length = message->emitted;
}

/* The last event of a receive that does not end with a message. */
INLINE void describe_closed(struct run *run, const struct receive *receive)
{
	run->event = (struct event){
		.kind = EVENT_RECEIVED,
		.status = receive->status,
		.operation = receive->operation,
		.length = receive->plan.append ? receive->consumed : 0,
	};
}

/* Before the message lets go of the receive, so that its event comes before the receive's last. */
INLINE void tell_arrival(const struct run *run, const struct receive *receive)
{
	if (receive->counter && !run->event.status)
		counter_add(receive->heap, receive->counter, 1);
	if (receive->plan.quiet && !run->event.status)
		atomic_add(heap_at(receive->heap)->arrivals, -1U);
	else
		event_post(receive->heap);
}

/* One of a receive's users is done with it, with run->event to say. The last one frees it. */
GLOBAL int receive_end(uint32_t index)
{
	struct run *run = this_run();
	struct receive *receive = receive_at(index);
	const uint32_t heap = receive->heap;
	const uint32_t counter =
		run->event.status || receive->plan.persistent ? 0 : receive->counter;

	if (run->event.kind == EVENT_ARRIVED)
		tell_arrival(run, receive);

	struct lock *lock = lock_matching(heap_at(heap)->endpoint);

	if (--receive->users || receive->state != RECEIVE_CLOSED) {
		lock_release(lock);
		return 0;
	}
	if (receive->plan.persistent)
		describe_closed(run, receive);
	if (receive->operation)
		atomic_add(heap_at(heap)->receives, -1);
	receive->heap = 0;
	lock_release(lock);
	pool_put(POOL_RECEIVES, index);
	if (counter)
		counter_add(heap, counter, 1);
	return run->event.operation ? event_post(heap) : 0;
}

#endif
