/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Telling an application: events, counters, and waking it. */
#ifndef SPINET_BPF_EVENT_H
#define SPINET_BPF_EVENT_H

#include "heap.h"
#include "ticket_ring.h"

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

	struct lock *lock = lock_events(heap_index);
	struct event *event = ELEMENT(queues->events, heap->event_tail++);

	COPY(*event, run->event);
	atomic_swap(queues->event_tail, heap->event_tail);
	lock_release(lock);
	wake_application(queues, heap_index);
	return 0;
}

/* Has a counter's deferred commands looked at. Says whether nobody is about to do that yet. */
INLINE bool mark_due(struct triggers *triggers, uint32_t counter)
{
	uint64_t *word = ELEMENT(triggers->due, counter / 64);

	atomic_or(*word, 1ULL << (counter % 64));
	return !atomic_swap(triggers->is_due, 1);
}

/* trigger.h looks at the counter after it has set `least`, so one of the two sees the other. */
GLOBAL int counter_add(uint32_t heap, uint32_t counter, uint64_t amount)
{
	struct queues *queues = queues_of(heap);

	if (!heap || !queues)
		return 0;

	uint64_t *place = ELEMENT(queues->counters, counter);
	const uint64_t value = atomic_add(*place, amount) + amount;
	const uint64_t least = READ_ONCE(*ELEMENT(queues->triggers.least, counter));

	if (least && value >= least && mark_due(&queues->triggers, counter) &&
	    !ticket_push(this_run(), TICKET_COMMANDS, heap, 1))
		leave_backlog();
	wake_application(queues, heap);
	return 0;
}

/* Posts an operation's last event. Its tally, if any, comes after: a flush promises the event. */
INLINE int event_post_last(uint32_t heap, uint32_t tally)
{
	const uint8_t status = this_run()->event.status;
	struct queues *queues = status && tally ? queues_of(heap) : NULL;

	if (queues)
		*ELEMENT(queues->failures, tally) = status;
	event_post(heap);
	return tally ? counter_add(heap, tally, 1) : 0;
}

/* Whether persistent receives have as many unread events as they may. */
INLINE bool arrivals_are_full(uint32_t heap)
{
	const uint32_t arrivals = READ_ONCE(heap_at(heap)->arrivals);
	const struct queues *queues = arrivals ? queues_of(heap) : NULL;

	return queues && !is_after(READ_ONCE(queues->arrivals_read) + QUEUE_ARRIVALS, arrivals);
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
