/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How much a connection may have in flight, and how long it waits for an answer. One packet at a
 * time is timed, and its answer ends a round. The window is reconsidered only then, so the other
 * packets pay almost nothing. docs/wire.md gives the reasons.
 */
#ifndef SPINET_BPF_CONGESTION_H
#define SPINET_BPF_CONGESTION_H

#include "tables.h"

/* Windows, in frames. */
#define FIRST_WINDOW   32U
#define RESTART_WINDOW 16U
#define LEAST_WINDOW   4U
#define SHARED_GRANT   192U /* over all senders of a link; a veth's ring holds about 240 */

/* The frames of one send. */
#define SMALLEST_WINDOW	     16U
#define FRAMES_FOR_A_US	     2U
#define SEGMENTS_FOR_A_CLONE 16U

/* A longer path holds frames that are in no queue, so limits grow in proportion to it. */
#define SHORT_PATH_US 256

/* Delay beyond the least round trip. */
#define STANDING_QUEUE_US 400U	/* with less, a few losses are taken to be the link's */
#define LONG_QUEUE_US	  2000U /* with more, the window shrinks though nothing is lost */

#define LONGEST_RTT_US	    1000000U
#define LEAST_RTT_LIFE	    10U	 /* seconds */
#define UNMEASURED_TIMEOUT  4U	 /* milliseconds */
#define CENSUS_PERIOD	    4U	 /* milliseconds */
#define HEAVY_LOSS	    6U	 /* one frame in so many, and at least so many */
#define SLOW_START	    255U /* a `calm` that doubles the window */
#define ROUNDS_OF_SUSPICION 64U

/* Never 0, which stands for a time that was not read. Not under a lock. */
INLINE uint32_t clock_us(void)
{
	return (uint32_t)(clock_ns() / 1000) | 1;
}

/* ---- The receiver, under the connection's lock ---- */

/* Counts the connection among those that send on its link, once in each census. */
INLINE void count_sender(struct connection *connection, uint32_t queue)
{
	const uint8_t census = (uint8_t)READ_ONCE(spinet_node.census);
	struct crowd *crowd = ELEMENT(spinet_node.crowds, READ_ONCE(connection->link));

	if (connection->counted_in == census)
		return;
	connection->counted_in = census;
	atomic_add(crowd->now.senders, 1);
	if (queue > READ_ONCE(crowd->now.queue))
		WRITE_ONCE(crowd->now.queue, queue);
}

/* What every report says of the connection. */
INLINE void describe_connection(struct wire_report *report, const struct connection *connection)
{
	const struct crowd *crowd = ELEMENT(spinet_node.crowds, READ_ONCE(connection->link));
	const uint32_t now = READ_ONCE(crowd->now.senders);
	const uint32_t before = READ_ONCE(crowd->before.senders);

	report->turn = connection->turn;
	report->marks = connection->marks;
	report->grant = WINDOW;
	if ((now | before) <= 1)
		return;

	const uint32_t queue = READ_ONCE(crowd->now.queue);
	const uint32_t queue_before = READ_ONCE(crowd->before.queue);

	report->grant = (uint8_t)(SHARED_GRANT / MAX(now, before));
	report->queue = (uint8_t)MAX(queue, queue_before);
}

/* ---- The sender, under the connection's lock ---- */

INLINE void congestion_begin(struct connection *connection)
{
	if (connection->window)
		return;
	connection->window = FIRST_WINDOW;
	connection->calm = SLOW_START;
}

/* What a limit of `frames` on a short path comes to on one with this round trip. */
INLINE uint32_t stretched(uint32_t frames, int32_t rtt_us)
{
	return frames * (uint32_t)MAX(rtt_us, SHORT_PATH_US) / SHORT_PATH_US;
}

/* A queue's delay travels in a byte: in fine steps up to 4 ms, then coarse ones, rounded up. */
#define FINE_STEP_US   32U
#define COARSE_STEP_US 512U
#define FINE_STEPS     128U

INLINE uint32_t queue_us(uint32_t code)
{
	const uint32_t coarse = (code - FINE_STEPS) & (uint32_t)mask_if_less(FINE_STEPS, code);

	return code * FINE_STEP_US + coarse * (COARSE_STEP_US - FINE_STEP_US);
}

