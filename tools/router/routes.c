/* The shortest ways from this router, over the links that work at both ends. */
#include <string.h>

#include "router/router.h"

static bool works(const struct router *router, uint32_t from, uint32_t index, uint32_t to)
{
	uint32_t back = 0;

	if (link_has_failed(router, from, index))
		return false;
	if (!router->reports[to].edition)
		return true;
	EACH_NEXT(other, &router->topology->neighbours, to) {
		if (*other == from)
			break;
		back++;
	}
	return !link_has_failed(router, to, back);
}

/* Of equal ways the lowest rank wins, so that routers and destinations spread over them. */
static uint32_t rank_of(uint32_t self, uint32_t destination, uint32_t parent)
{
	const uint64_t all = (uint64_t)self << 32 | destination << 16 | parent;
	const uint64_t mixed = (all ^ all >> 23) * 0x9e3779b97f4a7c15;

	return (uint32_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

/* Fills `order` with those that it reaches, nearest first, and returns their number. */
static uint32_t search(struct router *router, uint16_t *order, uint8_t *hops)
{
	const uint32_t self = router->config->self;
	uint16_t *parents = router->parents;
	uint32_t count = 0;

	memset(router->parents, 0xff, sizeof(router->parents));
	order[count++] = (uint16_t)self;
	for (uint32_t i = 0; i < count && hops[order[i]] < MOST_HOPS - 1; i++) {
		const uint16_t from = order[i];
		uint32_t index = 0;

		EACH_NEXT(to, &router->topology->neighbours, from) {
			const bool is_new = *to != self && parents[*to] == NO_ROUTER;
			const bool is_better =
				!is_new && hops[*to] == hops[from] + 1 &&
				rank_of(self, *to, from) < rank_of(self, *to, parents[*to]);

			if ((is_new || is_better) && works(router, from, index, *to)) {
				parents[*to] = from;
				hops[*to] = (uint8_t)(hops[from] + 1);
				if (is_new)
					order[count++] = (uint16_t)*to;
			}
			index++;
		}
	}
	return count;
}

void routes_find(struct router *router)
{
	struct router_tables *tables = router->tables;
	union route routes[MOST_ROUTERS] = { 0 };
	uint8_t hops[MOST_ROUTERS] = { 0 };
	uint16_t order[MOST_ROUTERS];
	const uint32_t count = search(router, order, hops);

	for (uint32_t i = 1; i < count; i++) {
		const uint16_t to = order[i];
		const uint16_t next = hops[to] == 1 ? to : routes[router->parents[to]].next;

		routes[to] = (union route){ { next, (uint8_t)(tables->neighbours[next].port - 1),
					      hops[to] } };
	}
	for (uint32_t i = 0; i < router->topology->routers; i++)
		__atomic_store_n(&tables->routes[i].word, routes[i].word, __ATOMIC_RELAXED);
	tables->farthest = hops[order[count - 1]];
}
