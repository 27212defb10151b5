/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A packet from a message's sender. A segment is claimed under the lock, handled outside it, and
 * committed under it again; so its handlers run exactly once, on whichever CPU claimed it.
 */
#ifndef SPINET_BPF_SEGMENT_H
#define SPINET_BPF_SEGMENT_H

#include "bind.h"

#define COUNT_DROP(run, reason)          \
	((run)->counters.drops.reason++, \
	 (void)atomic_add(connection_at((run)->in.connection)->drops, 1))

/* ---- Under the connection's lock ---- */

/* Answers for a message that has no descriptor: not yet, or no longer. */
INLINE void reply_without_message(struct run *run, const struct connection *connection,
				  uint8_t state)
{
	struct wire_header *out = &run->out;

	begin_packet(out, connection, WIRE_REPORT);
	out->segment_size = run->in.segment_size;
	out->sequence = run->in.sequence;
	out->send = run->in.send;
	out->serial = run->in.serial;
	describe_connection(&out->report, connection);
	out->report.state = state;
	run->visit.replying = true;
	run->counters.not_now += state != WIRE_ENDED;
}

/*
 * The function that a message is for, unless it names another that comes first. Attachments see
 * only the application's own space.
 */
INLINE uint32_t slot_for(const struct connection *connection, const struct wire_envelope *envelope)
{
	const uint32_t attached = READ_ONCE(connection->slot);

	if (envelope->operation == WIRE_SEND || envelope->operation == WIRE_ACTIVE)
		return attached && !envelope->region ? attached : spinet_node.default_slot;
	if (envelope->operation == WIRE_RECYCLE)
		return *ELEMENT(spinet_node.attachments, envelope->function);
	return envelope->operation == WIRE_PUT && envelope->function ?
		       library_slot(envelope_function(envelope), connection->endpoint) :
		       0;
}

/* What its segments must be multiples of, for the sake of that or the named function. */
INLINE uint32_t unit_for(const struct connection *connection, const struct wire_envelope *envelope,
			 uint32_t slot)
{
	const uint32_t unit = slot_at(slot)->traits.unit;

	if (envelope->operation == WIRE_ACTIVE)
		return 1; /* its function is known only as it opens */
	if (unit > 1 || envelope->operation != WIRE_SEND || !envelope->function)
		return unit;
	return slot_at(library_slot(envelope_function(envelope), connection->endpoint))
		->traits.unit;
}

/* Takes the turn to open a message, if it is this one's and it is cut at the function's unit. */
INLINE void claim_turn(struct run *run, struct connection *connection)
{
	const struct wire_header *in = &run->in;

	run->visit.slot = (uint16_t)slot_for(connection, &in->envelope);

	const uint32_t unit = unit_for(connection, &in->envelope, run->visit.slot);
	const bool is_miscut =
		unit > 1 && in->envelope.length > in->segment_size && in->segment_size % unit;

	if (in->sequence == connection->turn && !connection->opening && !is_miscut) {
		connection->opening = true;
		run->visit.phase = PHASE_HEADER;
		return;
	}
	connection->overtaken |= in->sequence != connection->turn;
	reply_without_message(run, connection, WIRE_EARLY);
	run->out.report.unit = is_miscut ? (uint16_t)unit : 0;
}

INLINE bool claim_segment(struct run *run, struct message *message)
{
	const struct wire_header *in = &run->in;
	struct segment_word *word = ELEMENT(message->words, in->index / 64);
	const uint32_t end = message->in_order ? message->base + 1 : span_end(message->base);
	const uint64_t offset = (uint64_t)in->index * message->segment_size;

	if (message_is_held(message) || message->broken ||
	    in->segment_size != message->segment_size)
		return false;
	/* Another CPU was still opening it when this packet would have sealed it. */
	if ((in->envelope.flags & WIRE_SEALED) && is_open_ended(&message->envelope))
		return false;
	/* Its sender has had the bytes back, so a repeat that was under way may carry others. */
	if (message->buffer && !run->visit.is_replay)
		return false;
	if (in->index < message->base ||
	    (in->index < end && (word->claimed & segment_bit(in->index)))) {
		COUNT_DROP(run, duplicate);
		return false;
	}
	if (in->index >= end || in->index >= message->limit) {
		COUNT_DROP(run, out_of_window);
		return false;
	}
	if (run->payload_length != MIN(message->envelope.length - offset, message->segment_size)) {
		COUNT_DROP(run, malformed);
		return false;
	}
	word->claimed |= segment_bit(in->index);
	message->holds++;
	run->payload_offset = offset;
	run->segment_length = run->payload_length;
	run->emitted_before = message->emitted;
	run->visit.phase = PHASE_PAYLOAD;
	run->visit.stage = STAGE_NAMED;
	run->visit.status = message->status;
	return true;
}