/* What every packet says of the connection. */
INLINE uint8_t queue_seen(const struct connection *connection)
{
	const int32_t excess = (int32_t)(connection->rtt_us - connection->least_rtt_us);
	const uint32_t queue = (uint32_t)(excess & ~(excess >> 31));
	const uint32_t fine = queue / FINE_STEP_US;
	const uint32_t coarse = FINE_STEPS + (queue - queue_us(FINE_STEPS)) / COARSE_STEP_US + 1;
	const uint32_t code = fine + ((coarse - fine) & (uint32_t)mask_if_less(FINE_STEPS, fine));

	return (uint8_t)MIN(code, UINT8_MAX);
}

/* A late sender has never seen the queue empty, and takes it for path. The others know better. */
INLINE void obey_grant(struct connection *connection, const struct wire_report *report)
{
	if (connection->window <= report->grant)
		return;

	const int32_t unqueued = (int32_t)(connection->rtt_us - queue_us(report->queue));
	const int32_t least = (int32_t)connection->least_rtt_us;
	const uint32_t most = stretched(report->grant, MIN(unqueued, least));

	if (connection->window > most)
		connection->window = (uint16_t)MAX(most, LEAST_WINDOW);
}

/* Each frame that leaves the network lets two in, so a large window fills without a large burst. */
INLINE void count_in_flight(struct connection *connection, int32_t change)
{
	const int32_t burst = connection->burst + change + (change & (change >> 31));

	connection->in_flight = (uint16_t)(connection->in_flight + change);
	connection->burst = (uint16_t)(burst & ~(burst >> 31));
}

INLINE uint32_t window_room(const struct connection *connection)
{
	const int32_t room = connection->window - connection->in_flight;
	const int32_t burst_room = WINDOW - connection->burst;
	const int32_t least = MIN(room, burst_room);

	return (uint32_t)(least & ~(least >> 31));
}

/* In milliseconds, of a clock that may be about to step. */
INLINE uint32_t first_timeout(const struct connection *connection)
{
	if (!connection->rtt_us)
		return UNMEASURED_TIMEOUT;
	return (connection->rtt_us + 4 * connection->rtt_spread_us + 500) / 1000 + 1;
}

/* Begins a round with the packet that a send has just loaded, unless one is under way. */
INLINE void time_packet(struct connection *connection, struct send *send, uint32_t index,
			uint32_t now)
{
	if (connection->timed || !now)
		return;
	connection->timed = (uint16_t)index;
	send->timed_serial = send->serial;
	send->timed_at = now;
	send->timed_out = false;
}

INLINE void note_losses(struct connection *connection, uint32_t frames)
{
	connection->lost = (uint16_t)MIN(connection->lost + frames, UINT16_MAX);
}

/* After a silence, nothing is known of the path. */
INLINE void restart_window(struct connection *connection)
{
	connection->window = MIN(connection->window, RESTART_WINDOW);
	connection->calm = SLOW_START;
	connection->recovering = true;
}

/* Smooths as RFC 6298 does. */
INLINE void take_round_trip(struct connection *connection, uint32_t rtt, uint32_t shared_queue)
{
	const uint32_t old = connection->rtt_us;
	const uint8_t second = (uint8_t)(READ_ONCE(spinet_node.clock) / 1024);
	/* A path may grow longer, but the connection's own queue must not be taken for that. */
	const bool is_outdated = (uint8_t)(second - connection->least_rtt_at) > LEAST_RTT_LIFE &&
				 connection->in_flight <= FIRST_WINDOW;

	if (!old || rtt <= connection->least_rtt_us || is_outdated) {
		connection->least_rtt_us = rtt;
		connection->least_rtt_at = second;
	}
	connection->rtt_spread_us =
		old ? (3 * connection->rtt_spread_us + MAX(rtt, old) - MIN(rtt, old)) / 4 : rtt / 2;
	connection->rtt_us = old ? (7 * old + rtt + 4) / 8 : rtt;

	/* One slow round may be a busy CPU. A queue stands if the next is slow too. */
	const uint32_t least = connection->least_rtt_us;

	connection->queued_rounds =
		MAX(rtt - least, shared_queue) > MAX(STANDING_QUEUE_US, least / 4) ?
			(uint8_t)MIN(connection->queued_rounds + 1, 2) :
			0;
}

INLINE bool is_congested(const struct connection *connection, uint32_t marks)
{
	const uint32_t lost = connection->lost;

	return marks || (lost && connection->queued_rounds > 1) ||
	       (lost >= HEAVY_LOSS && lost * HEAVY_LOSS > connection->window);
}

