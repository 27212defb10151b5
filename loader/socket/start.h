/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The socket engine's process, which is to the runtime what the kernel is in XDP. */
#ifndef SPINET_SOCKET_START_H
#define SPINET_SOCKET_START_H

#include <stdint.h>

#define HOST_PROCESS_NAME "spinet-engine"

struct host_files {
	int calls;	/* see call.h; the reply to call 0 says whether it has started */
	int datagrams;	/* for each struct datagram that the runtime passes to the service */
	int state;	/* a struct node_state */
	int sockets[2]; /* the node's, for IPv4 and IPv6; negative if there is none */
	uint16_t port;
};

/* In a new child: gives up all other descriptors and all privilege, and serves until a hang-up. */
_Noreturn void host_start(const struct host_files *files);

#endif
