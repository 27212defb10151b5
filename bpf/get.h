/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A connection's gets that need a reply, all under its lock.
 *
 * A get that waited at its target for room would hold up all behind it, the replies to the target's
 * own gets included, and those may be what holds the room. So the target turns it away, and it is
 * parked here, where other sends pass it, to ask again as a new message. Each get that ends lets
 * two more ask, so a connection keeps about as many under way as its target has room for.
 */
#ifndef SPINET_BPF_GET_H
#define SPINET_BPF_GET_H

#include "schedule.h"

/* Under way at a time: well within MOST_UNREAD_REPLIES. */
#define MOST_GETS 64

INLINE bool needs_reply(const struct send_plan *plan)
{
	return plan->envelope.operation == WIRE_GET && plan->size > WIRE_SHORT_GET;
}

INLINE void get_enter(struct connection *connection, struct send *get, uint32_t index)
{
	if (connection->gets < MOST_GETS && !connection->queues[QUEUE_PARKED].head)
		connection->gets++;
	else
		send_requeue(connection, get, index, QUEUE_PARKED);
}

/* The oldest that is parked wants a frame to ask in. */
INLINE void get_unpark(struct connection *connection)
{
	const uint32_t next = connection->queues[QUEUE_PARKED].head;

	if (!next || connection->gets >= MOST_GETS)
		return;
	connection->gets++;
	send_account(connection, send_at(next), 1, 0);
	send_requeue(connection, send_at(next), next, QUEUE_WAITING);
}

INLINE void get_leave(struct connection *connection)
{
	connection->gets--;
	get_unpark(connection);
	get_unpark(connection);
}

/* For want of room. That is no failure, at either end. */
INLINE bool is_turned_away(const struct wire_envelope *envelope, uint32_t status)
{
	return status == SPINET_NO_RESOURCES && envelope->operation == WIRE_GET;
}

/* Whether the last report of a send has turned a get away that is to ask again. */
INLINE bool get_must_ask_again(const struct send *send, const struct wire_report *report)
{
	if (!is_turned_away(&send->plan.envelope, report->status) || !needs_reply(&send->plan) ||
	    send->status)
		return false;
	/* A handler's gives up in the end, as it may itself be what its target has no room for. */
	return send->plan.operation || !send->was_turned_away ||
	       READ_ONCE(spinet_node.clock) - send->turned_away_at <= LONGEST_STALL;
}

/* Makes it a send that has not left yet. If it was the last under way, the tick unparks one. */
INLINE void get_take_back(struct connection *connection, struct send *get, uint32_t index)
{
	const uint32_t since =
		get->was_turned_away ? get->turned_away_at : READ_ONCE(spinet_node.clock);

	connection->gets--;
	send_withdraw(connection, get, index);
	clear_words(&get->ready,
		    offsetof(struct send, acknowledged) - offsetof(struct send, ready));
	send_begin(get, 0);
	get->was_turned_away = true;
	get->turned_away_at = since;
	send_fit(connection, get);
	send_requeue(connection, get, index, QUEUE_PARKED);
}

#endif
