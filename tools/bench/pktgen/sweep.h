/* A row for each size of frame, to one flow or endpoint. */
#ifndef SPINET_BENCH_PKTGEN_SWEEP_H
#define SPINET_BENCH_PKTGEN_SWEEP_H

#include "bench/pktgen/flood.h"
#include "bench/pktgen/options.h"

struct sweep {
	const struct bench *bench;
	struct flood flood; /* all but the size and the target */
	uint32_t largest_size;
	uint32_t rows;

	/* NULL for a peer that is not on a lab. The calling thread is on its host 0. */
	const struct lab *lab;
	const struct lab *sink; /* whose host 1 drops everything */
};

/* Chooses the sender, and checks the interface and the sizes. It must be in the thread's namespace.
 */
int sweep_begin(struct sweep *sweep, const struct bench *bench, const char *interface);

/* `function` names what is at the target, for the rows. */
int sweep_flow(struct sweep *sweep, const char *function, uint16_t udp_port);
int sweep_messages(struct sweep *sweep, const char *function, const char *endpoint);

/* Fails if no size suited any target. */
int sweep_end(const struct sweep *sweep);

/* The two settings. */
int sweep_lab(const struct bench *bench);
int sweep_peer(const struct bench *bench);

#endif
