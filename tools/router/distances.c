/* The hops between hosts, by which the library lays trees over them: endpoint/embedding.h. */
#include <spinet/endpoint.h>
#include <string.h>

#include "router/router.h"

#define FARTHEST '9'

/* With every link working, so that a tree does not change while one flaps. */
static void search_from(const struct topology *topology, uint32_t from, char *hops)
{
	uint16_t queue[MOST_ROUTERS];
	uint32_t count = 0;

	memset(hops, FARTHEST, topology->routers);
	hops[from] = '0';
	queue[count++] = (uint16_t)from;
	for (uint32_t i = 0;
	     i < count && count < topology->routers && hops[queue[i]] < FARTHEST - 1; i++) {
		EACH_NEXT(other, &topology->neighbours, queue[i]) {
			if (hops[*other] == FARTHEST) {
				hops[*other] = (char)(hops[queue[i]] + 1);
				queue[count++] = (uint16_t)*other;
			}
		}
	}
}

/* The answer is empty unless all are of this fabric. */
json_t *router_distances(const struct router *router, const json_t *request)
{
	const json_t *hosts = json_object_get(request, "hosts");
	const size_t count = 1 + json_array_size(hosts);
	uint32_t routers[1 + SPINET_MAX_BROADCAST] = { router->config->self };
	char hops[MOST_ROUTERS];
	size_t length = 0;

	if (count > ARRAY_SIZE(routers))
		return json_object();

	AUTO_FREE char *table = allocate(count * count / 2, 1);

	for (size_t i = 1; i < count; i++) {
		routers[i] = router_at(router, json_array_get(hosts, i - 1));
		if (routers[i] == NO_ROUTER)
			return json_object();
		search_from(router->topology, routers[i], hops);
		for (size_t j = 0; j < i; j++)
			table[length++] = hops[routers[j]];
	}
	return json_pack("{ss%}", "hops", table, length);
}
