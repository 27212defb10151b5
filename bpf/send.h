/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a send before its end: launch, and what may change meanwhile. */
#ifndef SPINET_BPF_SEND_H
#define SPINET_BPF_SEND_H

#include "get.h"
#include "length.h"
#include "ticket.h"

/*
 * A message of so few segments passes a forwarder in the frames that it came in, and is reported
 * only when its forwards end. No window is smaller. Several such messages that fill one between
 * them, each in part, go on after a timeout.
 */
#define FEW_SEGMENTS LEAST_WINDOW

/* Sends that leave through one port together share a window. */
INLINE uint8_t shared_window(uint32_t siblings)
{
	const uint32_t share = WINDOW / MAX(siblings, 1U);

	return (uint8_t)MAX(share, SMALLEST_WINDOW);
}

/*
 * Starts run->plan, in a descriptor that the caller has taken. It cannot fail: if the connection is
 * closed, the tick ends the send like any other there.
 */
GLOBAL int send_launch(uint32_t index, uint32_t handle, uint64_t ready)
{
	struct run *run = this_run();
	struct connection *connection = connection_at(handle);
	struct send *send = send_at(index);

	clear_words(send, offsetof(struct send, acknowledged));
	COPY(send->plan, run->plan);
	send_begin(send, ready);

	struct lock *lock = lock_connection(handle);

	send->connection = handle;
	connection->handler_sends += !send->plan.operation;
	congestion_begin(connection);
	if (!(connection->in_flight | connection->promised))
		guard_tail(connection, send);
	send_fit(connection, send);
	if (needs_reply(&send->plan))
		get_enter(connection, send, index);
	send_schedule(connection, send, index);

	const uint32_t frames = promise_frames(connection);

	lock_release(lock);
	keep_ticking();
	want_frames(run, handle, frames);
	return 0;
}

/* Under the connection's lock. The send ends when the receiver has said how far the message got. */
INLINE void send_abort(struct send *send, uint8_t status)
{
	if (send->status)
		return;
	send->status = status;
	send->held = 0;
	send->owes_probe = true;
	send->tail_probes = 0;
	send->timer.progressed = true;
	send_rewind(send);
}

/* Under the connection's lock. With no segment to tell the length, a probe does. */
INLINE void send_seal(struct send *send, uint64_t length)
{
	seal_envelope(&send->plan.envelope, length);
	send->segments = segments_in(length, send->segment_size);
	send->timer.progressed = true;
	if (!length) {
		send->owes_probe = true;
		send->asked = false;
	}
}

/* Under the connection's lock: takes in what has become of the send's parent and of its heap. */
INLINE void send_catch_up(struct send *send)
{
	struct message *parent = message_at(send->plan.parent);

	if (send->plan.heap && !READ_ONCE(heap_at(send->plan.heap)->open))
		send_abort(send, SPINET_ABORTED);
	if (!send->plan.parent)
		return;

	/* First this, then the failures: what a failed handler left is never taken as ready. */
	const uint64_t news = send->plan.follows == FOLLOWS_OUTPUT ? atomic_load(parent->output) :
								     atomic_load(parent->ready);
	const uint64_t ready = news & ~READY_IS_ALL;

	if (READ_ONCE(parent->broken) ||
	    (READ_ONCE(parent->status) && send->plan.output >= parent->relays)) {
		send_abort(send, SPINET_ABORTED);
		return;
	}
	if ((news & READY_IS_ALL) && is_open_ended(&send->plan.envelope))
		send_seal(send, ready);
	if (send->plan.follows && ready > send->ready)
		send_set_ready(send, ready);
}

/* Under its lock: whether a frame will come back to it. One that is promised to a report won't. */
INLINE bool awaits_frames(const struct connection *connection)
{
	return connection->in_flight || connection->promised > connection->urgent_count;
}

enum send_change {
	SEND_CATCH_UP, /* harmless on any descriptor, so the caller needs no hold on it */
	SEND_ADVANCE,
	SEND_ABORT,
};

/*
 * The last two are for an application, and apply only if the send is that `operation` of `heap`.
 * `amount` is the bytes that are ready, or the status to end with.
 */
GLOBAL int send_change(uint32_t index, uint32_t change, uint32_t heap, uint32_t operation,
		       uint64_t amount)
{
	struct run *run = this_run();
	struct send *send = send_at(index);
	const uint32_t handle = READ_ONCE(send->connection);
	struct connection *connection = connection_at(handle);
	uint32_t frames = 0;

	if (!handle)
		return 0;

	struct lock *lock = lock_connection(handle);

	if (send->connection == handle) {
		if (change == SEND_CATCH_UP)
			send_catch_up(send);
		else if (send->plan.heap != heap || send->plan.operation != operation)
			change = SEND_CATCH_UP;
		else if (change == SEND_ABORT)
			send_abort(send, (uint8_t)amount);
		else if (amount > send->ready)
			send_set_ready(send, amount);
		send_schedule(connection, send, index);
		/*
		 * A forward's frames come back as reports and take what has become ready meanwhile.
		 * Cloning for each segment instead would cost as much as sending it.
		 */
		if (!send->plan.follows || !awaits_frames(connection) || send->state != SEND_OPEN ||
		    send->status || send->segments <= FEW_SEGMENTS)
			frames = promise_frames(connection);
	}
	lock_release(lock);
	want_frames(run, handle, frames);
	return 0;
}

#endif
