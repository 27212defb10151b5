/*
 * A network's shape: docs/fabrics.md. Its vertices are the routers, and after them the buses. A
 * cable joins two routers, or a router and a bus. A call that fails has said why.
 */
#ifndef SPINET_FABRIC_TOPOLOGY_H
#define SPINET_FABRIC_TOPOLOGY_H

#include <stdbool.h>
#include <stdint.h>

#include "cli/cli.h"

#define TOPOLOGY_MOST_ROUTERS 16384U
#define TOPOLOGY_MOST_CABLES  (1U << 21)

#define TOPOLOGY_FORMS \
	"slimfly:Q, grid:RxC, fattree:K, dragonfly:A,P,H, torus:AxB... or an edge list's file"

struct vertex {
	uint32_t endpoints;
	uint32_t rack; /* a cable within one is electric, and any other is fibre */
	float x; /* in a picture, from 0 to 1; or both 0 for a place beside its rack's others */
	float y;
};

struct cable {
	uint32_t ends[2]; /* a bus is the second */
	uint32_t ports[2];
};

/* Those next to vertex V are list[first[V]] up to list[first[V + 1]]. */
struct adjacency {
	uint32_t *first;
	uint32_t *list;
};

struct topology {
	uint32_t routers;
	uint32_t buses;
	uint32_t cable_count;
	bool is_edge_list;
	struct vertex *vertices;
	struct cable *cables;
	struct adjacency ports;	     /* of every vertex: what is at the far end of each */
	struct adjacency neighbours; /* of every router: the routers that are one hop away */
};

/* Returns an exit status. Close the topology whatever it is. */
int topology_open(struct topology *topology, const char *text);
void topology_close(struct topology *topology);
#define AUTO_TOPOLOGY __attribute__((cleanup(topology_close)))

/* Whether `text` has the form NAME:..., with the name of a kind of topology. */
bool topology_is_named(const char *text);

/* The port of `router` that leads to its neighbour `other`. */
uint32_t topology_port_to(const struct topology *topology, uint32_t router, uint32_t other);

static inline uint32_t degree_of(const struct adjacency *adjacency, uint32_t vertex)
{
	return adjacency->first[vertex + 1] - adjacency->first[vertex];
}

static inline uint32_t vertex_count(const struct topology *topology)
{
	return topology->routers + topology->buses;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `next` is declared. */
#define EACH_NEXT(next, adjacency, vertex)                                          \
	for (const uint32_t *next = (adjacency)->list + (adjacency)->first[vertex]; \
	     next < (adjacency)->list + (adjacency)->first[(vertex) + 1]; next++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Zeroed memory. A tool that cannot have it ends. */
void *allocate(size_t count, size_t size);

#endif
