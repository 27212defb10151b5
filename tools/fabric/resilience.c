#include "fabric/components.h"
#include "fabric/measures.h"
#include "internal/cleanup.h"

#define TRIALS 101

/* Backwards: cables are added at random until the endpoints are joined. The rest could fail. */
static uint32_t try_failures(const struct topology *topology, uint32_t *order, uint16_t *seed)
{
	const uint32_t vertices = vertex_count(topology);
	AUTO_FREE uint32_t *parents = allocate(vertices, sizeof(*parents));
	AUTO_FREE bool *has_endpoints = allocate(vertices, sizeof(*has_endpoints));
	uint32_t islands = 0;
	uint32_t left = topology->cable_count;

	components_reset(parents, vertices);
	for (uint32_t i = 0; i < vertices; i++)
		islands += has_endpoints[i] = topology->vertices[i].endpoints > 0;
	for (; islands > 1 && left > 0; left--) {
		const uint32_t drawn = (uint32_t)nrand48(seed) % left;
		const uint32_t cable = order[drawn];
		const uint32_t one = component_of(parents, topology->cables[cable].ends[0]);
		const uint32_t other = component_of(parents, topology->cables[cable].ends[1]);

		order[drawn] = order[left - 1];
		order[left - 1] = cable;
		islands -= one != other && has_endpoints[one] && has_endpoints[other];
		has_endpoints[other] |= has_endpoints[one];
		parents[one] = other;
	}
	return left;
}

static int by_value(const void *one, const void *other)
{
	return (int)*(const uint32_t *)one - (int)*(const uint32_t *)other;
}

uint32_t measure_resilience(const struct topology *topology)
{
	AUTO_FREE uint32_t *order = allocate(topology->cable_count, sizeof(*order));
	uint16_t seed[3] = { 1, 2, 3 };
	uint32_t survived[TRIALS];

	for (uint32_t i = 0; i < topology->cable_count; i++)
		order[i] = i;
	for (size_t i = 0; i < TRIALS; i++)
		survived[i] = try_failures(topology, order, seed);
	qsort(survived, TRIALS, sizeof(*survived), by_value);
	return survived[TRIALS / 2];
}
