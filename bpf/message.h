/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state of an incoming message: what it reports, when it may complete, and its end. */
#ifndef SPINET_BPF_MESSAGE_H
#define SPINET_BPF_MESSAGE_H

#include "event.h"
#include "match.h"
#include "pool.h"
#include "send.h"

/* ---- Under the connection's lock ---- */

/* A failure of this host's. The first one counts. */
INLINE void message_fail(struct message *message, uint8_t status)
{
	if (!message->status)
		message->status = status;
	if (!message->relays)
		message->broken = true;
}

/* A failure of the transfer itself. Once every byte is here, it only stops the forwards. */
INLINE void message_break(struct message *message, uint8_t status)
{
	if (!message->completing && (message->base != message->segments || message->waiting))
		message_fail(message, status);
	message->broken = true;
}

INLINE bool message_is_ripe(const struct message *message)
{
	return !message->holds && !message->completing &&
	       (message->broken || message->base == message->segments);
}

INLINE bool message_has_ended(const struct message *message)
{
	return message->completed && !message->outputs_live;
}

/*
 * A message that succeeded is freed with its last report: if that is lost, its absence says the
 * same. One that failed is kept until its sender has heard.
 */
INLINE bool message_succeeded(const struct message *message)
{
	return !message->status && !message->missed;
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
	} else if (message->waiting || message->broken) {
		/* A broken message only waits for its forwards to end, and wants no more bytes. */
		out->report.state = message->waiting ? WIRE_PENDING : WIRE_BUSY;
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
	const uint32_t pool = store_pool(message->envelope.length);

	if (message->stages[STAGE_NAMED].store)
		pool_put(pool, message->stages[STAGE_NAMED].store);
	if (message->stages[STAGE_ATTACHED].store)
		pool_put(pool, message->stages[STAGE_ATTACHED].store);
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

/* The bytes of the message that its rings and its receive have room for. Under the lock. */
INLINE uint64_t message_room(const struct message *message)
{
	const struct receive *receive = receive_at(message->receive);
	uint64_t room = UINT64_MAX;
	uint64_t freed = UINT32_MAX;

#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_SENDS && i < message->output_count; i++) {
		const uint64_t own = READ_ONCE(message->outputs[i].freed);

		freed += (own - freed) & mask_if_less(own, freed);
	}
	if (message->output_count)
		room = (freed << FREED_SHIFT) + RING_SIZE;
	if (message->receive && !message->status && receive->plan.buffer.mask != NO_RING) {
		const uint64_t stream_room = READ_ONCE(receive->consumed) + receive->plan.size;

		room = MIN(room, stream_room);
	}
	return room;
}

/* Under the lock. Says whether the sender was stopped at the old limit, and must be told. */
INLINE bool message_update_limit(struct message *message)
{
	const uint32_t limit = segments_within(message_room(message), message->envelope.length,
					       message->segment_size);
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
	if (message->receive && !message->completing &&
	    (READ_ONCE(receive->cancelled) || !READ_ONCE(heap_at(receive->heap)->open)))
		message_fail(message, SPINET_ABORTED);
}

/* Prepares run->event for the application that posted a receive. */
INLINE void describe_receive(struct run *run, uint8_t kind, const struct receive *receive,
			     const struct message *message)
{
	run->event = (struct event){
		.kind = kind,
		.operation = receive->operation,
		.connection = message->connection,
		.tag = message->envelope.tag,
		.length = message->envelope.length,
	};
}

INLINE void describe_received(struct run *run, const struct message *message, uint8_t status)
{
	const struct receive *receive = receive_at(message->receive);

	describe_receive(run, EVENT_RECEIVED, receive, message);
	run->event.status =
		status == SPINET_ABORTED && receive->cancelled ? SPINET_CANCELLED : status;
	run->event.value = message->dropped;
}

/* Posts run->event, the last of a receive, and frees it. */
GLOBAL int receive_end(uint32_t index)
{
	const struct run *run = this_run();
	struct receive *receive = receive_at(index);
	const uint32_t heap = receive->heap;
	const uint32_t counter = run->event.status ? 0 : receive->counter;
	struct lock *lock = lock_endpoint(heap_at(heap)->endpoint);

	if (receive->operation)
		atomic_add(heap_at(heap)->receives, -1);
	receive->heap = 0;
	lock_release(lock);
	pool_put(POOL_RECEIVES, index);
	if (counter)
		counter_add(heap, counter, 1);
	return run->event.operation ? event_post(heap) : 0;
}

/* Under the lock. A message that has failed here, but goes on to other hosts, lets its receive go.
 */
INLINE uint32_t release_receive(struct run *run, struct message *message)
{
	const uint32_t receive = message->receive;

	if (!receive || !message->status || message->broken || message->holds ||
	    message->completing)
		return 0;
	describe_received(run, message, message->status);
	message->receive = 0;
	message->sink = SINK_NONE;
	return receive;
}

enum review_need {
	NEEDS_POKE = 1,
	NEEDS_UNLISTING = 2,
	NEEDS_COMPLETION = 4,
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
	needs = release_receive(run, message) << NEEDS_SHIFT;
	if (message_update_limit(message) && !message->waiting)
		report = true;
	if ((message->status || message->broken) && message->outputs_live)
		needs |= NEEDS_POKE;
	if (message->status && message->waiting)
		needs |= NEEDS_UNLISTING;
	if (message_is_ripe(message))
		needs |= NEEDS_COMPLETION;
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
	struct lock *lock = lock_endpoint(endpoint);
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
	if (needs & NEEDS_COMPLETION)
		ticket_add(TICKET_COMPLETE, index, 1);
	if (needs & NEEDS_FREEING)
		message_free(index);
	return 0;
}

/* Gives a waiting message the receive that was matched to it, and ends the matcher's hold. */
GLOBAL int message_bind(uint32_t index, uint32_t receive_index)
{
	struct run *run = this_run();
	struct message *message = message_at(index);
	const struct receive *receive = receive_at(receive_index);

	if (receive->plan.buffer.mask != NO_RING) {
		describe_receive(run, EVENT_PROGRESS, receive, message);
		event_post(receive->heap);
	}

	struct lock *lock = lock_connection(message->connection);

	if (message->envelope.length > receive->plan.longest)
		message_fail(message, SPINET_TOO_LONG);
	else if (message->envelope.length < receive->plan.shortest)
		message_fail(message, SPINET_TOO_SHORT);
	message->receive = (uint16_t)receive_index;
	message->sink = receive->plan.discard ? SINK_DISCARD : SINK_RECEIVE;
	message->stages[STAGE_RECEIVE].slot = receive->slot;
	message->stages[STAGE_RECEIVE].active = receive->slot && !message->status;
	message->in_order |= slot_at(receive->slot)->traits.in_order;
	message->waiting = false;
	message->holds--;
	if (message->segments > WIRE_EAGER)
		count_sender(connection_at(message->connection), 0);
	message->limit = 0;
	message_update_limit(message);
	lock_release(lock);
	return 0;
}

#endif
