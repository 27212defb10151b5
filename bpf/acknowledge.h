/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a report means to a sender: segments acknowledged or lost, "not now", and the end. */
#ifndef SPINET_BPF_ACKNOWLEDGE_H
#define SPINET_BPF_ACKNOWLEDGE_H

#include "message.h"
#include "word.h"

/* ---- Under the connection's lock ---- */

INLINE void take_progress(struct connection *connection, struct send *send,
			  const struct wire_header *in)
{
	if (!send->started || in->report.limit > send->limit)
		send->timer.progressed = true;
	/* What the receiver had no room for is tried again when a later probe is answered. */
	if (!send->started || is_after(in->serial, send->rewound_serial))
		send->held = 0;
	send->limit = send->started ? MAX(send->limit, in->report.limit) : in->report.limit;
	send->started = true;
	merge_done(send, in);
	if (in->serial - send->answered <= send->serial - send->answered)
		send->answered = in->serial;
	find_losses(connection, send);
}

INLINE void take_refusal(struct send *send, const struct wire_header *in)
{
	const uint8_t state = in->report.state;
	const bool is_news =
		state == WIRE_PENDING ? !send->started : is_after(in->serial, send->rewound_serial);

	if (!is_news)
		return;
	send_rewind(send);
	if (state != WIRE_EARLY && !(send->status && send->state == SEND_OPEN))
		send->held = state;
}

/* The message at the turn may have backed off while it was behind. Its own wait begins only now. */
INLINE void note_no_room(struct connection *connection)
{
	const uint32_t index = *ELEMENT(connection->send_places, connection->peer_turn);

	send_at(index)->timer.progressed |= !(connection->stuck & STUCK_FOR_ROOM);
	connection->stuck |= STUCK_FOR_ROOM;
}

INLINE void pass_turn(struct connection *connection, uint32_t turn)
{
	if (is_after(turn, connection->peer_turn) && !is_after(turn, connection->next_sequence)) {
		connection->peer_turn = turn;
		connection->stuck = connection->hurried = false;
	}
}

/* Every report says which message the receiver opens next. */
INLINE void take_turn(struct connection *connection, const struct wire_header *in)
{
	const uint32_t turn = in->report.turn;

	pass_turn(connection, turn);
	if (in->message || in->report.state == WIRE_ENDED || turn != connection->peer_turn ||
	    !(connection->taken & place_bit(turn)) || turn == connection->next_sequence)
		return;
	/* One that must only be cut anew needs frames for all its segments, and holds nobody up. */
	if (in->report.state == WIRE_BUSY)
		note_no_room(connection);
	else if (in->sequence != turn || !in->report.unit)
		connection->stuck |= STUCK_FOR_TURN;
}

/* A later message has overtaken the one that the receiver waits for: that was probably lost. */
INLINE void hurry_turn(struct connection *connection)
{
	const uint32_t index = *ELEMENT(connection->send_places, connection->peer_turn);
	struct send *send = send_at(index);

	connection->hurried = true;
	send_rewind(send);
	send_schedule(connection, send, index);
}

/* The function that the message at the turn was turned away for is resident now. */
INLINE void take_readiness(struct connection *connection, const struct wire_header *in)
{
	const uint32_t turn = in->report.turn;

	if (turn != connection->peer_turn || turn == connection->next_sequence ||
	    !(connection->taken & place_bit(turn)))
		return;
	send_at(*ELEMENT(connection->send_places, turn))->held = 0;
	connection->stuck |= STUCK_FOR_TURN;
	connection->hurried = false;
}

/* Returns false for a report that is older than what the send knows. */
INLINE bool take_handle(struct connection *connection, struct send *send,
			const struct wire_header *in)
{
	if (send->state == SEND_OPEN)
		return in->message != 0;
	if (in->report.state == WIRE_EARLY && in->report.unit) {
		*unit_of(connection, send) = in->report.unit;
		send_fit(connection, send);
	}
	if (in->message) {
		/* The packet that opened it may have been of an earlier cut. */
		if (in->segment_size > connection->largest_cut)
			return false;
		if (in->segment_size != send->segment_size)
			send_cut(send, in->segment_size);
		send_leave_state(connection, send);
		send->state = SEND_OPEN;
		send->message = in->message;
		send->asked = false;
		guard_tail(connection, send);
		send->timer.progressed = true;
	}
	return true;
}

/* Its last report brings a value. */
INLINE bool wants_answer(const struct send_plan *plan)
{
	return plan->envelope.operation == WIRE_ATOMIC ||
	       (plan->envelope.operation == WIRE_GET && plan->size <= WIRE_SHORT_GET);
}

