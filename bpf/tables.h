/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The way into the node's tables. Every index is masked, so a wrong one is wrong but never wild. */
#ifndef SPINET_BPF_TABLES_H
#define SPINET_BPF_TABLES_H

#include "platform.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* `index` modulo `count`, a power of two, in a form that the verifier can follow. */
INLINE uint64_t wrap(uint64_t index, uint64_t count)
{
	OPAQUE(index);
	index &= count - 1;
	OPAQUE(index);
	return index;
}

#define ELEMENT(array, index) (&(array)[wrap((index), sizeof(array) / sizeof((array)[0]))])

#define connection_at(index) ELEMENT(spinet_node.connections, index)
#define send_at(index)	     ELEMENT(spinet_node.sends, index)
#define message_at(index)    ELEMENT(spinet_node.messages, index)
#define receive_at(index)    ELEMENT(spinet_node.receives, index)
#define endpoint_at(index)   ELEMENT(spinet_node.endpoints, index)
#define heap_at(index)	     ELEMENT(spinet_node.heaps, index)
#define slot_at(index)	     ELEMENT(spinet_node.slots, index)

/* Takes a handle or an index. */
INLINE struct lock *lock_connection(uint32_t connection)
{
	return lock_acquire(LOCKS_OF_CONNECTIONS + connection % LOCK_STRIPES);
}

INLINE struct lock *lock_events(uint32_t heap)
{
	return lock_acquire(LOCKS_OF_EVENTS + heap % LOCK_STRIPES);
}

INLINE struct lock *lock_matching(uint32_t endpoint)
{
	return lock_acquire(LOCKS_OF_MATCHING + endpoint % MATCH_STRIPES);
}

/* All ones if a < b, for values under 2^63. The verifier would follow a branch both ways. */
INLINE uint64_t mask_if_less(uint64_t a, uint64_t b)
{
	int64_t mask = (int64_t)(a - b);

	OPAQUE(mask);
	mask >>= 63;
	OPAQUE(mask);
	return (uint64_t)mask;
}

/* For counters that wrap: whether `a` comes after `b`. */
INLINE bool is_after(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) > 0;
}

/* Copies and clears by words: the compiler does it bytewise, or calls a library that BPF lacks. */
typedef uint64_t __attribute__((may_alias)) word_t;

INLINE void copy_words(void *to, const void *from, const size_t bytes)
{
#pragma unroll
	for (size_t i = 0; i < bytes / 8; i++)
		((volatile word_t *)to)[i] = ((const word_t *)from)[i];
}

INLINE void clear_words(void *place, const size_t bytes)
{
#pragma unroll
	for (size_t i = 0; i < bytes / 8; i++)
		((volatile word_t *)place)[i] = 0;
}

#define WHOLE_WORDS(place)                                                             \
	({                                                                             \
		_Static_assert(sizeof(place) % 8 == 0, "not a whole number of words"); \
		sizeof(place);                                                         \
	})
#define COPY(to, from) copy_words(&(to), &(from), WHOLE_WORDS(to))
#define CLEAR(place)   clear_words(&(place), WHOLE_WORDS(place))

/* ---- Lists of descriptors, linked through one of the node's arrays of nodes ---- */

#define list_append(list, nodes, item) \
	list_append_in((list), spinet_node.nodes, sizeof(spinet_node.nodes) / 4, (item))
#define list_remove(list, nodes, item) \
	list_remove_in((list), spinet_node.nodes, sizeof(spinet_node.nodes) / 4, (item))
#define list_next(nodes, item) (ELEMENT(spinet_node.nodes, item)->next)

INLINE void list_append_in(struct list *list, struct list_node *nodes, uint64_t count,
			   uint32_t item)
{
	const uint16_t tail = list->tail;

	nodes[wrap(item, count)] = (struct list_node){ .previous = tail };
	if (tail)
		nodes[wrap(tail, count)].next = (uint16_t)item;
	else
		list->head = (uint16_t)item;
	list->tail = (uint16_t)item;
}

INLINE void list_remove_in(struct list *list, struct list_node *nodes, uint64_t count,
			   uint32_t item)
{
	const struct list_node node = nodes[wrap(item, count)];

	if (node.previous)
		nodes[wrap(node.previous, count)].next = node.next;
	else
		list->head = node.next;
	if (node.next)
		nodes[wrap(node.next, count)].previous = node.previous;
	else
		list->tail = node.previous;
}

/* ---- The node service ---- */

/* Something has begun that may need a timer. */
INLINE void keep_ticking(void)
{
	if (READ_ONCE(spinet_node.ticker) != TICKER_BUSY &&
	    atomic_swap(spinet_node.ticker, TICKER_BUSY) == TICKER_ASLEEP)
		sound_alarm(0);
}

/* Has the next tick read on in the heaps' commands. */
INLINE void leave_backlog(void)
{
	WRITE_ONCE(spinet_node.backlog, true);
	WRITE_ONCE(spinet_node.trouble, true);
	keep_ticking();
}

/* A connection needs a handshake, or has been found dead. */
INLINE void tell_service(void)
{
	if (!atomic_swap(spinet_node.news, 1))
		sound_alarm(0);
}

#endif
