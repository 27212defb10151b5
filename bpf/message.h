/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state of an incoming message: what it reports, when it may complete, and its end. */
#ifndef SPINET_BPF_MESSAGE_H
#define SPINET_BPF_MESSAGE_H

#include "receive.h"
#include "send.h"
#include "stage.h"

/* ---- Under the connection's lock ---- */

/* A failure of this host's. The first one counts. */
INLINE void message_fail(struct message *message, uint8_t status)
{
	if (!message->status)
		message->status = status;
	if (!message->relays)
		message->broken = true;
}

INLINE bool is_miscut_for(const struct message *message, uint32_t slot)
{
	const uint32_t unit = slot_at(slot)->traits.unit;

	return message->segments > 1 && unit > 1 && message->segment_size % unit;
}

/* A function that the message will not meet after all runs none of its handlers. */
INLINE void plan_greeting(struct message *message)
{
	struct stage *stage = &message->stages[STAGE_RECEIVE];
	const int status = stage->slot && !message->status ?
				   summon(stage->slot, message->endpoint, &message->faulted_at) :
				   SPINET_OK;

	stage->active = false;
	message->greeting = status == NOT_NOW ? GREETING_FAULTED : GREETING_NONE;
	if (status > 0)
		message_fail(message, (uint8_t)status);
	if (status || message->status || !stage->slot)
		return;
	if (has_handler(traits_of(stage), HANDLER_HEADER))
		message->greeting = GREETING_DUE;
	else
		stage->active = true;
}

/* It takes no segment yet: it has no receive, or that one's function is yet to be met. */
INLINE bool message_is_held(const struct message *message)
{
	return message->waiting || message->greeting;
}

/* A failure of the transfer itself. Once every byte is here, it only stops the forwards. */
INLINE void message_break(struct message *message, uint8_t status)
{
	if (!message->completing &&
	    (message->base != message->segments || message_is_held(message)))
		message_fail(message, status);
	message->broken = true;
}

INLINE bool message_is_ripe(const struct message *message)
{
	return !message->holds && !message->completing &&
	       (message->broken || (message->base == message->segments && !message->greeting));
}

/* It has been matched, and could go on with no packet from its sender. */
INLINE bool message_can_replay(const struct message *message)
{
	if (message->broken || message->waiting || message->greeting > GREETING_DUE)
		return false;
	return message->greeting ||
	       (message->buffer && !message->base && !message->words[0].claimed);
}

INLINE bool message_has_ended(const struct message *message)
{
	return message->completed && !message->outputs_live;
}

/*
 * A message that succeeded is freed with its last report: if that is lost, its absence says the
 * same. One that has more to say, a failure or an answer, is kept until its sender has heard.
 */
INLINE bool message_has_more_to_say(const struct message *message)
{
	return message->status || message->missed || message->has_answer;
}

/* The fields that every packet has. */
INLINE void begin_packet(struct wire_header *out, const struct connection *connection, uint8_t kind)
{
	CLEAR(*out);
	out->version = WIRE_VERSION;
	out->kind = kind;
	out->connection = connection->peer_handle;
	out->key = connection->peer_key;
}

INLINE void describe_end(struct wire_report *report, const struct message *message)
{
	report->state = WIRE_ENDED;
	report->status = message->status ? message->status : message->missed ? SPINET_MISSED : 0;
	report->cause = message->cause;
	report->missed = message->missed;
	report->answer = message->answer;
	report->has_answer = message->has_answer;
	if (message->status)
		report->missed |= message->relays ? 1 : UINT64_MAX;
}

/* The bits are those of the latest packet's word and the one before, so each is sent many times. */
INLINE void describe_progress(struct wire_report *report, const struct message *message)
{
	const uint32_t oldest = message->base / 64;
	const uint32_t skipped = message->latest / 64 - 1 - oldest;

	report->state = WIRE_RECEIVING;
	report->skipped = (uint8_t)(skipped & mask_if_less(skipped, SPAN_WORDS - 1));
	report->done[0] = ELEMENT(message->words, oldest + report->skipped)->done;
	report->done[1] = ELEMENT(message->words, oldest + report->skipped + 1)->done;
	/* Where order matters, all that follows a lost segment is sent in vain. */
	report->limit =
		message->in_order ? MIN(message->limit, message->base + WINDOW) : message->limit;
}

