/* What stamper.c shares with stamp.bpf.c. Each field has one writer. */
#ifndef SPINET_BENCH_PKTGEN_STAMP_H
#define SPINET_BENCH_PKTGEN_STAMP_H

#include <internal/wire.h>

enum stamp_mode {
	STAMP_OFF,
	STAMP_LEARNING, /* notes the Ethernet addresses that the kernel chose */
	STAMP_FLOW,	/* counts answers */
	STAMP_MESSAGES, /* makes each packet a message, and reads the reports */
};

struct stamp {
	/* The benchmark's. Ports and the checksum are in network order. */
	uint32_t mode;
	uint16_t ipv6;
	uint16_t port;
	uint16_t peer_port;
	uint16_t checksum; /* of a packet with `header` as it is: its sequence and serial are 0 */
	struct wire_header header;

	/* Of the program for packets that leave. */
	uint8_t macs[12] __attribute__((aligned(64))); /* to, from */
	uint32_t learnt;
	uint32_t serial;     /* of the last packet */
	uint32_t sequence;   /* of the next message */
	uint32_t rewound_at; /* the serial of the last packet before it went back */

	/* Of the program for packets that come. */
	uint64_t setback __attribute__((aligned(64))); /* a refused serial, above the peer's turn */
	uint64_t answers;
	uint32_t ended;	  /* the sequence after the latest message that succeeded */
	uint32_t failure; /* the status of one that did not */
	uint32_t waits;	  /* one has been opened, and cannot end yet */
};

#endif
