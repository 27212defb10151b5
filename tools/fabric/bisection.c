/* Cuts by the routers' numbers and at random, each improved by Fiduccia and Mattheyses' method. */
#include <string.h>

#include "fabric/measures.h"
#include "internal/cleanup.h"

#define RANDOM_STARTS 8
#define MOST_PASSES   16
#define PATIENCE      64 /* moves that bring nothing, before a pass ends */

struct cut {
	const struct topology *topology;
	bool *sides;
	bool *moved;	/* in this pass */
	int32_t *gains; /* the cables that moving a vertex takes out of the cut */
	int64_t excess; /* the endpoints on side true, less those on the other */
	int64_t slack;	/* the excess of halves that are as equal as can be */
	int64_t size;
};

static void move(struct cut *cut, uint32_t vertex)
{
	const bool side = cut->sides[vertex] = !cut->sides[vertex];

	cut->size -= cut->gains[vertex];
	cut->gains[vertex] = -cut->gains[vertex];
	cut->excess += (side ? 2 : -2) * (int64_t)cut->topology->vertices[vertex].endpoints;
	EACH_NEXT(other, &cut->topology->ports, vertex)
		cut->gains[*other] += cut->sides[*other] == side ? -2 : 2;
}

/* Puts every vertex on side false. Routers that have endpoints all have as many. */
static void reset(struct cut *cut)
{
	int64_t each = 1;

	cut->size = cut->excess = 0;
	for (uint32_t i = 0; i < vertex_count(cut->topology); i++) {
		const uint32_t endpoints = cut->topology->vertices[i].endpoints;

		cut->sides[i] = false;
		cut->gains[i] = -(int32_t)degree_of(&cut->topology->ports, i);
		cut->excess -= endpoints;
		each = endpoints ? endpoints : each;
	}
	cut->slack = -cut->excess % (2 * each);
}

static bool is_even(const struct cut *cut)
{
	return llabs(cut->excess) <= cut->slack;
}

/* Endpoints move only from the side that has more. Returns -1 if none can move. */
static int32_t best_move(const struct cut *cut)
{
	int32_t best = -1;

	for (int32_t i = 0; i < (int32_t)vertex_count(cut->topology); i++) {
		const bool may = !cut->topology->vertices[i].endpoints || !cut->excess ||
				 cut->sides[i] == (cut->excess > 0);

		if (may && !cut->moved[i] && (best < 0 || cut->gains[i] > cut->gains[best]))
			best = i;
	}
	return best;
}

/* Moves each vertex at most once, and goes back to the best even cut. Says whether that is new. */
static bool improve(struct cut *cut)
{
	uint32_t since_best[PATIENCE];
	uint32_t count = 0;
	const int64_t before = cut->size;
	int64_t best = before;

	memset(cut->moved, 0, vertex_count(cut->topology) * sizeof(bool));
	for (int32_t vertex; count < PATIENCE && (vertex = best_move(cut)) >= 0;) {
		move(cut, (uint32_t)vertex);
		cut->moved[vertex] = true;
		since_best[count++] = (uint32_t)vertex;
		if (is_even(cut) && cut->size < best) {
			best = cut->size;
			count = 0;
		}
	}
	while (count > 0)
		move(cut, since_best[--count]);
	return best < before;
}

static int64_t refine(struct cut *cut)
{
	for (uint32_t i = 0; i < vertex_count(cut->topology); i++) {
		if (!cut->topology->vertices[i].endpoints && cut->gains[i] > 0)
			move(cut, i);
	}
	for (int pass = 0; pass < MOST_PASSES && improve(cut); pass++)
		;
	return cut->size;
}

/* One side has the routers whose numbers leave the lower remainders by `period`. */
static int64_t cut_by_digit(struct cut *cut, uint32_t period)
{
	const uint32_t routers = cut->topology->routers;
	const uint32_t turns = routers / period;

	reset(cut);
	for (uint32_t i = 0; i < routers && !is_even(cut); i++)
		move(cut, i % turns * period + i / turns);
	return refine(cut);
}

static int64_t cut_at_random(struct cut *cut, uint16_t *seed)
{
	reset(cut);
	while (!is_even(cut)) {
		const uint32_t router = (uint32_t)nrand48(seed) % cut->topology->routers;

		if (!cut->sides[router])
			move(cut, router);
	}
	return refine(cut);
}

uint32_t estimate_bisection(const struct topology *topology)
{
	const uint32_t vertices = vertex_count(topology);
	AUTO_FREE bool *flags = allocate(2 * (size_t)vertices, sizeof(*flags));
	AUTO_FREE int32_t *gains = allocate(vertices, sizeof(*gains));
	struct cut cut = { topology, flags, flags + vertices, gains, 0, 0, 0 };
	uint16_t seed[3] = { 1, 2, 3 };
	int64_t best = topology->cable_count;

	for (uint32_t period = 2; period <= topology->routers; period++) {
		const int64_t size = topology->routers % period ? best : cut_by_digit(&cut, period);

		best = size < best ? size : best;
	}
	for (int i = 0; i < RANDOM_STARTS; i++) {
		const int64_t size = cut_at_random(&cut, seed);

		best = size < best ? size : best;
	}
	return (uint32_t)best;
}
