/* What a topology is worth. Nothing here depends on more than the topology: draws are seeded. */
#ifndef SPINET_FABRIC_MEASURES_H
#define SPINET_FABRIC_MEASURES_H

#include "fabric/topology.h"

/* In hops, between different routers. */
struct distances {
	uint32_t diameter;
	double mean;
};

struct distances measure_distances(const struct topology *topology);

/* The most routers that any network of this radix and diameter could have. */
double moore_bound(uint32_t radix, uint32_t diameter);

/* The fewest cables in a cut that it finds between halves of the endpoints: an upper bound. */
uint32_t estimate_bisection(const struct topology *topology);

/* How many cables can fail, one by one at random, before endpoints are cut off: the median. */
uint32_t measure_resilience(const struct topology *topology);

#endif
