/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* On a fabric, which host takes which place of a tree, so that each is near its parent. */
#ifndef SPINET_ENDPOINT_EMBEDDING_H
#define SPINET_ENDPOINT_EMBEDDING_H

#include <spinet/endpoint.h>

#define MOST_PLACES (1 + SPINET_MAX_BROADCAST)

/* A table of hops has a digit for each pair of hosts: (1, 0), (2, 0), (2, 1), (3, 0) and so on. */
static inline size_t hops_size(size_t hosts)
{
	return hosts * (hosts - 1) / 2;
}

/* Gives an IPv4 address in the CPU's order, unless the host has none that another could use. */
bool host_as_ipv4(const uint8_t *host, uint32_t *address);

/*
 * Asks this host's router for the table of itself, as host 0, and of `count` IPv4 addresses in the
 * CPU's order. The caller frees it. It is NULL unless all are of one fabric. Returns 0 or -errno.
 */
int hops_ask(const uint32_t *others, uint32_t count, char **hops);

/*
 * Gives each place its host, the same wherever it runs. Place 0 is `root`'s, and any other has an
 * earlier one as its parent.
 */
void embed(const char *hops, uint32_t count, uint32_t root, const uint16_t *parents,
	   uint16_t *hosts);

/* An endpoint's last broadcast. */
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
