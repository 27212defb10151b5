/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opening a message: its header handlers, then its match. The CPU that does it holds the
 * connection's turn, which keeps headers in sending order without a lock across a handler.
 */
#ifndef SPINET_BPF_OPEN_H
#define SPINET_BPF_OPEN_H

#include "remote.h"

/* Both are asked for at once, so that they load together. */
INLINE int summon_stages(const struct message *message)
{
	const uint32_t named = message->stages[STAGE_NAMED].slot;
	const uint32_t attached = message->stages[STAGE_ATTACHED].slot;
	const int first = slot_at(named)->residence ? summon_for_turn(named) : SPINET_OK;
	const int second = slot_at(attached)->residence ? summon_for_turn(attached) : SPINET_OK;

	return first ? first : second;
}

/* In place of a status: its sender must cut it anew, for the function of the visit's slot. */
enum {
	MISCUT = NOT_NOW - 1
};

/* Chooses the message's functions. Returns a status, NOT_NOW or MISCUT. */
INLINE int choose_stages(struct xdp_md *frame, struct run *run, struct message *message)
{
	const struct wire_envelope *envelope = &message->envelope;
	const uint16_t slot = run->visit.slot;

	if (run->in.kind == WIRE_ABORT)
		return SPINET_ABORTED;
	if (envelope->hops > WIRE_MAX_HOPS)
		return SPINET_LOOP;
	if (envelope->operation > WIRE_ACTIVE ||
	    (envelope->operation == WIRE_RECYCLE && run->visit.link))
		return SPINET_INVALID;
	if (!is_matched(envelope->operation)) {
		message->stages[STAGE_ATTACHED].slot = slot;
		run->visit.stage = STAGE_ATTACHED;
		return envelope->function && !slot ? SPINET_NO_FUNCTION : summon_stages(message);
	}
	if (envelope->operation == WIRE_SEND && envelope->function) {
		const uint32_t named =
			library_slot(envelope_function(envelope), run->visit.endpoint);

		if (!named)
			return SPINET_NO_FUNCTION;
		if (is_miscut_for(message, named))
			return SPINET_INVALID;
		message->stages[STAGE_NAMED].slot = (uint16_t)named;
	}
	if (!slot)
		return SPINET_NO_FUNCTION;

	const int status = find_route(frame, run);

	if (status)
		return status;
	if (is_miscut_for(message, run->visit.slot))
		return MISCUT;
	message->stages[STAGE_ATTACHED].slot = run->visit.slot;
	return summon_stages(message);
}

/* A full list must not hold back the messages that would never join it: those are what drain it. */
INLINE bool has_room_to_match(const struct visit *visit, const struct message *message)
{
	const struct endpoint *endpoint = endpoint_at(visit->endpoint);
	const uint32_t heap = READ_ONCE(endpoint->heap);

	if (!is_matched(message->envelope.operation) || visit->target_count ||
	    message->call.vectors[VECTOR_C].length)
		return true;
	return !arrivals_are_full(heap) && !seeker_is_behind(heap) &&
	       (READ_ONCE(endpoint->pending_count) < MAX_PENDING ||
		match_message(visit->message, MATCH_LOOK));
}

INLINE bool reserve_for_header(const struct visit *visit, const struct message *message)
{
	const struct function_traits *named = traits_of(&message->stages[STAGE_NAMED]);
	const struct function_traits *attached = traits_of(&message->stages[STAGE_ATTACHED]);
	const uint32_t first = named->sends[HANDLER_HEADER];
	const uint32_t second = (uint32_t)attached->sends[HANDLER_HEADER] + visit->target_count;
	const uint32_t sends = first + second;
	const uint32_t events =
		(uint32_t)named->events[HANDLER_HEADER] + attached->events[HANDLER_HEADER];

	return !(sends | events) ||
	       visit_reserve(sends, events, (uint32_t)(first > 0) + (second > 0),
			     store_pool(message->most));
}

/* Gives the turn back, with nothing done. */
INLINE void refuse_for_now(struct run *run, bool is_miscut)
{
	struct connection *connection = connection_at(run->visit.connection);
	struct lock *lock = lock_connection(run->visit.connection);

	/* Under the lock, for a CPU that has found the descriptor and will look at it again. */
	if (run->visit.message)
		message_at(run->visit.message)->connection = 0;
	connection->opening = false;
	connection->refused_turn |= !is_miscut;
	reply_without_message(run, connection, is_miscut ? WIRE_EARLY : WIRE_BUSY);
	if (is_miscut)
		run->out.report.unit = slot_at(run->visit.slot)->traits.unit;
	lock_release(lock);
	run->visit.phase = PHASE_DONE;
}

