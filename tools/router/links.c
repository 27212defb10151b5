/*
 * Which links work. A router probes its own, and floods a report of those that fail. Neighbours
 * whose echoes show that they know something else are told everything, so no report need arrive.
 */
#include <string.h>

#include "router/router.h"

#define MOST_MISSES	   4
#define MOST_DISAGREEMENTS 2

static uint32_t mix(uint32_t hash, uint32_t value)
{
	hash = (hash ^ value) * 0x9e3779b1U;
	return hash ^ hash >> 15;
}

static const uint32_t *own_neighbours(const struct router *router, uint32_t *count)
{
	const struct adjacency *neighbours = &router->topology->neighbours;

	*count = degree_of(neighbours, router->config->self);
	return neighbours->list + neighbours->first[router->config->self];
}

static uint32_t digest_of(const struct router *router)
{
	uint32_t digest = 0;

	for (uint32_t i = 0; i < router->topology->routers; i++) {
		const struct link_report *report = &router->reports[i];

		digest = mix(digest + 1, report->edition);
		for (size_t j = 0; report->edition && j < sizeof(report->failed); j++)
			digest = mix(digest + 1, report->failed[j]);
	}
	return digest;
}

void links_begin(struct router *router)
{
	const struct topology *topology = router->topology;
	const uint32_t self = router->config->self;

	router->reports = allocate(topology->routers, sizeof(*router->reports));
	router->is_news = allocate(topology->routers, sizeof(*router->is_news));
	for (uint32_t i = 0; i < topology->routers; i++)
		router->reports[i].router = i;
	for (uint32_t i = 0; i < 2 * topology->cable_count; i++)
		router->tables->topology =
			mix(router->tables->topology + 1, topology->cables[i / 2].ends[i % 2]);
	EACH_NEXT(other, &topology->neighbours, self)
		router->tables->neighbours[*other].port =
			topology_port_to(topology, self, *other) + 1;
	router->tables->digest = digest_of(router);
}

bool link_has_failed(const struct router *router, uint32_t from, uint32_t index)
{
	return router->reports[from].failed[index / 8] >> index % 8 & 1;
}

static void keep(struct router *router, const struct link_report *report)
{
	router->reports[report->router] = *report;
	router->is_news[report->router] = router->has_news = true;
}

static void tell(const struct router *router, uint32_t neighbour, bool everything)
{
	struct letter letter = { .kind = LETTER_LINKS };

	for (uint32_t i = 0; i < router->topology->routers; i++) {
		if (everything ? router->reports[i].edition : router->is_news[i])
			letter.reports[letter.count++] = router->reports[i];
		if (letter.count == REPORTS_IN_A_LETTER ||
		    (letter.count && i + 1 == router->topology->routers)) {
			letters_tell(router, neighbour, &letter);
			letter.count = 0;
		}
	}
}

/* Says whether the link works. */
static bool watch_neighbour(const struct router *router, uint32_t number, struct watch *watch)
{
	const volatile struct neighbour *neighbour = &router->tables->neighbours[number];
	const uint32_t echoes = neighbour->echoes;
	const bool answered = echoes != watch->echoes;

	watch->echoes = echoes;
	watch->misses = answered ? 0 : watch->misses + (watch->misses < MOST_MISSES);
	if (!answered && !port_has_carrier(router, neighbour->port - 1))
		watch->misses = MOST_MISSES;
	watch->disagreements = answered && neighbour->digest != router->tables->digest ?
				       watch->disagreements + 1 :
				       0;
	if (watch->disagreements == MOST_DISAGREEMENTS) {
		watch->disagreements = 0;
		tell(router, number, true);
	}
	letters_send_probe(router, number);
	return watch->misses < MOST_MISSES;
}

void links_tick(struct router *router)
{
	const struct link_report *old = &router->reports[router->config->self];
	struct link_report report = { .router = old->router, .edition = old->edition + 1 };
	uint32_t count;
	const uint32_t *neighbours = own_neighbours(router, &count);

	for (uint32_t i = 0; i < count; i++) {
		if (!watch_neighbour(router, neighbours[i], &router->watches[i]))
			report.failed[i / 8] |= (uint8_t)(1 << i % 8);
	}
	if (memcmp(report.failed, old->failed, sizeof(report.failed)) != 0)
		keep(router, &report);
}

void links_take(struct router *router, const struct letter *letter)
{
	for (uint32_t i = 0; i < letter->count; i++) {
		const struct link_report *report = &letter->reports[i];

		if (report->router >= router->topology->routers)
			continue;

		struct link_report known = router->reports[report->router];

		if (report->router != router->config->self) {
			if (report->edition > known.edition)
				keep(router, report);
		} else if (report->edition >= known.edition &&
			   memcmp(report, &known, sizeof(known)) != 0) {
			/* It is from before this router was started. */
			known.edition = report->edition + 1;
			keep(router, &known);
		}
	}
}

bool links_spread(struct router *router)
{
	uint32_t count;
	const uint32_t *neighbours = own_neighbours(router, &count);

	if (!router->has_news)
		return false;
	for (uint32_t i = 0; i < count; i++)
		tell(router, neighbours[i], false);
	memset(router->is_news, 0, router->topology->routers * sizeof(*router->is_news));
	router->has_news = false;
	router->tables->digest = digest_of(router);
	return true;
}
