/* The ceiling of a router: bare redirects along a ring. */
#ifndef SPINET_BENCH_HOPS_H
#define SPINET_BENCH_HOPS_H

#include "fabric/topology.h"
#include "lab/lab.h"

/* From n1 on, XDP hands what n0 sends to host `last` to the next. Their routers must have ended. */
int hops_hook(const struct lab *lab, const struct topology *ring, uint32_t last);

#endif
