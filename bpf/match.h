/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Matching. An arriving message searches the posted receives, and a new receive the pending
 * messages; each joins its own list if it finds nothing. One lock covers both, so neither is
 * missed.
 */
#ifndef SPINET_BPF_MATCH_H
#define SPINET_BPF_MATCH_H

#include "tables.h"

/* No branch for each condition: these loops are verified turn by turn. */
INLINE bool receive_matches(const struct receive *receive, uint64_t tag, uint32_t connection)
{
	uint64_t differences = ((receive->plan.tag ^ tag) & ~receive->plan.ignore) |
			       (uint64_t)receive->from * (receive->from ^ connection);

	OPAQUE(differences);
	return differences == 0;
}

/* Under the endpoint's lock. */
INLINE void receive_unpost(struct heap *heap, uint32_t index)
{
	list_remove(&heap->posted, posted_nodes, index);
	heap->posted_count--;
	receive_at(index)->posted = false;
}

/* Under the endpoint's lock. */
INLINE void message_unlist(struct endpoint *endpoint, uint32_t index)
{
	list_remove(&endpoint->pending, pending_nodes, index);
	endpoint->pending_count--;
	WRITE_ONCE(message_at(index)->listed, 0);
}

INLINE uint32_t find_posted(const struct heap *heap, const struct message *message)
{
	uint32_t index = heap->posted.head;

#pragma nounroll
	for (uint32_t turn = 0; turn < MAX_POSTED && index; turn++) {
		if (receive_matches(receive_at(index), message->match_tag, message->connection))
			return index;
		index = list_next(posted_nodes, index);
	}
	return 0;
}

INLINE uint32_t find_pending(const struct endpoint *endpoint, const struct receive *receive)
{
	uint32_t index = endpoint->pending.head;

#pragma nounroll
	for (uint32_t turn = 0; turn < MAX_PENDING + PENDING_MARGIN && index; turn++) {
		const struct message *message = message_at(index);

		if (receive_matches(receive, message->match_tag, message->connection))
			return index;
		index = list_next(pending_nodes, index);
	}
	return 0;
}

enum {
	MATCH_LISTED = -1
};

enum match_mode {
	MATCH_LOOK, /* and take nothing */
	MATCH_TAKE,
	MATCH_TAKE_OR_WAIT,
};

/* Gives a message's receive; else 0, or MATCH_LISTED if it is to wait and now does. */
GLOBAL int match_message(uint32_t index, uint32_t mode)
{
	struct message *message = message_at(index);
	struct endpoint *endpoint = endpoint_at(message->endpoint);
	struct lock *lock = lock_endpoint(message->endpoint);
	struct heap *heap = heap_at(READ_ONCE(endpoint->heap));
	int found = (int)find_posted(heap, message);

	OPAQUE(found);
	if (found && mode != MATCH_LOOK) {
		receive_unpost(heap, (uint32_t)found);
		receive_at((uint32_t)found)->message = (uint16_t)index;
	} else if (mode == MATCH_TAKE_OR_WAIT &&
		   endpoint->pending_count < MAX_PENDING + PENDING_MARGIN) {
		list_append(&endpoint->pending, pending_nodes, index);
		endpoint->pending_count++;
		WRITE_ONCE(message->listed, (uint16_t)(message->endpoint + 1));
		found = MATCH_LISTED;
	}
	lock_release(lock);
	return found;
}

/* Gives a new receive's message; else MATCH_LISTED, or 0 if the list is full. */
GLOBAL int match_receive(uint32_t index, uint32_t heap_index)
{
	struct receive *receive = receive_at(index);
	struct heap *heap = heap_at(heap_index);
	struct endpoint *endpoint = endpoint_at(heap->endpoint);
	struct lock *lock = lock_endpoint(heap->endpoint);
	int found = (int)find_pending(endpoint, receive);

	OPAQUE(found);
	if (!READ_ONCE(heap->open)) {
		found = 0;
	} else if (found) {
		message_unlist(endpoint, (uint32_t)found);
		receive->message = (uint16_t)found;
	} else if (heap->posted_count < MAX_POSTED) {
		list_append(&heap->posted, posted_nodes, index);
		heap->posted_count++;
		receive->posted = true;
		found = MATCH_LISTED;
	}
	receive->heap = (uint16_t)heap_index;
	lock_release(lock);
	return found;
}

#endif
