/* What all routers of a fabric agree on: its limits, its frames and its routings. */
#ifndef SPINET_FABRIC_FRAME_H
#define SPINET_FABRIC_FRAME_H

#include <stdint.h>

#define MOST_ROUTERS 4096U
#define MOST_PORTS   64U
#define NO_ROUTER    0xffffU
#define MOST_HOPS    255U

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

#endif
