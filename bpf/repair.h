/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which of a send's segments have arrived, which are lost, and which goes next. All of it runs
 * under the connection's lock.
 *
 * No time is kept for a segment. A mark notes how far the send has got. Once a packet well after
 * the mark is answered, what is still missing before it is lost, and a sweep repeats that. Each
 * repeat moves the mark, so lost repeats are found like the rest.
 */
#ifndef SPINET_BPF_REPAIR_H
#define SPINET_BPF_REPAIR_H

#include "congestion.h"
#include "window.h"

/* A packet may be overtaken by this many, and by a quarter of those in flight. */
#define REORDERING 3U

/* On a path that loses packets, probes follow the last segment: their answers show its loss. */
#define TAIL_PROBES 2U

/* They stop if so many sweeps achieve nothing, and leave the send to its timer. */
#define MOST_FRUITLESS_SWEEPS 4U

/* One past the last segment that may be sent now. */
INLINE uint32_t send_horizon(const struct send *send)
{
	const uint32_t allowed = MIN(send->ready_segments, send->limit);

	return MIN(allowed, span_end(send->base));
}

INLINE void send_set_mark(struct send *send)
{
	send->mark_serial = send->serial;
	send->mark_end = send->furthest;
}

/* Forgets what is in flight, so that it is sent again. */
INLINE void send_rewind(struct send *send)
{
	send->sweep = send->base;
	send->sweep_end = send->furthest;
	send->missing = (uint16_t)(send->furthest - send->base);
	send->asked = false;
	send->answered = send->rewound_serial = send->serial;
	send_set_mark(send);
}

INLINE void guard_tail(const struct connection *connection, struct send *send)
{
	send->tail_probes = connection->suspicion ? TAIL_PROBES : 0;
}

/* Returns the bits that are news. A word is in use from the sending of its first segment. */
INLINE uint64_t merge_word(struct send *send, uint32_t word, uint64_t done)
{
	uint64_t *known = ELEMENT(send->acknowledged, word);
	const uint64_t news = done & ~*known & ~mask_if_less(word, send->base / 64) &
			      mask_if_less((uint64_t)word * 64, send->furthest);

	*known |= news;
	return news;
}

INLINE void merge_done(struct send *send, const struct wire_header *in)
{
	const uint32_t word = in->index / 64 + in->report.skipped;
	const uint64_t gained = (in->index - send->base) & mask_if_less(send->base, in->index);

	send->base += (uint32_t)gained;
	if (gained | merge_word(send, word, in->report.done[0]) |
	    merge_word(send, word + 1, in->report.done[1])) {
		send->timer.progressed = true;
		send->fruitless = 0;
	}
}

/* A bit for each segment that is not acknowledged, from `segment` to the end of its word. */
INLINE uint64_t holes_from(const struct send *send, uint32_t segment)
{
	return ~*ELEMENT(send->acknowledged, segment / 64) >> (segment % 64);
}

INLINE uint32_t count_holes(const struct send *send, uint32_t end)
{
	uint32_t segment = send->base;
	uint32_t count = 0;

#pragma nounroll
	for (uint32_t turn = 0; turn < SPAN_WORDS; turn++) {
		const uint64_t left = end - segment;
		const uint64_t beyond = (UINT64_MAX << (left % 64)) & mask_if_less(left, 64);

		count += count_bits(holes_from(send, segment) & ~beyond &
				    mask_if_less(segment, end));
		segment = next_word(segment);
	}
	return count;
}

INLINE void find_losses(struct connection *connection, struct send *send)
{
	const uint32_t in_flight = send->serial - send->answered;

	if (send->missing ||
	    (in_flight &&
	     !is_after(send->answered, send->mark_serial + REORDERING + in_flight / 4)))
		return;

	const uint32_t sent = in_flight ? send->mark_end : send->furthest;
	const uint32_t end = MIN(sent, send->limit);

	send_set_mark(send);
	if (end <= send->base)
		return;
	send->sweep = send->base;
	send->sweep_end = end;
	send->missing = (uint16_t)count_holes(send, end);
	note_losses(connection, send->missing);
	connection->suspicion = ROUNDS_OF_SUSPICION;
	WRITE_ONCE(spinet_node.trouble, true);
	if (send->fruitless < MOST_FRUITLESS_SWEEPS) {
		send->fruitless++;
		guard_tail(connection, send);
	}
}

/* The first segment from `segment` on that is not acknowledged; beyond the span if none is. */
INLINE uint32_t next_hole(const struct send *send, uint32_t segment)
{
	uint64_t holes = holes_from(send, segment);

#pragma nounroll
	for (uint32_t turn = 0; turn < SPAN_WORDS && !holes; turn++) {
		segment = next_word(segment);
		holes = holes_from(send, segment);
	}
	return segment + count_low_ones(~holes);
}

#define NO_SEGMENT UINT32_MAX

INLINE uint32_t take_repeat(struct send *send)
{
	const uint32_t segment = next_hole(send, MAX(send->sweep, send->base));

	if (segment >= send->sweep_end || segment >= send_horizon(send)) {
		send->missing = 0;
		return NO_SEGMENT;
	}
	send->missing--;
	send->sweep = segment + 1;
	send_set_mark(send);
	return segment;
}

INLINE uint32_t take_new_segment(struct send *send)
{
	const uint32_t segment = send->furthest;

	if (segment >= send_horizon(send))
		return NO_SEGMENT;
	if (segment % 64 == 0)
		*ELEMENT(send->acknowledged, segment / 64) = 0;
	send->furthest++;
	return segment;
}

#endif