/* Returns a status, NOT_NOW or MISCUT. An access is made last, as it cannot be taken back. */
GLOBAL int accept_message(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct message *message = message_at(run->visit.message);
	const int status = choose_stages(frame, run, message);

	if (status)
		return status;

	const struct function_traits *traits = traits_of(&message->stages[STAGE_ATTACHED]);

	if (traits->emits)
		message->most = MAX(message->most, longest_output(traits, message));
	if (!has_room_to_match(&run->visit, message) || lacks_detour(message) ||
	    !reserve_for_header(&run->visit, message))
		return NOT_NOW;
	if (!is_matched(message->envelope.operation))
		return accept_access(frame);
	return message->call.vectors[VECTOR_C].length && !run->visit.target_count ?
		       accept_into_scratchpad() :
		       SPINET_OK;
}

/* An abort has to open its message. It must get through to a full node, to end a cycle of them. */
#define MESSAGES_FOR_ABORTS 1U

/* Makes the descriptor. After this, the message cannot be told "not now". */
GLOBAL int begin_message(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	const struct wire_header *in = &run->in;
	const uint32_t index =
		pool_take(POOL_MESSAGES, 0, in->kind == WIRE_ABORT ? 0 : MESSAGES_FOR_ABORTS);
	struct message *message = message_at(index);

	if (!index) {
		refuse_for_now(run, false);
		return false;
	}
	clear_words(message, offsetof(struct message, outputs));
	/* A short message uses one word, and its reports show two. */
	clear_words(message->words, 2 * sizeof(message->words[0]));
	if (in->envelope.length > 63ULL * in->segment_size)
		CLEAR(message->words);
	COPY(message->envelope, in->envelope);
	message->sequence = in->sequence;
	message->send = in->send;
	message->segment_size = in->segment_size;
	message->segments = segments_in(in->envelope.length, in->segment_size);
	message->serial = in->serial - 1;
	message->endpoint = visit->endpoint;
	message->holds = 1;
	message->timer.progressed = true;
	message->match_tag = in->envelope.tag;
	message->placed = message->most = in->envelope.length;
	WRITE_ONCE(message->connection, in->connection);
	visit->message = (uint16_t)index;

	const int status = accept_message(frame);

	if (status < 0) {
		release_reserved(visit);
		refuse_for_now(run, status == MISCUT);
		pool_put(POOL_MESSAGES, index);
		return false;
	}
	visit->status = (uint8_t)status;
	run->counters.drops.loop += visit->status == SPINET_LOOP;
	visit->broken = visit->status != SPINET_OK;
	return true;
}

/* Decides where the bytes go, by the attached function's verdict. Returns a status. */
GLOBAL int route_message(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	struct message *message = message_at(visit->message);

	if (stage_emits(&message->stages[STAGE_ATTACHED]))
		message->emitter = STAGE_ATTACHED;
	if (!is_matched(message->envelope.operation) || visit->verdict == SPIN_CONSUME ||
	    visit->receive)
		return SPINET_OK;
	if (is_fed_from_scratchpad(message))
		return feed_from_scratchpad();
	if (visit->target_count) {
		message->sink = SINK_ONWARD;
		return forward_to_targets(frame, message->envelope.tag);
	}
	if (visit->asked && visit->verdict != SPIN_PENDING)
		return SPINET_NO_RECEIVE;
	message->waiting = true;
	return SPINET_OK;
}

/*
 * Keeps a message that is all in the packet at hand, so that its sender has its buffer back and its
 * receive need not ask for it. Handlers' half of the node's buffers is left to them.
 */
GLOBAL int buffer_message(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct message *message = message_at(run->visit.message);
	const uint64_t length = message->envelope.length;

	if (is_open_ended(&message->envelope))
		return 0;
	message->is_buffered = !length;
	if (run->in.kind != WIRE_SEGMENT || message->segments != 1 || run->in.index ||
	    run->payload_length != length)
		return 0;
	message->buffer = (uint16_t)pool_take(POOL_BUFFERS, 0, NODE_BUFFERS / 2);
	if (message->buffer)
		chunk_write(frame, 0, buffer_address(message->buffer), run->payload_at,
			    run->payload_length);
	message->is_buffered = run->visit.is_replay = message->buffer != 0;
	return 0;
}

/* Matches the message, or lists it. From then on another CPU may bind it to a receive. */
INLINE void find_receive(struct xdp_md *frame, struct run *run, struct message *message)
{
	struct visit *visit = &run->visit;
	int receive = visit->receive;

	if (!receive && !message->waiting)
		return;
	message->waiting = true;
	message->holds++;
	if (!receive && !visit->asked)
		receive = match_message(visit->message, MATCH_TAKE);
	if (!receive) {
		buffer_message(frame);
		message->flow_controlled = !message->is_buffered;
		receive = match_message(visit->message, MATCH_TAKE_OR_WAIT);
	}
	if (receive == MATCH_LISTED) {
		run->counters.messages_pending++;
		run->counters.messages_buffered += message->is_buffered;
		return;
	}
	message->flow_controlled = false;
	if (receive) {
		message_bind(visit->message, (uint32_t)receive);
	} else {
		message->waiting = false;
		message->holds--;
		message_fail(message, SPINET_NO_RESOURCES);
	}
}