INLINE void describe_message(struct wire_header *out, const struct connection *connection,
			     const struct message *message, uint32_t index)
{
	begin_packet(out, connection, WIRE_REPORT);
	out->segment_size = message->segment_size;
	out->sequence = message->sequence;
	out->send = message->send;
	out->message = (uint16_t)index;
	out->serial = message->serial;
	out->index = message->base;
	describe_connection(&out->report, connection);
	if (message_has_ended(message)) {
		describe_end(&out->report, message);
	} else if (message->is_buffered && !message->broken) {
		out->index = out->report.limit = message->segments;
		out->report.state = WIRE_RECEIVING;
	} else if (message_is_held(message) || message->broken) {
		/* A broken message only waits for its forwards to end, and wants no more bytes. */
		out->report.state = message_is_held(message) ? WIRE_PENDING : WIRE_BUSY;
	} else {
		describe_progress(&out->report, message);
	}
}

INLINE void queue_report(struct connection *connection, struct message *message, uint32_t index)
{
	if (message->reporting)
		return;
	message->reporting = true;
	list_append(&connection->reports, report_nodes, index);
	connection->urgent_count++;
}

INLINE void unqueue_report(struct connection *connection, struct message *message, uint32_t index)
{
	if (!message->reporting)
		return;
	message->reporting = false;
	list_remove(&connection->reports, report_nodes, index);
	connection->urgent_count--;
}

/* Nothing finds the message after this. The caller frees it once the lock is released. */
INLINE void message_retire(struct connection *connection, struct message *message, uint32_t index)
{
	unqueue_report(connection, message, index);
	message->published = false;
	message->connection = 0;
}

/* ---- Not under a lock ---- */

GLOBAL int message_free(uint32_t index)
{
	const struct message *message = message_at(index);
	const uint32_t pool = store_pool(message->most);

#pragma nounroll
	for (uint32_t i = 0; i < STAGES; i++) {
		if (message->stages[i].store)
			pool_put(pool, message->stages[i].store);
	}
	if (message->buffer)
		pool_put(POOL_BUFFERS, message->buffer);
	return pool_put(POOL_MESSAGES, index);
}

/* Lets its forwards see how much is ready, or that it has failed. Harmless on any descriptor. */
GLOBAL int message_poke_outputs(uint32_t index)
{
	const struct message *message = message_at(index);

#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_SENDS && i < READ_ONCE(message->output_count); i++)
		send_change(message->outputs[i].send, SEND_CATCH_UP, 0, 0, 0);
	return 0;
}

/*
 * Under the lock. An emitter may take a segment only if the most that it can make of it, and of its
 * completion, has room. Gives the first segment for which that is not so.
 */
INLINE uint32_t emitter_limit(const struct message *message, uint64_t room)
{
	const struct function_traits *traits =
		traits_of(ELEMENT(message->stages, message->emitter));
	const uint64_t used = READ_ONCE(message->emitted) + traits->emits_extra;
	const uint64_t left = (room - used) & mask_if_less(used, room);
	const uint64_t limit = message->base + left / most_emitted(traits, message->segment_size);

	return (uint32_t)MIN(limit, message->segments);
}

/* The segments of the message that its rings and its receive have room for. Under the lock. */
INLINE uint32_t message_room(const struct message *message)
{
	const struct receive *receive = receive_at(message->receive);
	uint64_t freed = UINT32_MAX; /* by the forwards after its relays */
	uint64_t relays_freed = UINT32_MAX;

#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_SENDS && i < message->output_count; i++) {
		const uint64_t own = READ_ONCE(message->outputs[i].freed);
		const uint64_t is_relay = mask_if_less(i, message->relays);

		freed += (own - freed) & mask_if_less(own, freed) & ~is_relay;
		relays_freed += (own - relays_freed) & mask_if_less(own, relays_freed) & is_relay;
	}

	const uint64_t relays_room = (relays_freed << FREED_SHIFT) + RING_SIZE;
	uint64_t room = (freed << FREED_SHIFT) + RING_SIZE;

	if (message->receive && !message->status && receive->plan.buffer.mask != NO_RING) {
		const uint64_t stream_room = READ_ONCE(receive->consumed) + receive->plan.size;

		room = MIN(room, stream_room);
	}
	if (message->emitter && !message->status)
		room = (uint64_t)emitter_limit(message, room) * message->segment_size;
	else if (message->emitter)
		room = relays_room;
	return segments_within(MIN(room, relays_room), message->envelope.length,
			       message->segment_size);
}

