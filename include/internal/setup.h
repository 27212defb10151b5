/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every host of the runtime must put into a node's state, and the sizes that follow an MTU. */
#ifndef SPINET_INTERNAL_SETUP_H
#define SPINET_INTERNAL_SETUP_H

#include <netinet/in.h>
#include <stdbool.h>

#include <internal/state.h>

/* Every function's unit divides this, or costs its connection one round trip. */
#define SEGMENT_UNIT 64U

/* `state` is all zeros. */
static inline void node_state_init(struct node_state *state, uint16_t port)
{
	state->port = htons(port);
	state->links[0].ifindex = BELL_IFINDEX;
	state->pools[POOL_SENDS].capacity = NODE_SENDS - 1;
	state->pools[POOL_MESSAGES].capacity = NODE_MESSAGES - 1;
	state->pools[POOL_RECEIVES].capacity = NODE_RECEIVES - 1;
	state->pools[POOL_BUFFERS].capacity = NODE_BUFFERS;
	state->pools[POOL_RINGS].capacity = NODE_RINGS;
}

/* The bytes of an IP packet that come before a segment. */
static inline uint32_t segment_overhead(bool ipv4)
{
	return (ipv4 ? 20U : 40U) + 8U + (uint32_t)sizeof(struct wire_header);
}

static inline uint16_t largest_segment(uint32_t mtu, bool ipv4)
{
	const uint32_t room = mtu > segment_overhead(ipv4) ? mtu - segment_overhead(ipv4) : 0;

	return room < WIRE_MAX_SEGMENT ? (uint16_t)(room / SEGMENT_UNIT * SEGMENT_UNIT) :
					 WIRE_MAX_SEGMENT;
}

#endif
