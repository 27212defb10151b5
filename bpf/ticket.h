/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finding frames for work. XDP cannot make a frame: it has the one at hand, and can clone that. The
 * first piece of work gets the frame at hand. Further work takes tickets, and the frame is then
 * broadcast into the doorbell's far end, where each copy arrives as a blank and serves one ticket.
 */
#ifndef SPINET_BPF_TICKET_H
#define SPINET_BPF_TICKET_H

#include "frame.h"
#include "ticket_ring.h"

#define DEFINE_FAN(copies) DEFINE_MAP(fan_##copies, DEVMAP, copies, 4, 4, 0);
EACH_FAN(DEFINE_FAN)

/* The doorbell's ring holds 256 frames. */
#define MOST_BLANKS_COMING 192U
#define LARGEST_FAN	   64U

GLOBAL int ticket_add(uint32_t kind, uint32_t subject, uint32_t frames)
{
	return ticket_push(this_run(), kind, subject, frames);
}

/* Finds frames for a connection that has been promised them. */
INLINE void want_frames(struct run *run, uint32_t connection, uint32_t frames)
{
	if (frames && !run->visit.turn) {
		run->visit.turn = connection % NODE_CONNECTIONS;
		frames--;
	}
	if (frames)
		ticket_add(TICKET_TRANSMIT, connection % NODE_CONNECTIONS, frames);
}

/* A blank has arrived. Gives it a ticket, or none if it had better be cloned first. */
INLINE struct ticket ticket_take(struct run *run)
{
	struct tickets *tickets = &spinet_node.tickets;
	struct lock *lock = lock_acquire(LOCK_OF_TICKETS);
	struct ticket *oldest = ELEMENT(tickets->ring, tickets->head);
	struct ticket ticket = { 0 };

	if (tickets->coming)
		tickets->coming--;
	if (tickets->overdue)
		tickets->overdue--;
	if (tickets->owed > tickets->coming + 1 &&
	    tickets->coming + LARGEST_FAN <= MOST_BLANKS_COMING) {
		run->visit.ticketed = true;
	} else if (tickets->owed) {
		ticket = *oldest;
		tickets->owed--;
		if (--oldest->frames == 0)
			tickets->head++;
	}
	lock_release(lock);
	return ticket;
}

/* At a tick: blanks that have been coming since the last one were lost, and are made again. */
INLINE void tickets_review(struct run *run)
{
	struct tickets *tickets = &spinet_node.tickets;
	struct lock *lock = lock_acquire(LOCK_OF_TICKETS);

	tickets->coming -= tickets->overdue;
	tickets->overdue = tickets->coming;
	if (tickets->owed) {
		run->visit.ticketed = true;
		run->next_tick = 0;
	}
	lock_release(lock);
}

/* The largest fan of at most `copies`. */
INLINE uint32_t fan_within(uint32_t copies)
{
	uint32_t fan = 0;

#define CONSIDER_FAN(size) fan = copies >= (size) ? (size) : fan;
	EACH_FAN(CONSIDER_FAN)
	return fan;
}

/* Chooses a fan for the tickets that no blank is coming for. `duds` of its copies are useless. */
INLINE uint32_t choose_fan(uint32_t duds)
{
	struct tickets *tickets = &spinet_node.tickets;
	struct lock *lock = lock_acquire(LOCK_OF_TICKETS);
	const uint32_t most = MIN(tickets->owed, MOST_BLANKS_COMING);
	uint32_t fan = 0;

	if (most > tickets->coming) {
		fan = fan_within(most - tickets->coming + duds);
		tickets->coming += fan - duds;
	}
	lock_release(lock);
	return fan;
}

/* Whether a frame is as good as any: a blank must be, before it takes a ticket. */
INLINE bool frame_grows(struct xdp_md *frame)
{
	return frame_resize(frame, READ_ONCE(spinet_node.largest_frame) + TAG_SIZE);
}

/* Turns the frame into blanks, and gives the verdict. */
GLOBAL int fan_out(struct xdp_md *frame)
{
	struct run *run = this_run();
	/* One of the copies is this very frame. */
	const uint32_t duds = !frame_grows(frame);

	keep_ticking();
	if (duds && run->visit.connection)
		WRITE_ONCE(connection_at(run->visit.connection)->clones, true);
	if (spinet_node.generic && duds) {
		/* Generic XDP's clones are no larger than this: only a tick brings better. */
		sound_alarm(0);
		return XDP_DROP;
	}
	if (!spinet_node.generic)
		frame_resize(frame, ETHERNET_SIZE); /* so that a clone has nothing to copy */

	const uint32_t fan = choose_fan(duds);

	run->counters.clones += fan ? fan - 1 : 0;
#define USE_FAN(size)      \
	if (fan == (size)) \
		return frame_broadcast(fan_##size);
	EACH_FAN(USE_FAN)
	return XDP_DROP;
}

#endif
