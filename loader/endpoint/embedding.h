/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* On a fabric, the host's router says which peer takes which place of a broadcast's tree. */
#ifndef SPINET_ENDPOINT_EMBEDDING_H
#define SPINET_ENDPOINT_EMBEDDING_H

#include <spinet/endpoint.h>

/* The last question and its answer. */
struct embedding {
	bool has_no_router;
	uint32_t count;
	uint32_t hosts[SPINET_MAX_BROADCAST];
	int16_t parents[SPINET_MAX_BROADCAST];
	uint16_t order[SPINET_MAX_BROADCAST];
};

/*
 * `hosts` are IPv4 addresses in the CPU's order, and `parents` has for each place an earlier one,
 * or -1 for this host. Gives for each place the index of its host.
 */
const uint16_t *embedding_find(struct embedding *last, const uint32_t *hosts,
			       const int16_t *parents, uint32_t count);

#endif
