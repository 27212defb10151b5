/* Corosync as a peer: a daemon on each host of a lab, and its closed process groups. */
#ifndef SPINET_BENCH_COROSYNC_H
#define SPINET_BENCH_COROSYNC_H

#include "bench/workloads/order.h"

struct corosync {
	const struct lab *lab;
	const char *transport;
	uint32_t hosts;
	pid_t daemons[ORDER_MOST_HOSTS];
};

/* If not, it says why Corosync is left out. */
bool corosync_can_run(void);

/* Stop it even if this fails. */
int corosync_start(struct corosync *cluster, const struct bench *bench);
void corosync_stop(struct corosync *cluster);

/* Gives the daemons the calling thread's cores, and real-time priority, their default, or none. */
int corosync_place(const struct corosync *cluster, bool is_real_time);

extern const struct order_system corosync_system;

#endif
