/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What a connection has to send, and how many frames that takes. Everything here runs under the
 * connection's lock. After any change to a send, send_schedule() brings the connection's view of it
 * up to date, and promise_frames() says how many frames to find.
 */
#ifndef SPINET_BPF_SCHEDULE_H
#define SPINET_BPF_SCHEDULE_H

#include "repair.h"

/*
 * A send gives up after so long if its segments vanish though its probes are answered. A handler's
 * also does if it, or the message before it, finds no room, so that a cycle of full nodes ends.
 */
#define LONGEST_STALL 20000U

INLINE uint64_t place_bit(uint32_t sequence)
{
	return 1ULL << (sequence % WIRE_PLACES);
}

/* Until it is open, such a send has one packet in flight, which carries no payload. */
INLINE bool send_must_ask(const struct send *send)
{
	const struct wire_envelope *envelope = &send->plan.envelope;

	return send->status || !send->ready_segments || send->segments > WIRE_EAGER ||
	       send->lacks_frames ||
	       (envelope->data_length && !send->data_fits &&
		envelope->data_length + envelope->length > send->segment_size);
}

/* Probes count too, but only while the send waits for something that their answers tell. */
INLINE uint32_t send_in_flight(const struct send *send)
{
	if (send->held ||
	    (send->state == SEND_OPEN && (send->status || send->base == send->furthest)))
		return 0;
	return (uint16_t)(send->serial - send->answered);
}

INLINE uint32_t send_demand(const struct connection *connection, const struct send *send,
			    uint32_t in_flight)
{
	if (send->held)
		return 0;
	if (send->state != SEND_OPEN && send_must_ask(send))
		return !send->asked + send->tail_probes;
	if (send->status)
		return 0;

	const uint32_t horizon = send_horizon(send);
	const uint32_t unsent =
		(horizon - send->furthest) & (uint32_t)mask_if_less(send->furthest, horizon);
	const uint32_t segments = unsent + send->missing;
	const int32_t wanted = (int32_t)(segments | in_flight ? segments + send->tail_probes : 0);
	const int32_t room =
		(int32_t)(stretched(send->window, (int32_t)connection->least_rtt_us) - in_flight);
	const int32_t demand = MIN(wanted, room);

	return (uint32_t)(demand & ~(demand >> 31));
}

INLINE void send_requeue(struct connection *connection, struct send *send, uint32_t index,
			 uint8_t queue)
{
	if (send->queue == queue)
		return;
	if (send->queue) {
		list_remove(ELEMENT(connection->queues, send->queue), send_nodes, index);
		connection->urgent_count -= send->queue == QUEUE_URGENT;
	}
	send->queue = queue;
	if (queue) {
		list_append(ELEMENT(connection->queues, queue), send_nodes, index);
		connection->urgent_count += queue == QUEUE_URGENT;
	}
}

/* Sets a send's shares of the connection's totals. */
INLINE void send_account(struct connection *connection, struct send *send, uint32_t demand,
			 uint32_t in_flight)
{
	*ELEMENT(connection->demand, send->state) += demand - send->demand;
	count_in_flight(connection, (int32_t)(in_flight - send->in_flight));
	send->demand = (uint16_t)demand;
	send->in_flight = (uint16_t)in_flight;
}

INLINE void send_schedule(struct connection *connection, struct send *send, uint32_t index)
{
	if (send->queue == QUEUE_PARKED)
		return;

	const uint32_t in_flight = send_in_flight(send);
	const uint32_t demand = send_demand(connection, send, in_flight);
	uint8_t queue = QUEUE_NONE;

	send_account(connection, send, demand, in_flight);
	if (send->state == SEND_WAITING)
		queue = QUEUE_WAITING;
	else if (send->state == SEND_OPEN)
		queue = send->owes_probe ? QUEUE_URGENT : demand ? QUEUE_ACTIVE : QUEUE_NONE;
	else if (demand)
		connection->due |= place_bit(send->sequence);
	else
		connection->due &= ~place_bit(send->sequence);
	send_requeue(connection, send, index, queue);
}

/* Takes a send out of the totals of its state, and out of its place. */
INLINE void send_leave_state(struct connection *connection, struct send *send)
{
	send_account(connection, send, 0, 0);
	if (send->state == SEND_OPENING) {
		connection->taken &= ~place_bit(send->sequence);
		connection->due &= ~place_bit(send->sequence);
	}
}

