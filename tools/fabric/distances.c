/* Breadth-first searches from 64 routers at a time, with a bit for each. */
#include <string.h>

#include "fabric/measures.h"
#include "internal/cleanup.h"

#define AT_ONCE 64U

struct search {
	const struct topology *topology;
	uint64_t *seen;	    /* for each router, the searches that have reached it, */
	uint64_t *fresh;    /* those that did in the last step, */
	uint64_t *coming;   /* and those that do in this one */
	uint32_t *frontier; /* the routers with fresh ones */
	uint32_t *next;
	uint32_t count; /* in the frontier */
};

/* Returns how many pairs it finds. */
static uint64_t step(struct search *search)
{
	uint32_t count = 0;
	uint64_t pairs = 0;

	for (uint32_t i = 0; i < search->count; i++) {
		const uint32_t router = search->frontier[i];

		EACH_NEXT(other, &search->topology->neighbours, router) {
			const uint64_t news = search->fresh[router] & ~search->seen[*other];

			if (news && !search->coming[*other])
				search->next[count++] = *other;
			search->coming[*other] |= news;
			search->seen[*other] |= news;
		}
	}
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t router = search->frontier[i] = search->next[i];

		search->fresh[router] = search->coming[router];
		search->coming[router] = 0;
		pairs += (uint64_t)__builtin_popcountll(search->fresh[router]);
	}
	search->count = count;
	return pairs;
}

struct distances measure_distances(const struct topology *topology)
{
	const size_t routers = topology->routers;
	AUTO_FREE uint64_t *bits = allocate(3 * routers, sizeof(*bits));
	AUTO_FREE uint32_t *lists = allocate(2 * routers, sizeof(*lists));
	struct search search = { topology,	  bits, bits + routers, bits + 2 * routers, lists,
				 lists + routers, 0 };
	uint32_t diameter = 0;
	uint64_t sum = 0;

	for (uint32_t first = 0; first < routers; first += AT_ONCE) {
		memset(search.seen, 0, routers * sizeof(*bits));
		for (uint32_t i = 0; i < AT_ONCE && first + i < routers; i++) {
			search.seen[first + i] = search.fresh[first + i] = 1ULL << i;
			search.frontier[search.count++] = first + i;
		}
		for (uint32_t hops = 1; search.count; hops++) {
			sum += hops * step(&search);
			if (search.count && hops > diameter)
				diameter = hops;
		}
	}
	return (struct distances){ diameter, (double)sum / (double)(routers * (routers - 1)) };
}

double moore_bound(uint32_t radix, uint32_t diameter)
{
	double bound = 1;
	double ring = radix;

	for (uint32_t i = 0; i < diameter; i++) {
		bound += ring;
		ring *= radix - 1;
	}
	return bound;
}
