/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the function `broadcast` shares with an origin: the header data, and the shape of the tree.
 * A run is some hosts in a row of the list. Its head, number 0, forwards to the heads of the runs
 * that the rest is split into, from the end.
 */
#ifndef SPINET_HANDLERS_BROADCAST_LAYOUT_H
#define SPINET_HANDLERS_BROADCAST_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#include <spinet/handler/types.h>

#define HOST_BYTES ((uint32_t)sizeof(((struct spin_address *)0)->host))

/*
 * Up to this length the tree is binomial, which reaches all hosts in the fewest steps. Beyond it
 * the tree is binary, so that no link carries more than two copies.
 */
#define BINOMIAL_UP_TO 4096

#define STAMP_MARK 0xff /* which begins no host's address */

/* It takes the place of a run's head in the list. */
struct stamp {
	uint8_t mark;
	uint8_t zero[3];
	uint32_t age_ms; /* in a detour, the most that the broadcast can have; else 0 */
	uint64_t number; /* the broadcast's, plus the host's in its tree */
};

/* The hosts in a child's run, when the children before it have left so many. */
static inline uint32_t run_length(uint32_t left, uint32_t child, bool is_binary)
{
	return is_binary && child ? left : (left + 1) / 2;
}

/* In a run of `hosts`, for any but its head. */
static inline uint32_t forwarder_of(uint32_t host, uint32_t hosts, bool is_binary)
{
	uint32_t left = hosts - 1;

	for (uint32_t child = 0;; child++) {
		const uint32_t length = run_length(left, child, is_binary);
		const uint32_t first = left - length + 1;

		if (host == first)
			return 0;
		if (host > first)
			return first + forwarder_of(host - first, length, is_binary);
		left -= length;
	}
}

#endif
