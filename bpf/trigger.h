/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Commands that wait for a counter. They are in the application's own memory, so a list may be
 * nonsense, but every walk is bounded and every command is checked as it is obeyed.
 */
#ifndef SPINET_BPF_TRIGGER_H
#define SPINET_BPF_TRIGGER_H

#include "event.h"
#include "window.h"

_Static_assert(ALL_COUNTERS == QUEUE_SENDS, "a link, masked, must index `deferred`");

INLINE uint16_t *link_at(struct triggers *triggers, uint32_t link)
{
	return ELEMENT(triggers->links, link);
}

INLINE struct command *deferred_at(struct triggers *triggers, uint32_t link)
{
	return ELEMENT(triggers->deferred, link);
}

INLINE uint16_t link_of(uint32_t operation)
{
	return ALL_COUNTERS + operation % QUEUE_SENDS;
}

/* After a change to a list. The counter may have passed the new threshold unnoticed. */
INLINE void watch_counter(struct queues *queues, uint32_t counter)
{
	struct triggers *triggers = &queues->triggers;
	const uint32_t first = *link_at(triggers, counter);
	const uint64_t threshold = deferred_at(triggers, first)->threshold;
	uint64_t *least = ELEMENT(triggers->least, counter);

	atomic_swap(*least, first ? MAX(threshold, 1) : 0);
	if (first && READ_ONCE(*ELEMENT(queues->counters, counter)) >= threshold)
		mark_due(triggers, counter);
}

/* The link that a threshold goes after: those that are equal fire in the order posted. */
INLINE uint32_t place_for(struct triggers *triggers, uint32_t counter, uint64_t threshold)
{
	const uint32_t tail = *ELEMENT(triggers->tails, counter);
	uint32_t place = counter;

	if (*link_at(triggers, counter) && deferred_at(triggers, tail)->threshold <= threshold)
		return tail;
#pragma nounroll
	for (uint32_t turn = 0; turn < QUEUE_SENDS; turn++) {
		const uint32_t next = *link_at(triggers, place);

		if (!next || deferred_at(triggers, next)->threshold > threshold)
			break;
		place = next;
	}
	return place;
}

/* Puts run->command on its trigger's list. */
GLOBAL int trigger_defer(uint32_t heap)
{
	const struct command *command = &this_run()->command;
	const uint32_t counter = command->trigger % ALL_COUNTERS;
	const uint16_t link = link_of(command->operation);
	struct queues *queues = queues_of(heap);

	if (!queues)
		return 0;

	struct triggers *triggers = &queues->triggers;
	uint32_t place = place_for(triggers, counter, command->threshold);

	OPAQUE(place);
	COPY(*deferred_at(triggers, link), *command);
	*link_at(triggers, link) = *link_at(triggers, place);
	*link_at(triggers, place) = link;
	if (!*link_at(triggers, link))
		*ELEMENT(triggers->tails, counter) = link;
	watch_counter(queues, counter);
	return 0;
}

/* Takes an operation's command off its list. */
GLOBAL int trigger_remove(uint32_t heap, uint32_t counter, uint32_t operation)
{
	const uint16_t link = link_of(operation);
	struct queues *queues = queues_of(heap);
	uint32_t place = counter % ALL_COUNTERS;

	if (!queues)
		return 0;

	struct triggers *triggers = &queues->triggers;

#pragma nounroll
	for (uint32_t turn = 0; turn < QUEUE_SENDS && *link_at(triggers, place) != link; turn++)
		place = *link_at(triggers, place);
	OPAQUE(place);
	*link_at(triggers, place) = *link_at(triggers, link);
	if (!*link_at(triggers, link))
		*ELEMENT(triggers->tails, counter) = (uint16_t)place;
	deferred_at(triggers, link)->operation = 0;
	watch_counter(queues, counter % ALL_COUNTERS);
	return 0;
}

/*
 * Looks at one counter that is marked. If its first command is ready, that is copied to
 * run->command and the counter is returned, else 0.
 */
GLOBAL uint32_t trigger_find_ready(uint32_t heap)
{
	struct run *run = this_run();
	struct queues *queues = queues_of(heap);
	uint32_t word = 0;

	if (!queues)
		return 0;

	struct triggers *triggers = &queues->triggers;

	atomic_swap(triggers->is_due, 0);
#pragma nounroll
	while (word < ALL_COUNTERS / 64 - 1 && !READ_ONCE(triggers->due[word]))
		word++;

	uint64_t *due = ELEMENT(triggers->due, word);
	const uint64_t marks = READ_ONCE(*due);

	if (!marks)
		return 0;
	atomic_and(*due, ~(marks & -marks));
	atomic_swap(triggers->is_due, 1); /* others may be marked */

	const uint32_t counter = word * 64 + count_low_ones(~marks);
	const uint32_t first = *link_at(triggers, counter);

	COPY(run->command, *deferred_at(triggers, first));
	return first && READ_ONCE(*ELEMENT(queues->counters, counter)) >= run->command.threshold ?
		       counter :
		       0;
}

#endif
