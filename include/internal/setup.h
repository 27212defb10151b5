/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every host of the runtime must put into a node's state, and the sizes that follow an MTU. */
#ifndef SPINET_INTERNAL_SETUP_H
#define SPINET_INTERNAL_SETUP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#include <internal/state.h>

/* Every function's unit divides this, or costs its connection one round trip. */
#define SEGMENT_UNIT 64U

/* `state` is all zeros. */
static inline void node_state_init(struct node_state *state, uint16_t port)
{
	state->port = htons(port);
	state->next_load = 1;
	state->rings_address = RINGS_ADDRESS;
	state->links[0].ifindex = BELL_IFINDEX;
	state->pools[POOL_SENDS].capacity = NODE_SENDS - 1;
	state->pools[POOL_MESSAGES].capacity = NODE_MESSAGES - 1;
	state->pools[POOL_RECEIVES].capacity = NODE_RECEIVES - 1;
	state->pools[POOL_BUFFERS].capacity = NODE_BUFFERS;
	state->pools[POOL_RINGS].capacity = NODE_RINGS;
}

/* The word that has a key, or else a free one that could; or NULL. */
static inline uint64_t *listing_place(struct node_state *state, uint64_t key)
{
	uint64_t *place = NULL;

	for (uint32_t way = LISTING_WAYS; way--;) {
		uint64_t *listing = &state->listings[(listing_home(key) + way) % NODE_LISTINGS];

		if (*listing / NODE_SLOTS == key)
			return listing;
		place = *listing ? place : listing;
	}
	return place;
}

/* Gives a slot a name, in place of any that had it. Returns false if there is no room. */
static inline bool node_list_function(struct node_state *state, const char *name, uint32_t job,
				      uint32_t slot)
{
	const uint64_t key = listing_key(name_id(name), job);
	uint64_t *place = listing_place(state, key);

	if (place)
		__atomic_store_n(place, key * NODE_SLOTS + slot, __ATOMIC_SEQ_CST);
	return place != NULL;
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
