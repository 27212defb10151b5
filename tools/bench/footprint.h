/* The memory of a node, as the kernel accounts for it. */
#ifndef SPINET_BENCH_FOOTPRINT_H
#define SPINET_BENCH_FOOTPRINT_H

#include "bench/bench.h"
#include "lab/lab.h"

/* The process of a host's node service. */
pid_t footprint_service(const struct lab *lab, uint32_t host);

/*
 * Every BPF map and program that the service holds, or that those lead to, and the service's
 * private pages. A map that the service has mapped counts once.
 */
int footprint_measure(pid_t service, uint64_t *bytes);

/* Returns a descriptor of the program with this name that the service holds. */
int footprint_open_program(pid_t service, const char *name);

#endif
