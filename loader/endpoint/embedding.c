/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "endpoint/embedding.h"

#include <string.h>
#include <sys/param.h>

#include <internal/router.h>

#include "endpoint/endpoint.h"

bool host_as_ipv4(const uint8_t *host, uint32_t *address)
{
	memcpy(address, host + sizeof(struct in6_addr) - sizeof(*address), sizeof(*address));
	*address = ntohl(*address);
	return host_is_ipv4(host) && !host_is_loopback(host);
}

int hops_ask(const uint32_t *others, uint32_t count, char **hops)
{
	AUTO_JSON json_t *answer = NULL;
	json_t *hosts = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(hosts, json_integer(others[i]));

	const int error =
		router_ask(json_pack("{ss so}", "request", "distances", "hosts", hosts), &answer);
	const char *table = json_text_of(answer, "hops");

	*hops = table && strlen(table) == hops_size(1 + count) ? strdup(table) : NULL;
	return error;
}

struct seating {
	const char *hops;
	uint32_t count;
	bool is_placed[MOST_PLACES];
	int32_t free_neighbours[MOST_PLACES];
};

static int32_t hops_between(const struct seating *seating, uint32_t one, uint32_t other)
{
	return one == other ? 0 : seating->hops[hops_size(MAX(one, other)) + MIN(one, other)] - '0';
}

static void count_as_neighbour(struct seating *seating, uint32_t host, int32_t change)
{
	for (uint32_t other = 0; other < seating->count; other++)
		seating->free_neighbours[other] +=
			hops_between(seating, host, other) <= 1 ? change : 0;
}

static uint16_t place_host(struct seating *seating, uint32_t host)
{
	seating->is_placed[host] = true;
	count_as_neighbour(seating, host, -1);
	return (uint16_t)host;
}

/* Of the nearest, one that serves several should have most neighbours left, others fewest. */
static uint32_t nearest_free(const struct seating *seating, uint32_t from, bool branches)
{
	int32_t least = INT32_MAX;
	uint32_t best = 0;

	for (uint32_t host = 0; host < seating->count; host++) {
		const int32_t cost = hops_between(seating, from, host) * 2 * MOST_PLACES +
				     (branches ? -1 : 1) * seating->free_neighbours[host];

		if (!seating->is_placed[host] && cost < least) {
			least = cost;
			best = host;
		}
	}
	return best;
}

/* The largest subtrees choose first. */
void embed(const char *hops, uint32_t count, uint32_t root, const uint16_t *parents,
	   uint16_t *hosts)
{
	struct seating seating = { .hops = hops, .count = count };
	uint16_t below[MOST_PLACES] = { 0 };
	uint16_t children[MOST_PLACES] = { 0 };

	for (uint32_t host = 0; host < count; host++)
		count_as_neighbour(&seating, host, 1);
	for (uint32_t place = count - 1; place > 0; place--) {
		below[parents[place]] += 1 + below[place];
		children[parents[place]]++;
	}
	hosts[0] = place_host(&seating, root);
	for (uint32_t size = count - 1; size-- > 0;) {
		for (uint32_t place = 1; place < count; place++) {
			if (below[place] == size)
				hosts[place] = place_host(
					&seating, nearest_free(&seating, hosts[parents[place]],
							       children[place] > 1));
		}
	}
}

static void find_order(struct embedding *embedding)
{
	AUTO_FREE char *hops = NULL;
	uint16_t parents[MOST_PLACES];
	uint16_t hosts[MOST_PLACES];

	embedding->has_no_router = hops_ask(embedding->hosts, embedding->count, &hops) < 0;
	for (uint32_t i = 0; i < embedding->count; i++) {
		parents[1 + i] = (uint16_t)(1 + embedding->parents[i]);
		hosts[1 + i] = (uint16_t)(1 + i);
	}
	if (hops)
		embed(hops, 1 + embedding->count, 0, parents, hosts);
	for (uint32_t i = 0; i < embedding->count; i++)
		embedding->order[i] = (uint16_t)(hosts[1 + i] - 1);
}

const uint16_t *embedding_find(struct embedding *last, const uint32_t *hosts,
			       const int16_t *parents, uint32_t count)
{
	if (last->count != count || memcmp(last->hosts, hosts, count * sizeof(*hosts)) != 0 ||
	    memcmp(last->parents, parents, count * sizeof(*parents)) != 0) {
		last->count = count;
		memcpy(last->hosts, hosts, count * sizeof(*hosts));
		memcpy(last->parents, parents, count * sizeof(*parents));
		find_order(last);
	}
	return last->order;
}