/* Under the lock. Says whether the sender was stopped at the old limit, and must be told. */
INLINE bool message_update_limit(struct message *message)
{
	const uint32_t limit = message_room(message);
	const bool stopped = message->base >= message->limit && limit > message->limit;

	if (stopped && message->limit)
		message->flow_controlled = true;
	message->limit = MAX(message->limit, limit);
	return stopped;
}

/* Under the lock: takes in what has become of the message's connection and receive. */
INLINE void message_catch_up(const struct connection *connection, struct message *message)
{
	const struct receive *receive = receive_at(message->receive);

	if (READ_ONCE(connection->state) != CONNECTION_OPEN)
		message_break(message, connection->close_status);
	if (message->get && send_at(message->get)->status)
		message_break(message, SPINET_ABORTED);
	if (message->receive && !message->completing &&
	    (READ_ONCE(receive->cancelled) || !READ_ONCE(heap_at(receive->heap)->open)))
		message_fail(message, SPINET_ABORTED);
}

/* Under the lock. A message that failed here, but goes on to others, lets its receive go. */
INLINE uint32_t release_receive(struct run *run, struct message *message)
{
	const uint32_t receive = message->receive;

	if (!receive || !message->status || message->broken || message->holds ||
	    message->completing)
		return 0;
	describe_received(run, message, message->status);
	message->receive = 0;
	message->sink = SINK_NONE;
	message->greeting = GREETING_NONE;
	return receive;
}

enum review_need {
	NEEDS_POKE = 1,
	NEEDS_UNLISTING = 2,
	NEEDS_FRAME = 4,
	NEEDS_FREEING = 8,
	NEEDS_SHIFT = 4, /* above these is a receive to end, with run->event */
};

/* The locked part of a review. Returns what else the message needs. */
GLOBAL uint32_t message_examine(uint32_t index, uint32_t report)
{
	struct run *run = this_run();
	struct message *message = message_at(index);
	const uint32_t handle = READ_ONCE(message->connection);
	struct connection *connection = connection_at(handle);
	struct lock *lock = lock_connection(handle);
	uint32_t needs = 0;

	if (!handle || message->connection != handle || !message->published) {
		lock_release(lock);
		return 0;
	}
	message_catch_up(connection, message);
	if (message->greeting == GREETING_FAULTED) {
		plan_greeting(message);
		report |= !message->greeting && !message->is_buffered;
	}
	needs = release_receive(run, message) << NEEDS_SHIFT;
	if (message_update_limit(message) && !message_is_held(message))
		report = true;
	if ((message->status || message->broken) && message->outputs_live)
		needs |= NEEDS_POKE;
	if (message->status && message->waiting)
		needs |= NEEDS_UNLISTING;
	if (message_is_ripe(message) || message_can_replay(message))
		needs |= NEEDS_FRAME;
	if (message_has_ended(message) && connection->state != CONNECTION_OPEN) {
		message_retire(connection, message, index);
		needs |= NEEDS_FREEING;
	} else if (report) {
		queue_report(connection, message, index);
	}

	const uint32_t frames = promise_frames(connection);

	lock_release(lock);
	want_frames(run, handle, frames);
	return needs;
}

/* Takes a failed message off its endpoint's list, unless a receive has just done so. */
GLOBAL int message_stop_waiting(uint32_t index)
{
	struct message *message = message_at(index);
	const uint32_t endpoint = READ_ONCE(message->endpoint);
	struct lock *lock = lock_matching(endpoint);
	const bool ours = READ_ONCE(message->listed) == endpoint + 1 && READ_ONCE(message->status);

	if (ours)
		message_unlist(endpoint_at(endpoint), index);
	lock_release(lock);
	if (!ours)
		return false;
	lock = lock_connection(message->connection);
	message->waiting = false;
	message->holds--;
	lock_release(lock);
	return true;
}

/*
 * Moves a message on after anything but a segment has happened to it, and sends a report if asked
 * to or if the sender waits for one. It reads the truth from the descriptors, so it is harmless on
 * any message and the tick can stand in for a call that was missed.
 */
GLOBAL int message_review(uint32_t index, uint32_t report)
{
	uint32_t needs = message_examine(index, report);

	if ((needs & NEEDS_UNLISTING) && message_stop_waiting(index))
		needs = message_examine(index, false);
	if (needs >> NEEDS_SHIFT)
		receive_end(needs >> NEEDS_SHIFT);
	if (needs & NEEDS_POKE)
		message_poke_outputs(index);
	if (needs & NEEDS_FRAME)
		ticket_add(TICKET_RESUME, index, 1);
	if (needs & NEEDS_FREEING)
		message_free(index);
	return 0;
}

#endif
