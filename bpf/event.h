/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Telling an application: events, counters, and waking it. */
#ifndef SPINET_BPF_EVENT_H
#define SPINET_BPF_EVENT_H

#include "heap.h"

/* The caller has just changed the queues by an ordered atomic, so a sleeper cannot be missed. */
INLINE void wake_application(struct queues *queues, uint32_t heap)
{
	if (READ_ONCE(queues->armed) && atomic_swap(queues->armed, 0))
		sound_alarm(heap);
}

/* Posts run->event. queues.h says why there is always room. */
GLOBAL int event_post(uint32_t heap_index)
{
	const struct run *run = this_run();
	struct heap *heap = heap_at(heap_index);
	struct queues *queues = queues_of(heap_index);

	if (!heap_index || !queues)
		return 0;

	struct lock *lock = lock_endpoint(heap->endpoint);
	struct event *event = ELEMENT(queues->events, heap->event_tail++);

	COPY(*event, run->event);
	atomic_swap(queues->event_tail, heap->event_tail);
	lock_release(lock);
	wake_application(queues, heap_index);
	return 0;
}

GLOBAL int counter_add(uint32_t heap, uint32_t counter, uint64_t amount)
{
	struct queues *queues = queues_of(heap);

	if (!heap || !queues)
		return 0;

	uint64_t *value = ELEMENT(queues->counters, counter);

	atomic_add(*value, amount);
	wake_application(queues, heap);
	return 0;
}

/* Reserves room for the events of handlers, all or none. */
INLINE bool events_reserve(uint32_t heap_index, uint32_t count)
{
	struct heap *heap = heap_at(heap_index);
	const struct queues *queues = queues_of(heap_index);
	const uint32_t total = atomic_add(heap->handler_events, count) + count;

	if (!queues || total - READ_ONCE(queues->handler_events_read) <= QUEUE_HANDLER_EVENTS)
		return true;
	atomic_add(heap->handler_events, -count);
	return false;
}

INLINE void events_unreserve(uint32_t heap_index, uint32_t count)
{
	struct heap *heap = heap_at(heap_index);

	atomic_add(heap->handler_events, -count);
}

/* Whether a stream has moved far enough, from `before` to `after` bytes, for a PROGRESS event. */
INLINE bool is_progress(const struct span *ring, uint64_t before, uint64_t after)
{
	return ring->mask != NO_RING && (before ^ after) > ring->mask / PROGRESS_STEPS;
}

#endif
