#include <string.h>

#include "fabric/shapes.h"
#include "internal/cleanup.h"

/* Any product of three such numbers fits. */
#define LARGEST_NUMBER 1000000

static const struct kind {
	const char *prefix;
	const char *form;
	char separator;
	uint32_t least;
	uint32_t most;
	shape_maker *make;
} kinds[] = {
	{ "slimfly:", "Q", 0, 1, 1, make_slim_fly },
	{ "grid:", "RxC", 'x', 2, 2, make_grid },
	{ "fattree:", "K", 0, 1, 1, make_fat_tree },
	{ "dragonfly:", "A,P,H", ',', 3, 3, make_dragonfly },
	{ "torus:", "AxB...", 'x', 1, MOST_NUMBERS, make_torus },
};

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		exit(cli_fail("out of memory"));
	return memory;
}

int shape_begin(struct topology *topology, const char *text, uint64_t routers, uint64_t buses,
		uint64_t cables)
{
	if (routers < 2)
		return cli_wrong_call("%s: a network has at least 2 routers", text);
	if (routers > TOPOLOGY_MOST_ROUTERS || cables > TOPOLOGY_MOST_CABLES)
		return cli_wrong_call("%s: over the limit of %u routers and %u cables", text,
				      TOPOLOGY_MOST_ROUTERS, TOPOLOGY_MOST_CABLES);
	topology->routers = (uint32_t)routers;
	topology->buses = (uint32_t)buses;
	topology->vertices = allocate(routers + buses, sizeof(struct vertex));
	topology->cables = allocate(cables, sizeof(struct cable));
	for (uint32_t i = 0; i < routers; i++)
		topology->vertices[i].endpoints = 1;
	return CLI_SUCCESS;
}

static const struct kind *kind_of(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strncmp(text, kinds[i].prefix, strlen(kinds[i].prefix)) == 0)
			return &kinds[i];
	}
	return NULL;
}

bool topology_is_named(const char *text)
{
	return kind_of(text) != NULL;
}

static bool read_numbers(const struct kind *kind, const char *text, struct numbers *numbers)
{
	for (char *end; *text >= '0' && *text <= '9' && numbers->count < kind->most;
	     text = end + 1) {
		const uint64_t value = strtoull(text, &end, 10);

		numbers->values[numbers->count++] = value < LARGEST_NUMBER ? value : LARGEST_NUMBER;
		if (!*end)
			return numbers->count >= kind->least;
		if (*end != kind->separator)
			break;
	}
	return false;
}

static int make(struct topology *topology, const char *text)
{
	const struct kind *kind = kind_of(text);
	struct numbers numbers = { .text = text };

	if (kind && !read_numbers(kind, text + strlen(kind->prefix), &numbers))
		return cli_wrong_call("%s: expected %s%s, in whole numbers", text, kind->prefix,
				      kind->form);
	if (kind)
		return kind->make(topology, &numbers);
	if (strchr(text, ':') && access(text, F_OK) != 0)
		return cli_wrong_call("%s: expected " TOPOLOGY_FORMS, text);
	topology->is_edge_list = true;
	return read_edge_list(topology, text);
}

/* A vertex numbers its ports in the order of its cables. */
static void find_ports(struct topology *topology)
{
	const uint32_t vertices = vertex_count(topology);
	struct adjacency *ports = &topology->ports;
	AUTO_FREE uint32_t *used = allocate(vertices, sizeof(*used));

	ports->first = allocate(vertices + 1, sizeof(uint32_t));
	ports->list = allocate(topology->cable_count, 2 * sizeof(uint32_t));
	for (uint32_t i = 0; i < 2 * topology->cable_count; i++)
		ports->first[topology->cables[i / 2].ends[i % 2] + 1]++;
	for (uint32_t vertex = 0; vertex < vertices; vertex++)
		ports->first[vertex + 1] += ports->first[vertex];
	for (uint32_t i = 0; i < 2 * topology->cable_count; i++) {
		struct cable *cable = &topology->cables[i / 2];
		const uint32_t near = cable->ends[i % 2];

		cable->ports[i % 2] = used[near];
		ports->list[ports->first[near] + used[near]++] = cable->ends[!(i % 2)];
	}
}

/* Returns how many there are. With no `list`, it only counts. */
static uint32_t list_neighbours(const struct topology *topology, uint32_t router, uint32_t *list)
{
	uint32_t count = 0;

	EACH_NEXT(far, &topology->ports, router) {
		const bool is_bus = *far >= topology->routers;
		const uint32_t *members =
			is_bus ? topology->ports.list + topology->ports.first[*far] : far;

		for (uint32_t i = 0; i < (is_bus ? degree_of(&topology->ports, *far) : 1); i++) {
			if (members[i] != router && list)
				list[count] = members[i];
			count += members[i] != router;
		}
	}
	return count;
}

static void find_neighbours(struct topology *topology)
{
	struct adjacency *neighbours = &topology->neighbours;

	neighbours->first = allocate(topology->routers + 1, sizeof(uint32_t));
	for (uint32_t i = 0; i < topology->routers; i++)
		neighbours->first[i + 1] =
			neighbours->first[i] + list_neighbours(topology, i, NULL);
	neighbours->list = allocate(neighbours->first[topology->routers], sizeof(uint32_t));
	for (uint32_t i = 0; i < topology->routers; i++)
		list_neighbours(topology, i, neighbours->list + neighbours->first[i]);
}

int topology_open(struct topology *topology, const char *text)
{
	*topology = (struct topology){ 0 };

	const int status = make(topology, text);

	if (status == CLI_SUCCESS) {
		find_ports(topology);
		find_neighbours(topology);
	}
	return status;
}

void topology_close(struct topology *topology)
{
	free(topology->vertices);
	free(topology->cables);
	free(topology->ports.first);
	free(topology->ports.list);
	free(topology->neighbours.first);
	free(topology->neighbours.list);
}

static bool reaches(const struct topology *topology, uint32_t far, uint32_t router)
{
	if (far < topology->routers)
		return far == router;
	EACH_NEXT(member, &topology->ports, far) {
		if (*member == router)
			return true;
	}
	return false;
}

uint32_t topology_port_to(const struct topology *topology, uint32_t router, uint32_t other)
{
	uint32_t port = 0;

	EACH_NEXT(far, &topology->ports, router) {
		if (reaches(topology, *far, other))
			break;
		port++;
	}
	return port;
}
