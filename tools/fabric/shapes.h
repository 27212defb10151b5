/* What makes each kind of topology. Each returns an exit status. */
#ifndef SPINET_FABRIC_SHAPES_H
#define SPINET_FABRIC_SHAPES_H

#include "fabric/topology.h"

#define MOST_NUMBERS 14

struct numbers {
	const char *text; /* the whole topology, for errors */
	uint64_t values[MOST_NUMBERS];
	uint32_t count;
};

typedef int shape_maker(struct topology *topology, const struct numbers *numbers);

shape_maker make_slim_fly;
shape_maker make_grid;
shape_maker make_fat_tree;
shape_maker make_dragonfly;
shape_maker make_torus;
int read_edge_list(struct topology *topology, const char *path);

/* Makes room, and gives each router one endpoint. Refuses what is over the limits. */
int shape_begin(struct topology *topology, const char *text, uint64_t routers, uint64_t buses,
		uint64_t cables);

static inline void add_cable(struct topology *topology, uint32_t one, uint32_t other)
{
	topology->cables[topology->cable_count++] = (struct cable){ .ends = { one, other } };
}

#endif
