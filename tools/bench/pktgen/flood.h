/* One turn of the sweep: frames of one size to one flow or endpoint, and what became of them. */
#ifndef SPINET_BENCH_PKTGEN_FLOOD_H
#define SPINET_BENCH_PKTGEN_FLOOD_H

#include "bench/pktgen/sender.h"
#include "bench/pktgen/stamper.h"

struct flood {
	const struct sender *sender;
	struct stamper *stamper; /* on the interface to send through */
	const char *peer;
	union ip_address node;

	const char *endpoint; /* for messages; or else */
	uint16_t udp_port;    /* the flow's */
	uint32_t size;
	uint32_t packets;
	uint32_t pps;
};

struct outcome {
	struct offer offer;
	uint64_t confirmed; /* messages that the peer has reported, or datagrams answered */
};

/* Of a frame that has room for all the headers. */
uint32_t flood_smallest_size(const struct flood *flood);

/* Sends nothing but hellos unless a node answers them. */
int flood_run(const struct flood *flood, struct outcome *outcome);

/* Has a sender send a load, for at most BENCH_PATIENCE_S. */
int flood_send(const struct sender *sender, const struct load *load, struct offer *offer);

#endif
