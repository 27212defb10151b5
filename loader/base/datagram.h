/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* UDP sockets that serve every address of a host, and answer from the one that was called. */
#ifndef SPINET_BASE_DATAGRAM_H
#define SPINET_BASE_DATAGRAM_H

#include <sys/socket.h>

#include "base/address.h"

/* A packet for or from the node service. Past `bytes` it has only padding. */
struct datagram {
	struct spin_address peer;
	uint8_t own_host[16]; /* zeros to let the kernel choose */
	uint32_t size;	      /* with the padding */
	uint64_t bytes[32];
};

#define DATAGRAM_SOURCE_SPACE CMSG_SPACE(sizeof(struct in6_pktinfo))

/* Gives the bound socket, whose datagrams are never fragmented; or -errno, with no error text. */
int datagram_listen(uint16_t port, bool ipv4);

/* Writes the control message that sets a source address, and returns the space that it takes. */
size_t datagram_put_source(struct cmsghdr *header, const uint8_t *host, bool ipv4);

/* Reads the address that was called, and gives the ifindex; or 0 for another control message. */
uint32_t datagram_get_destination(const struct cmsghdr *header, uint8_t *host);

/* Neither waits. */
int datagram_send(int socket, const struct datagram *datagram);
bool datagram_receive(int socket, struct datagram *datagram);

#endif