/*
 * Under the lock. A short message is not reported until its forwards end. But its sender keeps a
 * place for it meanwhile, so it is due a report well before that place comes round. Gives it, or 0.
 */
INLINE uint32_t overdue_message(const struct connection *connection)
{
	const uint32_t sequence = connection->turn - WIRE_PLACES / 2;
	const uint32_t index = *ELEMENT(connection->message_places, sequence);
	const struct message *message = message_at(index);

	return message->connection == connection->handle && message->sequence == sequence &&
			       message->completed && message->segments <= FEW_SEGMENTS ?
		       index :
		       0;
}

/*
 * Under the lock. A sender keeps its place until it has the answer, so a place that is taken again
 * stands for a forget. Gives the message to free, or 0.
 */
INLINE uint32_t vacate_place(struct connection *connection)
{
	const uint32_t index = *ELEMENT(connection->message_places, connection->turn);
	struct message *message = message_at(index);

	if (message->connection != connection->handle ||
	    message->sequence != connection->turn - WIRE_PLACES || !message->published ||
	    !message->has_answer || !message_has_ended(message))
		return 0;
	message_retire(connection, message, index);
	return index;
}

/* Passes the turn on, and lets the message's other packets find it. */
GLOBAL int publish(struct xdp_md *frame)
{
	struct run *run = this_run();
	const struct visit *visit = &run->visit;
	struct connection *connection = connection_at(visit->connection);
	struct message *message = message_at(visit->message);

	record_failure(message, visit);
	message->in_order = (message->stages[STAGE_NAMED].active &&
			     traits_of(&message->stages[STAGE_NAMED])->in_order) ||
			    (message->stages[STAGE_ATTACHED].active &&
			     traits_of(&message->stages[STAGE_ATTACHED])->in_order);
	find_receive(frame, run, message);

	struct lock *lock = lock_connection(visit->connection);
	const uint32_t answered = vacate_place(connection);

	*ELEMENT(connection->message_places, connection->turn++) = visit->message;
	message->flow_controlled |= connection->refused_turn;
	message->is_awaited = connection->refused_turn | connection->overtaken;
	connection->opening = connection->refused_turn = connection->overtaken = false;
	connection->faulted_at = 0;
	connection->messages_received++;
	if (visit->broken)
		message->missed =
			UINT64_MAX; /* some of its branches may never have been launched */
	message->published = true;
	message->holds--;
	message_update_limit(message);

	const uint32_t overdue = overdue_message(connection);

	lock_release(lock);
	if (answered)
		message_free(answered);
	keep_ticking();
	return overdue ? message_review(overdue, true) : 0;
}

INLINE void take_verdict(struct visit *visit, struct stage *stage)
{
	stage->active = verdict_goes_on(visit->verdict);
	if (visit->status || stage->active || visit->verdict == SPIN_DEPOSIT)
		return;
	visit->status = visit->verdict == SPIN_DROP ? SPINET_REFUSED : SPINET_HANDLER_FAILED;
	visit->broken = visit->stage == STAGE_NAMED;
}

/* Takes a new message to the next handler (true), or through to its first segment (false). */
GLOBAL int header_step(struct xdp_md *frame)
{
	struct visit *visit = &this_run()->visit;

	if (!visit->message && !begin_message(frame))
		return false;

	struct message *message = message_at(visit->message);

#pragma nounroll
	for (uint32_t turn = 0; turn < STAGE_RECEIVE && visit->stage < STAGE_RECEIVE;
	     turn++, visit->stage++) {
		struct stage *stage = stage_of(message, visit->stage);

		if (visit->called) {
			visit->called = false;
			take_verdict(visit, stage);
		} else if (stage->slot && !visit->status) {
			visit->verdict = SPIN_PROCESS_DATA;
			visit->sink = SINK_NONE;
			visit->asked = false;
			if (has_handler(traits_of(stage), HANDLER_HEADER))
				return call_stage(visit, stage);
			stage->active = true;
		}
	}
	visit->stage = STAGE_ATTACHED;
	if (!visit->status)
		visit->status = (uint8_t)route_message(frame);
	release_reserved(visit);
	publish(frame);
	return admit();
}

/* Takes a matched message to its receive's header handler (true), or on from there (false). */
GLOBAL int greeting_step(void)
{
	struct visit *visit = &this_run()->visit;
	struct message *message = message_at(visit->message);
	struct stage *stage = &message->stages[STAGE_RECEIVE];
	const uint32_t sends = traits_of(stage)->sends[HANDLER_HEADER];
	const uint32_t events = traits_of(stage)->events[HANDLER_HEADER];

	if (visit->called) {
		visit->called = false;
		take_verdict(visit, stage);
		release_reserved(visit);
		end_greeting(true);
		return admit();
	}
	if (!lacks_detour(message) &&
	    (!(sends | events) ||
	     visit_reserve(sends, events, sends > 0, store_pool(message->most))))
		return call_stage(visit, stage);
	visit->phase = PHASE_DONE;
	return end_greeting(false);
}

#endif
