/* Messages from each of some endpoints on n0 to each of some on n1. */
#ifndef SPINET_BENCH_WORKLOAD_H
#define SPINET_BENCH_WORKLOAD_H

#include "bench/application.h"

#define WORKLOAD_MOST_ENDPOINTS 100

struct workload {
	/* The benchmark sets these before workload_open(). */
	uint32_t senders;
	uint32_t receivers;
	uint64_t messages; /* on each connection */
	uint64_t length;

	struct application sources[WORKLOAD_MOST_ENDPOINTS];
	struct application sinks[WORKLOAD_MOST_ENDPOINTS];
};

/* Opens the endpoints. Close the workload even if this fails. */
int workload_open(struct workload *workload, const struct lab *lab);
void workload_close(struct workload *workload);

/* Makes the connections, and moves and checks the messages. */
int workload_run(struct workload *workload);

#endif