/* Nothing finds the send after this. The caller ends it once the lock is released. */
INLINE void send_retire(struct connection *connection, struct send *send, uint32_t index)
{
	if (needs_reply(&send->plan) && send->queue != QUEUE_PARKED)
		get_leave(connection);
	send_withdraw(connection, send, index);
	connection->handler_sends -= !send->plan.operation;
	send->connection = 0;
}

/* ---- Not under a lock ---- */

INLINE void describe_send(struct run *run, uint8_t kind, const struct send *send, uint32_t handle)
{
	run->event = (struct event){
		.kind = kind,
		.operation = send->plan.operation,
		.connection = handle,
		.tag = send->plan.envelope.tag,
		.length = send->plan.envelope.length,
	};
}

/* Under the lock: notes why and where the first of a message's outputs has failed. */
INLINE void blame_output(struct message *message, uint32_t output, const struct event *end)
{
	/* The message that brings vector A is no stage of its own, to the origin. */
	const bool stands_in = is_fed_from_scratchpad(message);

	if (stands_in && end->status != SPINET_MISSED && !message->status)
		message->status = end->status;
	message->cause = end->status == SPINET_MISSED ? end->cause : end->status;
	message->answer = wire_culprit(end->stage - stands_in,
				       (uint64_t)end->offset * message->output_count + output);
}

/* Tells a message how one of its outputs has ended. */
INLINE void output_end(const struct send_plan *plan, const struct event *end)
{
	const uint32_t index = plan->parent;
	struct message *parent = message_at(index);
	struct output *output = ELEMENT(parent->outputs, plan->output);
	struct lock *lock = lock_connection(parent->connection);
	/* A forward that is no branch of a tree counts as this host's own delivery. */
	const uint64_t missed = output->first ? end->value : end->status != SPINET_OK;

	output->freed = UINT32_MAX;
	parent->missed |= (missed & low_bits(output->hosts)) << (output->first & 63);
	if (end->status && !parent->cause)
		blame_output(parent, plan->output, end);
	parent->outputs_live--;
	/* The rest of a message would come in vain once nothing takes its output. */
	if (end->status && parent->sink == SINK_ONWARD && !parent->outputs_live &&
	    parent->published)
		message_break(parent, SPINET_MISSED);

	const bool ended = message_has_ended(parent);

	lock_release(lock);
	message_review(index, ended);
}

/*
 * Tells whoever waits for a retired send how it ended, and frees it. `value` is its event's. Only a
 * report, in run->in, gives a `cause`.
 */
GLOBAL int send_end(uint32_t index, uint32_t handle, uint32_t status, uint32_t cause,
		    uint64_t value)
{
	struct run *run = this_run();
	const struct send *send = send_at(index);

	describe_send(run, EVENT_DELIVERED, send, handle);
	/* An abort that came too late changes nothing; one that came in time is the reason. */
	run->event.status =
		status == SPINET_ABORTED && send->status ? send->status : (uint8_t)status;
	run->event.cause = (uint8_t)cause;
	run->event.value = value;
	run->event.stage = status != SPINET_OK;
	if (status == SPINET_MISSED && cause) {
		run->event.stage += (uint8_t)(run->in.report.answer >> 32);
		run->event.offset = (uint32_t)run->in.report.answer;
	}
	run->counters.sends_failed += status != SPINET_OK;
	if (send->plan.counter && !status)
		counter_add(send->plan.heap, send->plan.counter, 1);
	if (send->plan.operation) {
		atomic_add(heap_at(send->plan.heap)->sends, -1);
		event_post_last(send->plan.heap, send->plan.tally);
	}
	if (send->plan.buffer)
		pool_put(POOL_BUFFERS, send->plan.buffer);
	if (send->plan.parent)
		output_end(&send->plan, &run->event);
	return pool_put(POOL_SENDS, index);
}

/* Ends a retired send by the report in run->in. */
INLINE void send_conclude(const struct wire_header *in)
{
	const struct send_plan *plan = &send_at(in->send)->plan;
	const struct wire_report *report = &in->report;
	uint32_t status = report->status;
	uint64_t value = report->missed;

	if (wants_answer(plan) && !status && report->has_answer) {
		value = report->answer;
		word_write(plan->heap, plan->source.address, (uint32_t)plan->size, value);
	} else if (plan->envelope.operation == WIRE_GET ||
		   plan->envelope.operation == WIRE_ATOMIC) {
		/* To its target, a get's reply is a forward. */
		status = status == SPINET_MISSED ? report->cause : status;
		status = status ? status : SPINET_INVALID;
	}
	send_end(in->send, in->connection, status, report->cause, value);
}

