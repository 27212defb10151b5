/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Taking a ticket, which a handler's call may do as well. ticket.h serves them. */
#ifndef SPINET_BPF_TICKET_RING_H
#define SPINET_BPF_TICKET_RING_H

#include "tables.h"

/* Returns false if the ring is full, and the work is left to the tick. */
INLINE bool ticket_push(struct run *run, uint32_t kind, uint32_t subject, uint32_t frames)
{
	struct tickets *tickets = &spinet_node.tickets;
	struct lock *lock = lock_acquire(LOCK_OF_TICKETS);
	const bool fits = tickets->tail - tickets->head < NODE_TICKETS;

	if (fits) {
		*ELEMENT(tickets->ring, tickets->tail++) =
			(struct ticket){ (uint16_t)kind, (uint16_t)subject, frames };
		tickets->owed += frames;
	}
	lock_release(lock);
	run->visit.ticketed = true;
	return fits;
}

#endif
