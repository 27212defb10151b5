/* The tables that a router's XDP programs share with its process. */
#ifndef SPINET_ROUTER_LAYOUT_H
#define SPINET_ROUTER_LAYOUT_H

#include <stdint.h>

#include <internal/router.h>

#include "../fabric/frame.h"

#define HOST_PORT    MOST_PORTS /* in the devmap: the way to the router's own host */
#define COUNTED_HOPS 8U

/* The process replaces one in a single store. */
union route {
	struct {
		uint16_t next;
		uint8_t port;
		uint8_t hops; /* 0 if there is no way */
	};
	uint32_t word;
};

/* XDP sees no queue of a NIC's, so it keeps the time at which each would be empty. */
struct port {
	uint64_t ps_per_byte; /* the process's: of what reservations leave */
	uint64_t buffer_ns;   /* the process's: the longest backlog */
	uint64_t busy_until_ns;
	uint64_t packets;
	uint64_t bytes;
	uint64_t dropped;
	uint64_t stranger; /* 1 + the router last heard here that does not belong, or 0 */
	uint64_t zero;
};

struct neighbour {
	uint32_t port; /* the process's: 1 + the port, or 0 for a router that is no neighbour */
	uint32_t echoes;
	uint32_t digest;
};

/* The intermediate router that frames for one destination take for a while. */
struct detour {
	uint64_t until_ns;
	uint64_t via;
};

#define EACH_ROUTER_COUNTER(X) \
	X(entered)             \
	X(forwarded) X(delivered) X(detoured) X(no_route) X(expired) X(policed) X(malformed)

#define DECLARE_COUNTER(name) uint64_t name;

struct router_tables {
	/* The process writes these and `routes`; XDP the rest, unless a field says otherwise. */
	uint32_t self;
	uint32_t routers;
	uint32_t routing;
	uint32_t farthest; /* the longest route's hops */
	uint32_t topology;
	uint32_t digest;

	EACH_ROUTER_COUNTER(DECLARE_COUNTER)
	uint64_t by_hops[COUNTED_HOPS]; /* delivered after 1, 2, ... and this many or more */
	struct port ports[MOST_PORTS];
	union route routes[MOST_ROUTERS];
	struct neighbour neighbours[MOST_ROUTERS];
	struct detour detours[MOST_ROUTERS];
};

/* A reservation as XDP sees it. Its key is source * ROUTER_CHANNELS + number. */
struct passage {
	uint64_t ports;	 /* a bit for each that its cycles leave by */
	uint16_t parent; /* the router that they come from */
	uint16_t listens;
	/* At the source: */
	uint16_t owner;	  /* the sender's UDP port, as on the wire */
	uint16_t longest; /* of its frames */
	uint64_t cycle_ns;
	uint64_t due_ns; /* XDP's: when the cycles sent so far will have passed */
};

#define MOST_PASSAGES 1024

#endif
