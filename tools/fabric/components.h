/* Which vertices hang together, as cables are added. */
#ifndef SPINET_FABRIC_COMPONENTS_H
#define SPINET_FABRIC_COMPONENTS_H

#include <stdint.h>

static inline void components_reset(uint32_t *parents, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		parents[i] = i;
}

/* The vertex that stands for a component. To join two, make one the other's parent. */
static inline uint32_t component_of(uint32_t *parents, uint32_t vertex)
{
	while (parents[vertex] != vertex)
		vertex = parents[vertex] = parents[parents[vertex]];
	return vertex;
}

#endif