INLINE void begin_completion(struct visit *visit, struct message *message)
{
	message->completing = true;
	visit->phase = PHASE_COMPLETION;
	visit->stage = STAGE_NAMED;
	visit->status = message->status;
}

/* A packet has been dealt with: its message completes, or it is answered. Returns frames wanted. */
INLINE uint32_t conclude(struct run *run, struct connection *connection, struct message *message)
{
	struct visit *visit = &run->visit;

	if (is_after(run->in.serial, message->serial))
		message->serial = run->in.serial;
	message->latest = run->in.index;
	visit->phase = PHASE_DONE;
	if (message_is_ripe(message)) {
		begin_completion(visit, message);
		return 0;
	}
	if ((run->in.envelope.flags & WIRE_QUIET) && !message->status)
		return 0;
	if (visit->turn || visit->ticketed || message->status) {
		queue_report(connection, message, visit->message);
		return promise_frames(connection);
	}
	/* Nothing else wants this frame, so it turns round at once. */
	describe_message(&run->out, connection, message, visit->message);
	visit->replying = true;
	return 0;
}

/* The message of a packet whose turn is past, or NULL. */
INLINE struct message *find_message(struct run *run, const struct connection *connection)
{
	const struct wire_header *in = &run->in;
	const uint16_t index =
		in->message ? in->message : *ELEMENT(connection->message_places, in->sequence);
	struct message *message = message_at(index);

	if (!in->message && connection->turn - in->sequence > WIRE_PLACES) {
		COUNT_DROP(run, stale);
		return NULL;
	}
	if (message->connection == in->connection && message->sequence == in->sequence &&
	    message->published) {
		run->visit.message = index % NODE_MESSAGES;
		return message;
	}
	/* Once the connection has closed, a message that failed may be absent too. */
	if (in->kind != WIRE_FORGET && READ_ONCE(connection->state) == CONNECTION_OPEN)
		reply_without_message(run, connection, WIRE_ENDED);
	return NULL;
}

/* ---- Not under a lock ---- */

/* Gives an open-ended message the length of the packet in run->in. */
GLOBAL int seal_message(void)
{
	const struct wire_header *in = &this_run()->in;
	const struct connection *connection = connection_at(in->connection);
	struct lock *lock = lock_connection(in->connection);
	struct message *message = message_at(
		in->message ? in->message : *ELEMENT(connection->message_places, in->sequence));

	if (message->connection == in->connection && message->sequence == in->sequence &&
	    message->published && is_open_ended(&message->envelope) && !message->completing) {
		const uint64_t length = in->envelope.length;

		if (length > message->envelope.length ||
		    length < (uint64_t)message->base * message->segment_size) {
			message_break(message, SPINET_INVALID);
		} else {
			seal_envelope(&message->envelope, length);
			message->segments = segments_in(length, message->segment_size);
			message->limit = MIN(message->limit, message->segments);
			message->placed = MIN(message->placed, length);
			if (message->receive)
				check_length(message);
			message_update_limit(message);
		}
	}
	lock_release(lock);
	return 0;
}

/* Takes in the packet in run->in, and sets the visit's phase to what must happen next. */
GLOBAL int admit(void)
{
	struct run *run = this_run();
	const struct wire_header *in = &run->in;
	struct connection *connection = connection_at(in->connection);
	struct lock *lock = lock_connection(in->connection);
	struct message *message = NULL;

	connection->heard |= !run->visit.is_replay;
	if (run->visit.ecn == ECN_MARKED) {
		connection->marks++;
		run->counters.marks++;
		run->visit.ecn = ECN_NONE;
	}
	run->visit.phase = PHASE_DONE;
	/* A message may stay pending while any number of others pass it. */
	if (is_after(connection->turn, in->sequence) ||
	    (in->message && in->sequence - connection->turn > WIRE_SPAN))
		message = find_message(run, connection);
	else if (in->message || in->kind == WIRE_FORGET)
		COUNT_DROP(run, malformed);
	else
		claim_turn(run, connection);
	if (!message || (in->kind < WIRE_ABORT && claim_greeting(&run->visit, message)) ||
	    (in->kind == WIRE_SEGMENT && claim_segment(run, message))) {
		lock_release(lock);
		return 0;
	}
	if (in->kind == WIRE_FORGET) {
		const bool ended = message_has_ended(message);

		if (ended)
			message_retire(connection, message, run->visit.message);
		lock_release(lock);
		return ended ? message_free(run->visit.message) : 0;
	}
	if (in->kind == WIRE_ABORT)
		message_break(message, SPINET_ABORTED);

	const uint32_t frames = conclude(run, connection, message);
	const bool troubled = message->status || message->broken;

	lock_release(lock);
	want_frames(run, in->connection, frames);
	return troubled ? message_review(run->visit.message, false) : 0;
}

