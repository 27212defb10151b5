/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The tick: the node service rings the doorbell, and every descriptor in use is looked at. It is
 * the only source of time, and the net under every hint that may be lost.
 */
#ifndef SPINET_BPF_TICK_H
#define SPINET_BPF_TICK_H

#include "acknowledge.h"
#include "command.h"

/* Milliseconds between probes, unless the round trip needs more. A link may soon return. */
#define LONGEST_BACKOFF	      256U
#define PATIENCE_WITH_TICKETS 16U

/* A peer that says nothing for so many timeouts has its window started afresh. */
#define TIMEOUTS_TO_RESTART 8U

/* ---- Under the connection's lock ---- */

INLINE bool timer_expires(struct run *run, const struct connection *connection, struct timer *timer)
{
	const uint32_t now = spinet_node.clock;
	const bool expires = !timer->progressed && !is_after(timer->deadline, now);

	if (timer->progressed || expires) {
		const uint32_t first = first_timeout(connection);
		const uint32_t doubled = expires ? MIN(2U * timer->backoff, LONGEST_BACKOFF) : 0;

		timer->backoff = (uint16_t)MAX(first, doubled);
		timer->deadline = now + timer->backoff;
		timer->progressed = false;
	}
	run->next_tick = MIN(run->next_tick, timer->deadline - now);
	return expires;
}

/* Closes a connection that has had something in flight, and heard nothing, for too long. */
INLINE void watch_silence(struct run *run, struct connection *connection)
{
	const uint32_t now = spinet_node.clock;

	if (connection->heard || spinet_node.ticks - connection->seen_at_tick > 1 ||
	    connection->state != CONNECTION_OPEN)
		connection->heard_at = now;
	if (connection->seen_at_tick != spinet_node.ticks)
		connection->promised_afresh = false;
	connection->heard = false;
	connection->seen_at_tick = spinet_node.ticks;
	if (now - connection->heard_at <= SILENCE_LIMIT)
		return;
	connection->close_status = SPINET_PEER_SILENT;
	atomic_compare_swap(connection->state, CONNECTION_OPEN, CONNECTION_CLOSED);
	run->visit.failure = SPINET_PEER_SILENT;
}

/* Promised frames may have been lost. While tickets wait, they are more likely late. */
INLINE void doubt_promise(struct connection *connection, const struct timer *timer)
{
	if (connection->promised_afresh ||
	    (READ_ONCE(spinet_node.tickets.owed) && timer->backoff < PATIENCE_WITH_TICKETS))
		return;
	connection->promised = 0;
	connection->promised_afresh = true;
}

INLINE bool is_behind_refusal(const struct connection *connection, const struct send *send)
{
	return (connection->stuck & STUCK_FOR_ROOM) && send->state != SEND_OPEN &&
	       (send->state == SEND_WAITING || is_after(send->sequence, connection->peer_turn));
}

/* An application's send waits for room, unless those that wait behind it may be what holds it. */
INLINE bool has_limited_patience(const struct connection *connection, const struct send *send)
{
	return !send->plan.operation || ((connection->stuck & STUCK_BEFORE_ABORTS) &&
					 send->sequence == connection->peer_turn);
}

INLINE void watch_stall(struct connection *connection, struct send *send)
{
	const bool is_unanswered = send->in_flight && send->base < send->furthest;
	const bool is_behind = is_behind_refusal(connection, send);

	if (is_behind && send->stalled_turn != connection->peer_turn) {
		send->stalled_turn = connection->peer_turn;
		send->stalled_for = 0;
	}
	if (is_behind && send->status && !send->plan.operation)
		connection->stuck |= STUCK_BEFORE_ABORTS;
	if (is_unanswered || (is_behind && !send->plan.operation) ||
	    (send->held == WIRE_BUSY && has_limited_patience(connection, send)))
		send->stalled_for += send->timer.backoff;
	if (send->stalled_for > LONGEST_STALL)
		send_abort(send, is_unanswered ? SPINET_STALLED : SPINET_NO_RESOURCES);
}

/*
 * An abort that must wait for its turn may wait for ever, and its parent may be what holds the
 * room. So the parent is let go. Says whether it is to be told, by run->plan and run->event.
 */
INLINE bool send_leave_parent(struct run *run, const struct connection *connection,
			      struct send *send)
{
	if (!send->status || !send->plan.parent || !is_behind_refusal(connection, send))
		return false;
	COPY(run->plan, send->plan);
	run->event = (struct event){ .status = send->status, .stage = 1, .value = UINT64_MAX };
	send->plan.parent = send->plan.follows = 0;
	return true;
}

/*
 * A probe's answer shows what was lost. A send that only waits for the window has lost nothing, and
 * the probes of many such would keep the window full. But the round ends only with the timed one.
 */
INLINE bool needs_probe(const struct connection *connection, const struct send *send,
			uint32_t index)
{
	return send->in_flight || !send->demand || connection->timed == index;
}

INLINE void send_time_out(struct run *run, struct connection *connection, struct send *send,
			  uint32_t index)
{
	if (send->in_flight || send->held == WIRE_BUSY)
		spinet_node.trouble = true;
	run->counters.timeouts += send->in_flight > 0;
	doubt_promise(connection, &send->timer);
	send->timed_out = true;
	watch_stall(connection, send);
	if (send->in_flight && spinet_node.clock - connection->heard_at >
				       TIMEOUTS_TO_RESTART * first_timeout(connection))
		restart_window(connection);
	if (send->state == SEND_OPEN) {
		send->owes_probe |= needs_probe(connection, send, index);
	} else {
		note_losses(connection, send->in_flight);
		send->held = 0;
		send_fit(connection, send);
		send_rewind(send);
	}
}

