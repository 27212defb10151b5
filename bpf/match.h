/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Matching. An arriving message searches the posted receives, and a new receive the pending
 * messages; each joins its own kind if it finds nothing. One lock covers both, so neither is
 * missed.
 */
#ifndef SPINET_BPF_MATCH_H
#define SPINET_BPF_MATCH_H

#include "event.h"
#include "length.h"
#include "posted.h"

/* Pending messages that a persistent receive takes while more may come. */
#define LONGEST_SEEK 256U

/* What its handlers dropped, and what its receive cut off. */
INLINE uint64_t dropped_bytes(const struct message *message)
{
	return message->dropped +
	       (is_open_ended(&message->envelope) ? 0 : message->envelope.length - message->placed);
}

/*
 * It has failed, or will at the next tick, and must not use up a receive meanwhile: that may be of
 * the endpoint's next owner. Not 0 if so; it has no branch, for the same reason as mismatch().
 */
INLINE uint64_t is_doomed(const struct message *message)
{
	return READ_ONCE(message->status) |
	       (READ_ONCE(connection_at(message->connection)->state) ^ CONNECTION_OPEN);
}

/* ---- Under the lock of the endpoint's matching ---- */

INLINE void message_unlist(struct endpoint *endpoint, uint32_t index)
{
	list_remove(&endpoint->pending, pending_nodes, index);
	endpoint->pending_count--;
	WRITE_ONCE(message_at(index)->listed, 0);
}

INLINE uint32_t find_pending(const struct endpoint *endpoint, const struct receive_command *plan,
			     uint32_t from)
{
	uint32_t index = endpoint->pending.head;

#pragma nounroll
	for (uint32_t turn = 0; turn < MAX_PENDING + PENDING_MARGIN && index; turn++) {
		const struct message *message = message_at(index);
		uint64_t objections = mismatch(plan, from, message) | is_doomed(message);

		OPAQUE(objections);
		if (!objections)
			return index;
		index = list_next(pending_nodes, index);
	}
	return 0;
}

/* Gives the message the next bytes of the buffer. Says whether the longest would still fit. */
INLINE bool append_message(struct receive *receive, struct message *message)
{
	const uint64_t longest = receive->plan.longest;
	const uint64_t offset = (receive->consumed + APPEND_UNIT - 1) / APPEND_UNIT;

	message->offset = (uint32_t)offset;
	receive->consumed = offset * APPEND_UNIT + MIN(message->most, longest);
	return range_fits((receive->consumed + APPEND_UNIT - 1) & -(uint64_t)APPEND_UNIT, longest,
			  receive->plan.size);
}

INLINE void receive_take(struct heap *heap, uint32_t index, uint32_t message)
{
	struct receive *receive = receive_at(index);

	receive->users++;
	if (receive->plan.persistent) {
		atomic_add(heap->arrivals, 1);
		if (!receive->plan.append || append_message(receive, message_at(message)))
			return;
	} else {
		receive->message = (uint16_t)message;
	}
	receive_close(heap, index);
}

/* ---- Not under a lock ---- */

enum {
	MATCH_LISTED = -1,
	MATCH_FULL = -2,
};

/* New messages must then wait, or they could keep it seeking, and commands unread, for ever. */
INLINE bool seeker_is_behind(uint32_t heap)
{
	return READ_ONCE(heap_at(heap)->sought) > LONGEST_SEEK;
}

enum match_mode {
	MATCH_LOOK, /* and take nothing */
	MATCH_TAKE,
	MATCH_TAKE_OR_WAIT,
};

/* Gives a message's receive; else 0, or MATCH_LISTED if it is to wait and now does. */
INLINE int match_in_place(uint32_t index, uint32_t mode)
{
	struct run *run = this_run();
	struct message *message = message_at(index);
	struct endpoint *endpoint = endpoint_at(message->endpoint);
	struct lock *lock = lock_matching(message->endpoint);
	const uint32_t heap_index = READ_ONCE(endpoint->heap);
	struct heap *heap = heap_at(heap_index);
	int found = (int)find_posted(run, heap_index, message);
	uint32_t is_news = false;

	if (is_doomed(message))
		found = 0;
	OPAQUE(found);
	if (found && mode != MATCH_LOOK) {
		receive_take(heap, (uint32_t)found, index);
	} else if (mode == MATCH_TAKE_OR_WAIT &&
		   endpoint->pending_count < MAX_PENDING + PENDING_MARGIN) {
		list_append(&endpoint->pending, pending_nodes, index);
		endpoint->pending_count++;
		WRITE_ONCE(message->listed, (uint16_t)(message->endpoint + 1));
		found = MATCH_LISTED;
		is_news = heap->is_probed;
		heap->is_probed = false;
	}
	lock_release(lock);
	if (is_news)
		counter_add(heap_index, COUNTER_NEWS, 1);
	return found;
}

/* For all but spin_match(), which has no stack left for a call. */
GLOBAL int match_message(uint32_t index, uint32_t mode)
{
	return match_in_place(index, mode);
}

/*
 * Gives the next pending message that the heap's seeker takes. Else it is posted (MATCH_LISTED), or
 * cannot be (MATCH_FULL), or has been closed (0). A new receive is the heap's from this call on.
 */
GLOBAL int match_receive(uint32_t heap_index, uint32_t is_new)
{
	struct heap *heap = heap_at(heap_index);
	const uint32_t index = heap->seeker;
	struct receive *receive = receive_at(index);
	struct endpoint *endpoint = endpoint_at(heap->endpoint);
	struct lock *lock = lock_matching(heap->endpoint);

	if (is_new)
		receive->heap = (uint16_t)heap_index;
	if (READ_ONCE(receive->heap) != heap_index || receive->state != RECEIVE_SEEKING) {
		heap->sought = 0;
		lock_release(lock);
		return 0;
	}

	int found = (int)find_pending(endpoint, &receive->plan, receive->from);

	OPAQUE(found);
	if (!READ_ONCE(heap->open)) {
		found = MATCH_FULL;
	} else if (found) {
		message_unlist(endpoint, (uint32_t)found);
		receive_take(heap, index, (uint32_t)found);
	} else {
		found = receive_post(heap, index) ? MATCH_LISTED : MATCH_FULL;
	}
	heap->sought = receive->state == RECEIVE_SEEKING && found > 0 ? heap->sought + 1 : 0;
	lock_release(lock);
	return found;
}

/* Answers the probe in run->command. `status` says whether the peer that it names can send more. */
GLOBAL int match_probe(uint32_t heap_index, uint32_t status)
{
	const struct command *command = &this_run()->command;
	struct queues *queues = queues_of(heap_index);
	struct heap *heap = heap_at(heap_index);

	if (!queues)
		return 0;

	struct lock *lock = lock_matching(heap->endpoint);
	uint32_t found =
		find_pending(endpoint_at(heap->endpoint), &command->receive, command->connection);

	OPAQUE(found);

	const struct message *message = message_at(found);

	queues->probed.kind = found ? EVENT_PROBED : 0;
	queues->probed.status = (uint8_t)status;
	queues->probed.connection = message->connection;
	queues->probed.tag = message->envelope.tag;
	queues->probed.length = shown_length(&message->envelope);
	queues->probed.value = endpoint_at(heap->endpoint)->pending_count;
	heap->is_probed = !found;
	heap->probed_from = status ? 0 : command->connection;
	lock_release(lock);
	return counter_add(heap_index, COUNTER_PROBES, 1);
}

#endif
