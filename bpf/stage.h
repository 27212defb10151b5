/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Around a handler: reserving what it may use, and calling it. */
#ifndef SPINET_BPF_STAGE_H
#define SPINET_BPF_STAGE_H

#include "event.h"
#include "pool.h"

INLINE struct stage *stage_of(struct message *message, uint32_t stage)
{
	return ELEMENT(message->stages, stage);
}

/* Slot 0 is never used, so a stage without a function has no handlers and needs nothing. */
INLINE const struct function_traits *traits_of(const struct stage *stage)
{
	return &slot_at(stage->slot)->traits;
}

INLINE bool has_handler(const struct function_traits *traits, uint32_t kind)
{
	return (traits->handlers >> kind) & 1;
}

INLINE bool handles_payload(const struct stage *stage)
{
	return stage->active && has_handler(traits_of(stage), HANDLER_PAYLOAD);
}

/* A message whose input is vector A only starts another, within the node, that has those bytes. */
INLINE bool is_fed_from_scratchpad(const struct message *message)
{
	return message->call.vectors[VECTOR_A].length && !message->envelope.length;
}

INLINE bool stage_emits(const struct stage *stage)
{
	return stage->active && traits_of(stage)->emits;
}

/* Gives back what the handlers did not use. */
GLOBAL int visit_release(void)
{
	struct visit *visit = &this_run()->visit;

	if (visit->sends)
		pool_unreserve(POOL_SENDS, visit->sends);
	if (visit->buffers)
		pool_unreserve(POOL_BUFFERS, visit->buffers);
	if (visit->rings)
		pool_unreserve(POOL_RINGS, visit->rings);
	if (visit->events)
		events_unreserve(visit->heap, visit->events);
	visit->sends = visit->buffers = visit->rings = visit->events = 0;
	return 0;
}

INLINE void release_reserved(const struct visit *visit)
{
	if (visit->sends | visit->buffers | visit->rings | visit->events)
		visit_release();
}

/*
 * A forwarder keeps its ring or buffer until the next hop has the message. So each hop must leave
 * some to those after it, or forwarders that wait for one another could hold them all. Every
 * later hop is left enough for one forward, and each of the first ones enough for the most.
 */
#define WIDE_HOPS	8U
#define FOR_ONE_FORWARD 2U /* buffers: for the bytes, and for the header data */

INLINE uint32_t left_for_later_hops(uint32_t pool, uint32_t hops)
{
	const uint32_t later = (WIRE_MAX_HOPS - hops) & (uint32_t)mask_if_less(hops, WIRE_MAX_HOPS);
	const uint32_t wide = (WIDE_HOPS - hops) & (uint32_t)mask_if_less(hops, WIDE_HOPS);

	return pool == POOL_RINGS ? later :
				    wide * SPIN_MAX_SENDS + (later - wide) * FOR_ONE_FORWARD;
}

INLINE bool reserve_from(uint32_t pool, uint32_t count, uint32_t hops, uint8_t *reserved)
{
	if (count && !pool_reserve(pool, count, left_for_later_hops(pool, hops)))
		return false;
	*reserved = (uint8_t)count;
	return true;
}

/* A peer that does not receive what handlers send it is held back before it has all the buffers. */
#define MOST_UNREAD_REPLIES 256

/* Reserves all of it or nothing. Each send may need a buffer, beyond the `stores` of forwards. */
GLOBAL int visit_reserve(uint32_t sends, uint32_t events, uint32_t stores, uint32_t pool_of_stores)
{
	struct visit *visit = &this_run()->visit;
	const uint32_t rings = pool_of_stores == POOL_RINGS ? stores : 0;
	const uint32_t hops = message_at(visit->message)->envelope.hops;

	if (sends &&
	    READ_ONCE(connection_at(visit->connection)->handler_sends) >= MOST_UNREAD_REPLIES)
		return false;
	visit->heap = (uint16_t)READ_ONCE(endpoint_at(visit->endpoint)->heap);
	if (!visit->heap)
		events = 0;
	if (reserve_from(POOL_SENDS, sends, hops, &visit->sends) &&
	    reserve_from(POOL_BUFFERS, sends + stores - rings, hops, &visit->buffers) &&
	    reserve_from(POOL_RINGS, rings, hops, &visit->rings) &&
	    (!events || events_reserve(visit->heap, events))) {
		visit->events = (uint8_t)events;
		return true;
	}
	visit_release();
	return false;
}

/* Whether a function of the message runs in the socket engine's process, which is behind. */
INLINE bool lacks_detour(const struct message *message)
{
	uint32_t is_away = false;

	if (!READ_ONCE(spinet_node.detours_are_short))
		return false;
#pragma unroll
	for (uint32_t i = 0; i < STAGES; i++)
		is_away |= slot_at(message->stages[i].slot)->is_away;
	return is_away;
}

/* For one run of the payload or the completion handlers of all of a message's functions. */
INLINE bool reserve_for_handlers(struct message *message, const uint32_t kind)
{
	uint32_t sends = 0;
	uint32_t events = 0;

	if (lacks_detour(message))
		return false;
#pragma unroll
	for (uint32_t i = 0; i < STAGES; i++) {
		const struct stage *stage = &message->stages[i];

		if (stage->active) {
			sends += traits_of(stage)->sends[kind];
			events += traits_of(stage)->events[kind];
		}
	}
	return !(sends | events) || visit_reserve(sends, events, 0, 0);
}

/* Makes the function of a stage the next program to run. Its results come back in the visit. */
INLINE bool call_stage(struct visit *visit, const struct stage *stage)
{
	visit->slot = stage->slot;
	visit->called = true;
	visit->verdict = SPIN_SUCCESS;
	return true;
}

/* Turns what a handler did wrong into the status of its message. */
INLINE void note_failure(struct visit *visit)
{
	if (!visit->failure && visit->verdict < 0)
		visit->failure = SPINET_HANDLER_FAILED;
	if (visit->failure && !visit->status)
		visit->status = visit->failure;
	if (visit->failure && visit->stage == STAGE_NAMED)
		visit->broken = true;
}

/* Under the connection's lock, or before the message is published. */
INLINE void record_failure(struct message *message, const struct visit *visit)
{
	if (visit->status && !message->status)
		message->status = visit->status;
	if (visit->broken || (visit->status && !message->relays))
		message->broken = true;
}

#endif
