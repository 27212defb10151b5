/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "endpoint/embedding.h"

#include <string.h>

#include <internal/router.h>

/* Whatever the router says, every host keeps one place. */
static bool read_order(struct embedding *embedding, const json_t *order)
{
	bool is_placed[SPINET_MAX_BROADCAST] = { false };

	for (uint32_t i = 0; i < embedding->count; i++) {
		const json_t *item = json_array_get(order, i);
		const uint64_t host = (uint64_t)json_integer_value(item);

		if (!item || host >= embedding->count || is_placed[host])
			return false;
		is_placed[host] = true;
		embedding->order[i] = (uint16_t)host;
	}
	return true;
}

static void ask(struct embedding *embedding)
{
	AUTO_JSON json_t *answer = NULL;
	json_t *hosts = json_array();
	json_t *parents = json_array();

	for (uint32_t i = 0; i < embedding->count; i++) {
		json_array_append_new(hosts, json_integer(embedding->hosts[i]));
		json_array_append_new(parents, json_integer(embedding->parents[i]));
	}
	embedding->has_no_router = router_ask(json_pack("{ss so so}", "request", "embed", "hosts",
							hosts, "parents", parents),
					      &answer) < 0;
	if (read_order(embedding, json_object_get(answer, "order")))
		return;
	for (uint32_t i = 0; i < embedding->count; i++)
		embedding->order[i] = (uint16_t)i;
}

const uint16_t *embedding_find(struct embedding *last, const uint32_t *hosts,
			       const int16_t *parents, uint32_t count)
{
	if (last->count != count || memcmp(last->hosts, hosts, count * sizeof(*hosts)) != 0 ||
	    memcmp(last->parents, parents, count * sizeof(*parents)) != 0) {
		last->count = count;
		memcpy(last->hosts, hosts, count * sizeof(*hosts));
		memcpy(last->parents, parents, count * sizeof(*parents));
		ask(last);
	}
	return last->order;
}