/* And out of all else by which the connection knows it. */
INLINE void send_withdraw(struct connection *connection, struct send *send, uint32_t index)
{
	send_leave_state(connection, send);
	send_requeue(connection, send, index, QUEUE_NONE);
	if (connection->timed == index)
		connection->timed = 0;
}

INLINE void send_set_ready(struct send *send, uint64_t bytes)
{
	send->ready = bytes;
	send->ready_segments =
		segments_within(bytes, send->plan.envelope.length, send->segment_size);
}

/* On a descriptor whose progress has been cleared. */
INLINE void send_begin(struct send *send, uint64_t ready)
{
	send->ready = ready;
	send->limit = WIRE_EAGER;
	send->window = send->plan.window;
	send->timer.progressed = true;
}

/* Only while nothing is acknowledged. */
INLINE void send_cut(struct send *send, uint32_t segment_size)
{
	send->segment_size = (uint16_t)segment_size;
	send->segments = segments_in(send->plan.envelope.length, segment_size);
	send_set_ready(send, send->ready);
	send_rewind(send);
}

/*
 * A message whose header data and payload do not fit one packet asks first. That round trip is much
 * of a short one's time, so it leaves room in each segment instead, if this is enough.
 */
#define ROOM_FOR_DATA 128U

_Static_assert(sizeof(struct wire_active) <= ROOM_FOR_DATA, "a stage's forwards should not ask");

INLINE uint32_t room_for_data(const struct wire_envelope *envelope, uint32_t largest)
{
	return envelope->data_length && envelope->data_length <= ROOM_FOR_DATA &&
			       envelope->length + envelope->data_length > largest &&
			       envelope->length <= WIRE_EAGER / 2 * (uint64_t)largest &&
			       largest >= SPIN_MAX_UNIT + ROOM_FOR_DATA ?
		       ROOM_FOR_DATA :
		       0;
}

/* What the peer wants it cut at. Messages share that, but a put meets only its own function. */
INLINE uint16_t *unit_of(struct connection *connection, struct send *send)
{
	return is_matched(send->plan.envelope.operation) ? &connection->unit : &send->unit;
}

/* Cuts a send that is not open to what the path carries now, at the unit that the peer wants. */
INLINE void send_fit(struct connection *connection, struct send *send)
{
	const uint32_t whole = READ_ONCE(connection->largest_segment);
	const uint32_t largest = whole - room_for_data(&send->plan.envelope, whole);
	const uint32_t unit = *unit_of(connection, send);
	const uint32_t size = unit && unit <= largest ? largest - largest % unit : largest;

	send->data_fits = largest < whole;
	connection->largest_cut = (uint16_t)MAX(connection->largest_cut, whole);
	if (size == send->segment_size)
		return;
	send_cut(send, size);
}

/* The places that may send now. Bit 0 is the oldest sequence number that can hold one. */
INLINE uint64_t due_places(const struct connection *connection)
{
	const uint32_t oldest = connection->next_sequence - WIRE_PLACES;
	const uint32_t shift = oldest % WIRE_PLACES;
	const uint64_t due = connection->due >> shift | connection->due << 1 << (63 - shift);

	return connection->stuck ? due & low_bits(connection->peer_turn - oldest + 1) : due;
}

INLINE bool has_free_place(const struct connection *connection)
{
	return !connection->stuck && !(connection->taken & place_bit(connection->next_sequence));
}

/* How many more frames the connection could fill now. The caller passes them to want_frames(). */
INLINE uint32_t promise_frames(struct connection *connection)
{
	uint32_t demand = connection->demand[SEND_OPEN];

	if (connection->state != CONNECTION_OPEN)
		return 0;
	if (connection->stuck)
		demand += due_places(connection) != 0;
	else
		demand += connection->demand[SEND_OPENING];
	if (has_free_place(connection))
		demand += connection->demand[SEND_WAITING];

	const uint32_t room = window_room(connection);
	const uint32_t wanted = MIN(demand, room) + connection->urgent_count;
	const uint32_t more = wanted > connection->promised ? wanted - connection->promised : 0;

	connection->promised += (uint16_t)more;
	return more;
}

#endif