/* Gives up a claim whose handlers have not run, because there is no room for what they may do. */
GLOBAL int unclaim(void)
{
	struct run *run = this_run();
	struct message *message = message_at(run->visit.message);
	struct lock *lock = lock_connection(run->visit.connection);

	ELEMENT(message->words, run->in.index / 64)->claimed &= ~segment_bit(run->in.index);
	message->holds--;
	message->flow_controlled = true;
	reply_without_message(run, connection_at(run->visit.connection), WIRE_BUSY);
	run->out.message = run->visit.message;

	const bool has_failed = message->status;

	lock_release(lock);
	run->visit.phase = PHASE_DONE;
	return has_failed ? message_review(run->visit.message, false) : 0;
}

/* Under the lock. Returns how many segments the done prefix has gained. */
INLINE uint32_t mark_done(struct message *message, uint32_t segment)
{
	const uint32_t before = message->base;

	ELEMENT(message->words, segment / 64)->done |= segment_bit(segment);
	if (segment != before)
		return 0;
#pragma nounroll
	for (uint32_t turn = 0; turn <= SPAN_WORDS; turn++) {
		struct segment_word *word = ELEMENT(message->words, segment / 64);

		if (word->done != UINT64_MAX) {
			segment = segment / 64 * 64 + count_low_ones(word->done);
			break;
		}
		CLEAR(*word);
		segment = next_word(segment);
	}
	message->base = segment;
	return segment - before;
}

/* Under the lock. Prepares a PROGRESS event if one is due, and gives the heap for it. */
INLINE uint32_t stream_progress(struct run *run, const struct message *message, uint32_t gained)
{
	const struct receive *receive = receive_at(message->receive);
	uint64_t after = (uint64_t)message->base * message->segment_size;
	uint64_t before = after - (uint64_t)gained * message->segment_size;

	if (message->emitter) {
		before = run->emitted_before;
		after = message->emitted;
	}
	if (message->sink != SINK_RECEIVE || !is_progress(&receive->plan.buffer, before, after) ||
	    message->base == message->segments || message->status)
		return 0;
	describe_receive(run, EVENT_PROGRESS, receive, message);
	run->event.value = after;
	return receive->heap;
}

/* The bytes of the segment that are not cut off by its receive. */
INLINE uint32_t placed_part(const struct run *run, const struct message *message)
{
	const uint64_t left = (message->placed - run->payload_offset) &
			      mask_if_less(run->payload_offset, message->placed);

	return (uint32_t)MIN(left, run->segment_length);
}

/* Under the lock: lets its forwards have what is done. */
INLINE void publish_progress(struct message *message)
{
	const uint64_t done =
		bytes_before(message->base, message->envelope.length, message->segment_size);
	const uint64_t is_all = message->base == message->segments;

	atomic_swap(message->ready, done | is_all << 63);
	if (message->sink == SINK_ONWARD)
		atomic_swap(message->output, message->emitter ?
						     message->emitted - (message->emitted > 0) :
						     done - is_all);
}

/* Under the lock: a message whose output has no known length is held to its room as it goes. */
INLINE void follow_growth(struct message *message)
{
	if (message->emitter)
		message_update_limit(message);
	else if (message->receive && is_open_ended(&message->envelope))
		check_length(message);
}

GLOBAL int commit(void)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	struct connection *connection = connection_at(visit->connection);
	struct message *message = message_at(visit->message);
	struct lock *lock = lock_connection(visit->connection);

	record_failure(message, visit);
	if (visit->dropped)
		message->dropped += placed_part(run, message);
	message->holds--;
	/* A connection that sends a short message now and then needs no share of the grant. */
	if (message->segments > WIRE_EAGER || connection->segments_received % WIRE_EAGER == 0)
		count_sender(connection, run->in.envelope.queue);
	connection->segments_received++;
	connection->bytes_received += run->segment_length;
	run->counters.segments_received++;
	run->counters.bytes_received += run->segment_length;

	const uint32_t gained = mark_done(message, run->in.index);
	/* Otherwise its sender may be waiting to hear of more room. */
	const bool had_room_for_all = message->limit >= message->segments;

	follow_growth(message);

	const uint32_t heap = stream_progress(run, message, gained);
	const bool forwards = message->outputs_live;

	if (forwards)
		publish_progress(message);
	if (forwards && message->segments <= FEW_SEGMENTS && gained == 1 && had_room_for_all)
		run->in.envelope.flags |= WIRE_QUIET;

	const uint32_t frames = conclude(run, connection, message);
	/* It has failed here but goes on to other hosts, which its receive must not hold back. */
	const bool must_let_go = message->status && message->receive && !message->broken;

	lock_release(lock);
	if (heap)
		event_post(heap);
	if (forwards)
		message_poke_outputs(visit->message);
	want_frames(run, visit->connection, frames);
	if (must_let_go && visit->phase == PHASE_DONE)
		return message_review(visit->message, false);
	/* If a forward has taken the frame after all, the report needs another. */
	return visit->replying && visit->turn ? message_review(visit->message, true) : 0;
}

#endif
