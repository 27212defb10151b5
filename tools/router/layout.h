/* A fabric's frames, and the tables that a router's XDP programs share with its process. */
#ifndef SPINET_ROUTER_LAYOUT_H
#define SPINET_ROUTER_LAYOUT_H

#include <stdint.h>

#include <internal/router.h>

#define MOST_ROUTERS 4096U
#define MOST_PORTS   64U
#define HOST_PORT    MOST_PORTS /* in the devmap: the way to the router's own host */
#define NO_ROUTER    0xffffU
#define MOST_HOPS    255U
#define COUNTED_HOPS 8U

/* A MAC address is one of these, and then a router's number, high byte first. */
#define ROUTER_MAC_PREFIX 0x02535200U /* of all its ports */
#define HOST_MAC_PREFIX	  0x02534800U /* of its host's interface */

#define FABRIC_ETHERTYPE 0x88b6

/* What a frame takes on a wire beyond its bytes: preamble, CRC and gap. */
#define FRAMING_BYTES 24U

enum frame_kind {
	FRAME_UNICAST = 1, /* the first three carry a host's Ethernet frame */
	FRAME_FLOOD = 2,
	FRAME_CYCLE = 3,  /* `destination` is the number of a channel of `source` */
	FRAME_LETTER = 4, /* for the process of `destination` */
	FRAME_PROBE = 5,  /* to a neighbour, which turns it into */
	FRAME_ECHO = 6,
};

struct mac {
	uint16_t prefix[2];
	uint16_t router;
};

/* Past the Ethernet header, integers are little-endian. */
struct fabric_header {
	struct mac to; /* the next router, or all */
	struct mac from;
	uint16_t ethertype;
	uint8_t kind;
	uint8_t hops; /* that it has taken, with this one */
	uint16_t source;
	uint16_t destination;
	uint16_t via; /* a router to pass first, or NO_ROUTER */
};

struct probe {
	struct fabric_header header;
	uint16_t zero;
	uint32_t topology; /* a hash: routers that disagree are no neighbours */
	uint32_t digest;   /* in an echo: of all that the neighbour knows of failed links */
};

enum routing {
	ROUTING_MINIMAL,
	ROUTING_VALIANT,
	ROUTING_UGAL,
};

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
