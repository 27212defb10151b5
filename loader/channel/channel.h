/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the two ends of an isochronous channel share. */
#ifndef SPINET_CHANNEL_CHANNEL_H
#define SPINET_CHANNEL_CHANNEL_H

#include <netinet/in.h>
#include <spinet/channel.h>

#include <internal/router.h>

struct spinet_channel {
	int socket;
	struct cycle_header last; /* sent or received; `cycle_ns` is 0 before a listener's first */

	/* A sender's. The reservation lasts as long as the connection to the router. */
	int router;
	int timer;
	uint32_t bytes;
	uint64_t next_cycle;
	uint64_t began_ns;

	/* A listener's: when cycle 0 would have come, by the best that it has seen. */
	int64_t origin_ns;
};

DEFINE_CLEANUP(struct spinet_channel *, spinet_channel_close)

/*
 * Gives one with a socket, its group's address, and this host's address in the fabric. A listener
 * names the `sender`, which must be of that fabric.
 */
int channel_make(uint32_t number, const struct in_addr *sender, struct spinet_channel **channel,
		 struct sockaddr_in *group, struct in_addr *own);

int channel_find_host(const char *name, struct in_addr *address);

#endif
