/* Gives the places of a broadcast's tree to its hosts, so that each is near the one that serves it.
 */
#include <spinet/endpoint.h>

#include "router/router.h"

#define UNWANTED UINT16_MAX

struct embedding {
	const struct topology *topology;
	uint16_t wanted[MOST_ROUTERS]; /* for a router that has no place yet: its index in the
					  request */
	uint32_t sizes[SPINET_MAX_BROADCAST]; /* of the subtree at each place */
	uint32_t routers[SPINET_MAX_BROADCAST];
};

static uint32_t free_neighbours(const struct embedding *embedding, uint32_t router)
{
	uint32_t count = 0;

	EACH_NEXT(other, &embedding->topology->neighbours, router)
		count += embedding->wanted[*other] != UNWANTED;
	return count;
}

/* Of the nearest, a forwarder should have the most neighbours left to serve, and a leaf the fewest.
 */
static uint32_t nearest_free(const struct embedding *embedding, uint32_t from, bool forwards)
{
	uint8_t hops[MOST_ROUTERS] = { 0 };
	uint16_t queue[MOST_ROUTERS] = { (uint16_t)from };
	uint32_t best = NO_ROUTER;
	uint32_t best_score = 0;

	hops[from] = 1;
	for (uint32_t i = 0, count = 1; i < count; i++) {
		const uint32_t router = queue[i];

		if (best != NO_ROUTER && hops[router] > hops[best])
			break;
		if (embedding->wanted[router] != UNWANTED) {
			const uint32_t free = free_neighbours(embedding, router);
			const uint32_t score = 1 + (forwards ? free : MOST_NEIGHBOURS - free);

			best = score > best_score ? router : best;
			best_score = score > best_score ? score : best_score;
		}
		EACH_NEXT(other, &embedding->topology->neighbours, router) {
			if (!hops[*other]) {
				hops[*other] = (uint8_t)(hops[router] + 1);
				queue[count++] = (uint16_t)*other;
			}
		}
	}
	return best;
}

static int64_t integer_at(const json_t *array, size_t index)
{
	return json_integer_value(json_array_get(array, index));
}

/* Each host must be of this fabric, and there once. A place comes after its parent's. */
static bool read_tree(const struct router *router, const json_t *hosts, const json_t *parents,
		      struct embedding *embedding)
{
	const size_t count = json_array_size(hosts);

	if (count > SPINET_MAX_BROADCAST || json_array_size(parents) != count)
		return false;
	for (uint32_t i = 0; i < MOST_ROUTERS; i++)
		embedding->wanted[i] = UNWANTED;
	for (size_t i = count; i-- > 0;) {
		const uint32_t number = (uint32_t)integer_at(hosts, i) - host_address(router, 0);
		const int64_t parent = integer_at(parents, i);

		if (number >= router->topology->routers || embedding->wanted[number] != UNWANTED ||
		    parent >= (int64_t)i)
			return false;
		embedding->wanted[number] = (uint16_t)i;
		embedding->sizes[i]++;
		if (parent >= 0)
			embedding->sizes[parent] += embedding->sizes[i];
	}
	return true;
}

/* The largest subtrees choose first. */
json_t *router_embed(const struct router *router, const json_t *request)
{
	const json_t *parents = json_object_get(request, "parents");
	const size_t count = json_array_size(parents);
	struct embedding embedding = { .topology = router->topology };
	uint16_t order[SPINET_MAX_BROADCAST];
	json_t *list = json_array();

	if (!read_tree(router, json_object_get(request, "hosts"), parents, &embedding))
		return json_pack("{so}", "order", list);
	for (size_t size = count; size > 0; size--) {
		for (size_t place = 0; place < count; place++) {
			if (embedding.sizes[place] != size)
				continue;

			const int64_t parent = integer_at(parents, place);
			const uint32_t chosen = nearest_free(&embedding,
							     parent < 0 ? router->config->self :
									  embedding.routers[parent],
							     size > 1);

			embedding.routers[place] = chosen;
			order[place] = embedding.wanted[chosen];
			embedding.wanted[chosen] = UNWANTED;
		}
	}
	for (size_t place = 0; place < count; place++)
		json_array_append_new(list, json_integer(order[place]));
	return json_pack("{so}", "order", list);
}
