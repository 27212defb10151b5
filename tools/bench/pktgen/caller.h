/*
 * The calling side of a handshake (docs/wire.md), on a plain socket. The sender needs no node, and
 * no node gives a key away: the peer issues one for a connection that is the benchmark's own.
 */
#ifndef SPINET_BENCH_PKTGEN_CALLER_H
#define SPINET_BENCH_PKTGEN_CALLER_H

#include "bench/xdp/udp_frame.h"
#include "internal/control.h"

struct caller {
	const char *peer; /* its name, for errors */
	int fd;
	struct udp_path path; /* with no Ethernet addresses */
	struct wire_control hello;
	struct wire_control accept; /* its kind is 0 until there is a connection */
};

/* Sends nothing yet. Call caller_close() even if this fails. */
int caller_open(struct caller *caller, const char *interface, const char *peer,
		const union ip_address *address);
void caller_close(struct caller *caller);

/* Succeeds if a node answers there. */
int caller_greet(struct caller *caller);

/* Connects, and gives the header of the first message, which has `length` bytes in one segment. */
int caller_connect(struct caller *caller, const char *endpoint, uint32_t length,
		   struct wire_header *header);

#endif