enum sequel {
	SEQUEL_NONE,
	SEQUEL_EVENT,  /* post run->event */
	SEQUEL_PARENT, /* its ring has more room */
	SEQUEL_END,
	SEQUEL_AGAIN, /* its message has ended, but it will make another */
};

/* Under the lock: who must learn that the send's first `before` bytes have become more. */
INLINE uint32_t progress_sequel(struct run *run, struct send *send, uint32_t base, bool was_started)
{
	const struct send_plan *plan = &send->plan;
	const uint64_t before = (uint64_t)base * send->segment_size;
	const uint64_t after = (uint64_t)send->base * send->segment_size;
	const bool whole = send->base == send->segments;

	if (plan->follows && !whole && (before ^ after) >> FREED_SHIFT) {
		ELEMENT(message_at(plan->parent)->outputs, plan->output)->freed =
			(uint32_t)(after >> FREED_SHIFT);
		return SEQUEL_PARENT;
	}
	if (!plan->operation || (was_started && base == send->base) ||
	    !(whole || is_progress(&plan->source, before, after)))
		return SEQUEL_NONE;
	describe_send(run, whole ? EVENT_SENT : EVENT_PROGRESS, send, send->connection);
	run->event.value = whole ? 0 : after;
	return SEQUEL_EVENT;
}

/* Under the lock. */
INLINE uint32_t take_report(struct run *run, struct connection *connection, struct send *send)
{
	const struct wire_header *in = &run->in;
	const uint32_t base = send->base;
	const bool was_started = send->started;
	uint32_t sequel = SEQUEL_NONE;

	if (in->report.state == WIRE_ENDED && !send->reply) {
		if (get_must_ask_again(send, &in->report)) {
			get_take_back(connection, send, in->send);
			return SEQUEL_AGAIN;
		}
		send_retire(connection, send, in->send);
		return SEQUEL_END;
	}
	if (in->report.state == WIRE_ENDED) {
		send_abort(send, SPINET_ABORTED);
		send_schedule(connection, send, in->send);
		return SEQUEL_NONE;
	}
	/* One that wants an answer keeps its place: vacate_place() relies on that. */
	if ((in->message && wants_answer(&send->plan)) || !take_handle(connection, send, in))
		return SEQUEL_NONE;
	if (in->report.state != WIRE_RECEIVING) {
		take_refusal(send, in);
	} else if (in->message && in->index <= MIN(send->furthest, send->segments)) {
		take_progress(connection, send, in);
		sequel = progress_sequel(run, send, base, was_started);
	}
	send_schedule(connection, send, in->send);
	return sequel;
}

/* Lets the receiver free a message that it has kept. If this is lost, it reports again. */
INLINE void reply_forget(struct run *run, const struct connection *connection)
{
	begin_packet(&run->out, connection, WIRE_FORGET);
	run->out.sequence = run->in.sequence;
	run->out.message = run->in.message;
	run->visit.replying = true;
}

/* Takes in the report in run->in. */
GLOBAL int acknowledge(void)
{
	struct run *run = this_run();
	const struct wire_header *in = &run->in;
	struct connection *connection = connection_at(in->connection);
	struct send *send = send_at(in->send);
	uint32_t sequel = SEQUEL_NONE;

	if (in->send && ends_round(in))
		end_round();

	struct lock *lock = lock_connection(in->connection);

	connection->heard = true;
	obey_grant(connection, &in->report);
	if (in->report.state == WIRE_READY)
		take_readiness(connection, in);
	else
		take_turn(connection, in);
	if (send->connection == in->connection && send->sequence == in->sequence &&
	    send->state != SEND_WAITING && in->send < NODE_SENDS) {
		run->visit.heap = send->plan.heap;
		run->visit.message = send->plan.parent;
		sequel = take_report(run, connection, send);
	}
	OPAQUE(sequel);
	if (connection->stuck && !connection->hurried &&
	    (in->report.state == WIRE_EARLY || in->report.state == WIRE_READY) &&
	    (connection->taken & place_bit(connection->peer_turn)))
		hurry_turn(connection);

	/* Other work may have taken the first forget's frame. It must not take every one's. */
	const bool is_kept =
		in->report.state == WIRE_ENDED && (in->report.status || in->report.has_answer);
	const uint32_t frames = is_kept && sequel == SEQUEL_NONE ? 0 : promise_frames(connection);

	lock_release(lock);
	want_frames(run, in->connection, frames);
	if (sequel == SEQUEL_EVENT)
		event_post(run->visit.heap);
	else if (sequel == SEQUEL_PARENT)
		message_review(run->visit.message, false);
	else if (sequel == SEQUEL_END)
		send_conclude(in);
	if (is_kept)
		reply_forget(run, connection);
	return 0;
}

#endif
