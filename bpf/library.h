/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finding a function by its name, and function faults. Every function of the library has a slot
 * number and traits for good; the service decides which of them are resident. Whatever needs one
 * that is not waits, and says so in the slot.
 */
#ifndef SPINET_BPF_LIBRARY_H
#define SPINET_BPF_LIBRARY_H

#include "tables.h"

/* In place of a status: nothing has been done, and it is to be tried again. */
enum {
	NOT_NOW = -1
};

INLINE uint32_t listed_slot(uint64_t key)
{
	uint64_t found = 0;

#pragma unroll
	for (uint32_t way = 0; way < LISTING_WAYS; way++) {
		const uint64_t listing =
			READ_ONCE(*ELEMENT(spinet_node.listings, listing_home(key) + way));

		found |= listing & mask_if_less((listing / NODE_SLOTS) ^ key, 1);
	}
	return found % NODE_SLOTS;
}

/* The slot that a name_id() means at an endpoint, or 0. Its job's own functions come first. */
INLINE uint32_t library_slot(uint64_t name, uint32_t endpoint)
{
	const uint32_t job = READ_ONCE(endpoint_at(endpoint)->job);
	const uint32_t own = job ? listed_slot(listing_key(name, job)) : 0;

	return own ? own : listed_slot(listing_key(name, 0));
}

/* Racing CPUs may count two uses as one, which only blurs their order. */
INLINE void note_use(struct slot *slot)
{
	const uint32_t uses = READ_ONCE(spinet_node.uses);

	if (READ_ONCE(slot->used_at) != uses) {
		WRITE_ONCE(spinet_node.uses, uses + 1);
		WRITE_ONCE(slot->used_at, uses + 1);
	}
}

/*
 * Says whether something of an endpoint may begin to use a slot: SPINET_OK, NOT_NOW or a failure.
 * It makes no call, so a lock may be held; after NOT_NOW comes tell_of_fault(), or a tick.
 *
 * `since` belongs to what waits, and is 0 at first. A function that has been resident since then
 * will do, as its program stays. So a message gets all its functions even through one slot, and no
 * crowd can evict a function again and again before the message that it was loaded for comes back.
 */
INLINE int summon(uint32_t index, uint32_t endpoint, uint32_t *since)
{
	struct slot *slot = slot_at(index);
	const uint32_t residence = READ_ONCE(slot->residence);

	if (residence == SLOT_PINNED)
		return SPINET_OK;
	if (residence == SLOT_RESIDENT || (residence == SLOT_EVICTED && *since &&
					   !is_after(*since, READ_ONCE(slot->loaded_at)))) {
		note_use(slot);
		return SPINET_OK;
	}
	if (residence == SLOT_FAILED)
		return SPINET_NO_FUNCTION;

	const uint32_t job = READ_ONCE(endpoint_at(endpoint)->job);

	if (!job && READ_ONCE(spinet_node.is_all_reserved) && !slot->may_detour)
		return SPINET_NO_RESOURCES;
	if (!*since)
		*since = READ_ONCE(spinet_node.next_load);
	atomic_swap(slot->wanted_by, job + 1);
	atomic_swap(spinet_node.has_faulted, 1);
	return NOT_NOW;
}

INLINE void tell_of_fault(struct run *run, bool is_new)
{
	run->counters.function_faults += is_new;
	keep_ticking();
	sound_alarm(0);
}

/* For the message that this CPU opens. Its sender is told when to come again; see wake_peer(). */
GLOBAL int summon_for_turn(uint32_t slot)
{
	struct run *run = this_run();
	const uint16_t index = run->visit.connection;
	struct connection *connection = connection_at(index);
	const bool is_new = !connection->faulted_at;
	const int status = summon(slot, run->visit.endpoint, &connection->faulted_at);

	if (status == NOT_NOW) {
		WRITE_ONCE(*ELEMENT(spinet_node.faulted, index), index);
		tell_of_fault(run, is_new);
	}
	return status;
}

/* Whether the running function is one that the endpoint's application has not asked for. */
INLINE bool is_guest(const struct run *run)
{
	const struct visit *visit = &run->visit;
	const struct slot *slot = slot_at(visit->slot);

	/* A message may outlast the application whose function it met. */
	if (slot->heap)
		return slot->heap != READ_ONCE(endpoint_at(visit->endpoint)->heap);
	return slot->is_shared && visit->stage != STAGE_RECEIVE && !visit->is_filling;
}

#endif