/* The window after a round that showed no congestion. */
INLINE uint32_t grown_window(struct connection *connection)
{
	const uint32_t window = connection->window;
	const uint32_t least = connection->least_rtt_us;
	const bool is_queued = connection->queued_rounds > 1;

	if (is_queued && connection->rtt_us > least + MAX(LONG_QUEUE_US, least) &&
	    window >= FIRST_WINDOW) {
		connection->calm = 0;
		return MAX(window - window / 16, FIRST_WINDOW);
	}
	if (2U * connection->in_flight < window)
		return window; /* it was not put to the test */
	return window + 1 + window * connection->calm / (SLOW_START + 1) / (is_queued ? 8 : 1);
}

/* Returns whether it cut the window. */
INLINE bool adjust_window(struct connection *connection, uint32_t marks)
{
	const uint32_t window = connection->window;
	/* The round after a cut still shows what was sent before it. */
	const bool cuts = !connection->recovering && is_congested(connection, marks);
	uint32_t next = window;

	if (cuts) {
		next = 2 * (marks + connection->lost) > window ? window / 2 : window * 7 / 10;
		connection->calm = 0;
	} else if (!connection->recovering) {
		next = grown_window(connection);
		connection->calm += connection->calm < SLOW_START;
	}
	connection->window = (uint16_t)MIN(MAX(next, LEAST_WINDOW), WIRE_SPAN);
	connection->recovering = cuts;
	connection->lost = 0;
	return cuts;
}

/*
 * A clone costs about as much as the packet that it becomes, and a frame that comes back costs
 * nothing. So a send whose opening probe has been timed keeps to the frames that it can fill in
 * about two such round trips. A long one has more, as it uses each many times. In generic XDP no
 * frame that comes back can grow.
 */
INLINE void spare_clones(struct send *send, uint32_t rtt)
{
	const uint32_t useful =
		SMALLEST_WINDOW + FRAMES_FOR_A_US * rtt + send->segments / SEGMENTS_FOR_A_CLONE;

	if (send->asked && !spinet_node.generic && useful < send->window)
		send->window = (uint8_t)useful;
}

/* ---- Not under a lock ---- */

INLINE bool ends_round(const struct wire_header *in)
{
	return READ_ONCE(connection_at(in->connection)->timed) == in->send &&
	       !is_after(READ_ONCE(send_at(in->send)->timed_serial), in->serial);
}

/* The report in run->in answers the timed packet, or one after it. */
GLOBAL int end_round(void)
{
	struct run *run = this_run();
	const struct wire_header *in = &run->in;
	struct connection *connection = connection_at(in->connection);
	struct send *send = send_at(in->send);
	const uint32_t now = clock_us();
	struct lock *lock = lock_connection(in->connection);

	if (ends_round(in) && send->connection == in->connection &&
	    send->sequence == in->sequence) {
		const uint8_t marks = (uint8_t)(in->report.marks - connection->marks_seen);
		const int32_t took = (int32_t)(now - send->timed_at);
		const uint32_t rtt = MIN((uint32_t)MAX(took, 1), LONGEST_RTT_US);

		connection->suspicion -= connection->suspicion > 0;
		/* An answer to what a timeout sent says only that the timed packet is lost. */
		if (send->timed_out && in->serial != send->timed_serial)
			connection->suspicion = ROUNDS_OF_SUSPICION;
		else
			take_round_trip(connection, rtt, queue_us(in->report.queue));
		spare_clones(send, rtt);
		run->counters.window_cuts += adjust_window(connection, marks);
		connection->marks_seen = in->report.marks;
		connection->timed = 0;
		WRITE_ONCE(connection->clones, false);
	}
	lock_release(lock);
	return 0;
}

/* At a tick. A sender that has stopped is forgotten after two periods. */
INLINE void take_census(void)
{
	const uint32_t now = READ_ONCE(spinet_node.clock);

	if (now - spinet_node.census_at < CENSUS_PERIOD)
		return;
	spinet_node.census_at = now;
#pragma nounroll
	for (uint32_t link = 0; link < NODE_LINKS; link++) {
		struct crowd *crowd = &spinet_node.crowds[link];

		WRITE_ONCE(crowd->before.queue, atomic_swap(crowd->now.queue, 0));
		WRITE_ONCE(crowd->before.senders, atomic_swap(crowd->now.senders, 0));
	}
	atomic_add(spinet_node.census, 1);
}

#endif