/* ---- Not under a lock ---- */

GLOBAL int tick_send(uint32_t index)
{
	struct run *run = this_run();
	struct send *send = send_at(index);
	const uint32_t handle = READ_ONCE(send->connection);
	struct connection *connection = connection_at(handle);

	if (!handle)
		return 0;

	struct lock *lock = lock_connection(handle);

	if (send->connection != handle) {
		lock_release(lock);
		return 0;
	}
	watch_silence(run, connection);
	send_catch_up(send);
	/* No receiver has heard of a send that is still waiting, so an abort ends it at once. */
	if ((atomic_load(connection->state) == CONNECTION_CLOSED && !send->reply) ||
	    (send->status && send->state == SEND_WAITING)) {
		send_retire(connection, send, index);
		lock_release(lock);
		return send_end(index, handle,
				send->status ? SPINET_ABORTED : connection->close_status, 0,
				UINT64_MAX);
	}
	if (index == connection->queues[QUEUE_PARKED].head && !connection->gets) {
		get_unpark(connection);
		send->timer.progressed = true;
	}
	if (send->timer.progressed)
		send->stalled_for = 0;
	if (timer_expires(run, connection, &send->timer))
		send_time_out(run, connection, send, index);
	send_schedule(connection, send, index);

	const uint32_t frames = promise_frames(connection);
	const bool has_left = send_leave_parent(run, connection, send);

	lock_release(lock);
	want_frames(run, handle, frames);
	if (has_left)
		output_end(&run->plan, &run->event);
	return 0;
}

GLOBAL int tick_message(uint32_t index)
{
	struct run *run = this_run();
	struct message *message = message_at(index);
	const uint32_t handle = READ_ONCE(message->connection);
	struct connection *connection = connection_at(handle);
	bool report = false;

	if (!handle)
		return 0;

	struct lock *lock = lock_connection(handle);

	if (message->connection == handle && message->published) {
		watch_silence(run, connection);
		/*
		 * A last report is repeated unasked, as its sender may have stopped asking. And
		 * packets get no answer while a handler waits for room, which must not be taken for
		 * silence.
		 */
		report = timer_expires(run, connection, &message->timer) &&
			 (message_has_ended(message) || message->reporting ||
			  message_is_ripe(message) || message->greeting);
		if (report)
			doubt_promise(connection, &message->timer);
	}
	lock_release(lock);
	run->next_tick = MIN(run->next_tick, LONGEST_BACKOFF);
	return message_review(index, report);
}

/* Ends a posted receive whose application, or the peer that it waits for, has gone. */
GLOBAL int tick_receive(uint32_t index)
{
	const struct receive *receive = receive_at(index);
	const uint32_t operation = READ_ONCE(receive->operation);
	const uint32_t heap = READ_ONCE(receive->heap);
	const uint32_t from = READ_ONCE(receive->from);
	uint8_t status = from ? connection_status(from) : SPINET_OK;

	if (!READ_ONCE(heap_at(heap)->open))
		status = SPINET_ABORTED;
	if (!heap || !status || READ_ONCE(receive->state) == RECEIVE_CLOSED)
		return 0;
	return receive_change(index, heap, operation, status, 0);
}

static long send_step(uint32_t turn, void *frame SPIN_UNUSED)
{
	tick_send(turn + 1);
	return LOOP_CONTINUE;
}

static long message_step(uint32_t turn, void *frame SPIN_UNUSED)
{
	tick_message(turn + 1);
	return LOOP_CONTINUE;
}

static long receive_step(uint32_t turn, void *frame SPIN_UNUSED)
{
	tick_receive(turn + 1);
	return LOOP_CONTINUE;
}

static long faulted_step(uint32_t turn, void *frame SPIN_UNUSED)
{
	uint16_t *place = ELEMENT(spinet_node.faulted, turn);
	const uint32_t connection = READ_ONCE(*place);

	if (connection) {
		WRITE_ONCE(*place, 0);
		ticket_add(TICKET_WAKE, connection, 1);
	}
	return LOOP_CONTINUE;
}

INLINE void tick(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct heap *own = heap_at(0);
	const uint32_t now = READ_ONCE(spinet_node.clock);

	/* Any application can ask for a tick, so each step of the clock has one at most. */
	if ((now == READ_ONCE(spinet_node.ticked_at) && !READ_ONCE(spinet_node.has_loaded)) ||
	    atomic_swap(own->reading, 1)) {
		run->visit.ticketed = READ_ONCE(spinet_node.tickets.owed) > 0;
		return;
	}
	spinet_node.ticked_at = now;
	run->next_tick = NO_DEADLINE;
	tickets_review(run);
	take_census();
	if (READ_ONCE(spinet_node.has_loaded) && atomic_swap(spinet_node.has_loaded, 0))
		repeat(frame, FAULTED_CONNECTIONS, faulted_step);
	repeat(frame, READ_ONCE(spinet_node.pools[POOL_SENDS].highest), send_step);
	repeat(frame, READ_ONCE(spinet_node.pools[POOL_MESSAGES].highest), message_step);
	if (READ_ONCE(spinet_node.closing))
		repeat(frame, READ_ONCE(spinet_node.pools[POOL_RECEIVES].highest), receive_step);
	if (run->visit.failure)
		tell_service();
	/* Beginning after the last one, so that a heap with endless commands holds up no other. */
	if (READ_ONCE(spinet_node.backlog) && atomic_swap(spinet_node.backlog, 0))
		spinet_node.next_heap = read_commands(frame, spinet_node.next_heap, NODE_HEAPS) + 1;
	spinet_node.next_tick = run->next_tick;
	atomic_add(spinet_node.ticks, 1);
	atomic_swap(own->reading, 0);
}

#endif
