/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Running a handler in the socket engine's process, for a node in XDP. In place of the tail call,
 * the frame and all that its CPU knows about it go into a heap; claims and reservations stay held.
 * The process runs the function on that copy and rings the bell, whose frame becomes the old one
 * again.
 *
 * Detours are taken, run and ended in one order, so three counters and a ring are all it needs.
 */
#ifndef SPINET_BPF_DETOUR_H
#define SPINET_BPF_DETOUR_H

#include "heap.h"
#include "ticket.h"

#define RUN_KEPT  (sizeof(struct run) - offsetof(struct run, visit))
#define DATA_KEPT (offsetof(struct workspace, bytes) - offsetof(struct workspace, header_data))

struct detour {
	uint64_t length;
	uint8_t frame[SPIN_MAX_SEGMENT];
	uint8_t data[DATA_KEPT];      /* the workspace's header data and parameters */
	uint8_t work[SPIN_WORK_SIZE]; /* on the way back, for a send from there */
	struct run run;
};

_Static_assert(sizeof(struct detour) <= DETOUR_SIZE, "a detour has outgrown its place");

INLINE struct detour *detour_at(uint32_t number)
{
	const uint64_t address = OWN_HEAP_ADDRESS + (uint64_t)(number % NODE_DETOURS) * DETOUR_SIZE;
	uint8_t *chunk = heap_chunk(READ_ONCE(spinet_node.own_heaps[OWN_DETOURS]),
				    (uint32_t)(address >> CHUNK_SHIFT));

	return chunk ? (void *)(chunk + wrap(number, CHUNK_SIZE / DETOUR_SIZE) * DETOUR_SIZE) :
		       NULL;
}

INLINE void copy_in_a_loop(void *to, const void *from, const size_t bytes)
{
#pragma nounroll
	for (size_t i = 0; i < bytes / 8; i++)
		((volatile word_t *)to)[i] = ((const word_t *)from)[i];
}

/* Gives the next detour if it is in the state `expected`, and moves `count` past it; or -1. */
INLINE int claim_detour(uint32_t *count, uint32_t expected)
{
	struct detours *detours = &spinet_node.detours;
	struct lock *lock = lock_acquire(LOCK_OF_TICKETS);
	const uint32_t number = *count % NODE_DETOURS;
	uint32_t *state = ELEMENT(detours->states, number);
	const bool is_ready = atomic_compare_swap(*state, expected, DETOUR_BUSY) == expected;

	*count += is_ready;
	WRITE_ONCE(spinet_node.detours_are_short, detours->taken - detours->ended > MOST_DETOURS);
	lock_release(lock);
	return is_ready ? (int)number : -1;
}

/* Says whether the frame has gone to the process. */
GLOBAL int detour_begin(struct xdp_md *frame)
{
	const uint32_t length = MIN(frame_length(frame), SPIN_MAX_SEGMENT);
	const int number = claim_detour(&spinet_node.detours.taken, DETOUR_FREE);
	struct detour *detour = number < 0 ? NULL : detour_at((uint32_t)number);

	if (!detour)
		return false;
	detour->length = length;
	(void)frame_load(frame, 0, detour->frame, proven_length(length));
	copy_in_a_loop(&detour->run.visit, &this_run()->visit, RUN_KEPT);
	copy_in_a_loop(detour->data, this_workspace()->header_data, DATA_KEPT);
	atomic_swap(*ELEMENT(spinet_node.detours.states, (uint32_t)number), DETOUR_WAITING);
	sound_alarm(READ_ONCE(spinet_node.own_heaps[OWN_DETOURS]));
	return true;
}

/* Makes the frame and the run what the oldest finished detour has left, if there is one. */
GLOBAL int detour_end(struct xdp_md *frame)
{
	struct run *run = this_run();
	const int number =
		frame_grows(frame) ? claim_detour(&spinet_node.detours.ended, DETOUR_DONE) : -1;
	const struct detour *detour = number < 0 ? NULL : detour_at((uint32_t)number);

	if (!detour)
		return false;

	const uint32_t length = (uint32_t)READ_ONCE(detour->length);

	copy_in_a_loop(&run->visit, &detour->run.visit, RUN_KEPT);
	copy_in_a_loop(this_workspace()->header_data, detour->data, DATA_KEPT);
	if (run->visit.intent_count)
		copy_in_a_loop(this_workspace()->work, detour->work, SPIN_WORK_SIZE);
	run->counters.violations += detour->run.counters.violations;
	run->visit.link = 0; /* it cannot be turned round any more */
	if (!frame_resize(frame, length) ||
	    !frame_store(frame, 0, detour->frame, proven_length(length)))
		run->visit.failure = SPINET_NO_RESOURCES;
	atomic_swap(*ELEMENT(spinet_node.detours.states, (uint32_t)number), DETOUR_FREE);
	return true;
}

#endif
