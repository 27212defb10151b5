#include "fabric/config.h"

#include <arpa/inet.h>
#include <libgen.h>
#include <net/if.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/words.h"
#include "fabric/measures.h"
#include "internal/cleanup.h"

#define LEAST_MTU    1280
#define LEAST_BUFFER 4096

static const char *const routings[] = { "min", "valiant", "ugal" };

const char *routing_name(uint32_t routing)
{
	return routings[routing];
}

const char *cli_parse_routing(const char *text, void *field)
{
	for (uint32_t i = 0; i < ARRAY_SIZE(routings); i++) {
		if (strcmp(text, routings[i]) == 0) {
			*(uint32_t *)field = i;
			return NULL;
		}
	}
	return "min, valiant or ugal";
}

static uint32_t bits_of(const struct subnet *subnet)
{
	return subnet->family == AF_INET ? 32 : 128;
}

static bool parse_subnet(const char *text, int family, struct subnet *field)
{
	struct subnet subnet = { .text = text, .family = family };
	const size_t length = strcspn(text, "/");
	AUTO_FREE char *address = strndup(text, length);

	if (!address || !text[length] || inet_pton(family, address, subnet.bytes) != 1 ||
	    cli_parse_u32(text + length + 1, &subnet.prefix) || subnet.prefix > bits_of(&subnet))
		return false;
	for (uint32_t bit = subnet.prefix; bit < bits_of(&subnet); bit++) {
		if (subnet.bytes[bit / 8] & 0x80 >> bit % 8)
			return false;
	}
	*field = subnet;
	return true;
}

const char *cli_parse_network(const char *text, void *field)
{
	return parse_subnet(text, AF_INET, field) ? NULL : "a network such as 10.77.0.0/16";
}

const char *cli_parse_network6(const char *text, void *field)
{
	return parse_subnet(text, AF_INET6, field) ? NULL : "a network such as fd77::/64";
}

void subnet_address(const struct subnet *subnet, uint32_t router, uint8_t bytes[16])
{
	memcpy(bytes, subnet->bytes, sizeof(subnet->bytes));
	bytes[bits_of(subnet) / 8 - 2] |= (uint8_t)((router + 1) >> 8);
	bytes[bits_of(subnet) / 8 - 1] |= (uint8_t)(router + 1);
}

struct router_settings router_defaults(void)
{
	struct router_settings settings = { .interface = "fabric0", .mtu = 1500 };

	cli_parse_network("10.77.0.0/16", &settings.network);
	return settings;
}

static bool has_room(const struct subnet *subnet, uint32_t routers)
{
	const uint32_t bits = bits_of(subnet) - subnet->prefix;

	return !subnet->text || bits > 16 || routers + 2 <= 1U << bits;
}

bool router_can_run(const struct topology *topology, const struct router_settings *settings)
{
	bool fits = topology->routers <= MOST_ROUTERS;

	for (uint32_t i = 0; fits && i < topology->routers; i++)
		fits = degree_of(&topology->ports, i) <= MOST_PORTS &&
		       degree_of(&topology->neighbours, i) <= MOST_NEIGHBOURS;
	if (!fits || measure_distances(topology).diameter > MOST_HOPS / 2)
		return !cli_fail("%s: a fabric has at most %u routers, each with %u ports and %u "
				 "neighbours, and a diameter of %u",
				 settings->topology, MOST_ROUTERS, MOST_PORTS, MOST_NEIGHBOURS,
				 MOST_HOPS / 2);
	if (!has_room(&settings->network, topology->routers) ||
	    !has_room(&settings->network6, topology->routers))
		return !cli_fail("the network has too few addresses for %u hosts",
				 topology->routers);
	if (settings->mtu < LEAST_MTU || settings->mtu > UINT16_MAX / 2)
		return !cli_fail("a fabric's MTU is from %d to what native XDP allows", LEAST_MTU);
	if (settings->buffer && (settings->buffer < LEAST_BUFFER || settings->buffer > 1 << 30))
		return !cli_fail("a port's buffer is from 4K to 1G");
	return true;
}

/* ---- Reading ---- */

/* The router's end of the interface has one letter more. */
static const char *parse_interface(const char *text, void *field)
{
	return strlen(text) < IFNAMSIZ - 1 ? cli_parse_endpoint(text, field) :
					     "a name of up to 14 letters";
}

/* An edge list is found from the file's own folder. */
static bool read_topology(struct router_config *config, const yaml_node_t *root)
{
	const struct document *document = &config->document;
	const yaml_node_t *node = document_require(document, root, "the file", "topology");
	const char *text = node ? document_text(document, node, "topology") : NULL;
	AUTO_FREE char *folder = strdup(document->path);
	AUTO_FREE char *path = NULL;

	if (!text || !folder || asprintf(&path, "%s/%s", dirname(folder), text) < 0)
		return false;
	config->settings.topology = text;
	if (topology_open(&config->topology, text[0] == '/' || strchr(text, ':') ? text : path))
		return document_fail(document, node, "topology: it cannot be used");
	return true;
}

static bool read_ports(struct router_config *config, const yaml_node_t *root)
{
	const struct document *document = &config->document;
	const yaml_node_t *self = document_require(document, root, "the file", "router");
	const yaml_node_t *ports =
		self ? document_require(document, root, "the file", "ports") : NULL;

	if (!ports || !document_parse(document, self, "router", cli_parse_u32, &config->self))
		return false;
	if (config->self >= config->topology.routers)
		return document_fail(document, self, "router: the last is %u",
				     config->topology.routers - 1);

	const uint32_t count = degree_of(&config->topology.ports, config->self);

	if (ports->type != YAML_SEQUENCE_NODE ||
	    ports->data.sequence.items.top - ports->data.sequence.items.start != count)
		return document_fail(document, ports, "ports: expected a list of %u interfaces",
				     count);
	EACH_ITEM(item, ports) {
		const yaml_node_t *port = document_node(document, *item);
		const char *name = document_text(document, port, "a port");

		for (uint32_t i = 0; name && i < config->port_count; i++) {
			if (strcmp(config->ports[i], name) == 0)
				return document_fail(document, port, "ports: %s is named twice",
						     name);
		}
		if (!name)
			return false;
		config->ports[config->port_count++] = name;
	}
	return true;
}

bool router_config_open(struct router_config *config, const char *path)
{
	*config = (struct router_config){ .settings = router_defaults() };

	const struct document *document = &config->document;
	const yaml_node_t *root = document_open(&config->document, path);
	struct router_settings *settings = &config->settings;

	return root &&
	       document_is_mapping(document, root, "the file",
				   KEYS("topology", "router", "ports", "routing", "interface",
					"network", "network6", "mtu", "rate", "buffer")) &&
	       document_read(document, root, "routing", cli_parse_routing, &settings->routing) &&
	       document_read(document, root, "interface", parse_interface, &settings->interface) &&
	       document_read(document, root, "network", cli_parse_network, &settings->network) &&
	       document_read(document, root, "network6", cli_parse_network6, &settings->network6) &&
	       document_read(document, root, "mtu", cli_parse_u32, &settings->mtu) &&
	       document_read(document, root, "rate", cli_parse_rate, &settings->rate) &&
	       document_read(document, root, "buffer", cli_parse_size, &settings->buffer) &&
	       read_topology(config, root) && router_can_run(&config->topology, settings) &&
	       read_ports(config, root);
}

void router_config_close(struct router_config *config)
{
	topology_close(&config->topology);
	document_close(&config->document);
}

/* ---- Writing ---- */

static void print_config(FILE *file, const struct topology *topology,
			 const struct router_settings *settings, uint32_t router)
{
	uint32_t port = 0;

	fprintf(file, "topology: %s\nrouter: %u\nrouting: %s\ninterface: %s\nnetwork: %s\n",
		topology->is_edge_list ? ROUTER_EDGES_FILE : settings->topology, router,
		routing_name(settings->routing), settings->interface, settings->network.text);
	if (settings->network6.text)
		fprintf(file, "network6: \"%s\"\n", settings->network6.text);
	fprintf(file, "mtu: %u\n", settings->mtu);
	if (settings->rate)
		fprintf(file, "rate: %.3fkb/s\n", (double)settings->rate / 1000);
	if (settings->buffer)
		fprintf(file, "buffer: %llu\n", (unsigned long long)settings->buffer);
	fputs("ports:\n", file);
	EACH_NEXT(far, &topology->ports, router) {
		const bool is_bus = *far >= topology->routers;

		fprintf(file, "  - port%u  # to %s %u\n", port++, is_bus ? "bus" : "router",
			is_bus ? *far - topology->routers : *far);
	}
}

static void print_edges(FILE *file, const struct topology *topology)
{
	for (uint32_t i = 0; i < topology->cable_count; i++)
		fprintf(file, "%u %u\n", topology->cables[i].ends[0], topology->cables[i].ends[1]);
}

/* The file after the last router's is the edge list. */
static bool write_one(const char *folder, const struct topology *topology,
		      const struct router_settings *settings, uint32_t router)
{
	const bool is_list = router == topology->routers;
	AUTO_FREE char *path = NULL;

	if ((is_list ? asprintf(&path, "%s/" ROUTER_EDGES_FILE, folder) :
		       asprintf(&path, "%s/n%u.yaml", folder, router)) < 0)
		return !cli_fail("out of memory");

	AUTO_FCLOSE FILE *file = fopen(path, "wxe");

	if (file && is_list)
		print_edges(file, topology);
	else if (file)
		print_config(file, topology, settings, router);
	if (file && fflush(file) == 0 && !ferror(file))
		return true;
	return !cli_fail("cannot write %s: %s", path, strerror(errno));
}

bool router_configs_write(const char *folder, const struct topology *topology,
			  const struct router_settings *settings)
{
	if (mkdir(folder, 0755) < 0 && errno != EEXIST)
		return !cli_fail("cannot make %s: %s", folder, strerror(errno));
	for (uint32_t i = 0; i < topology->routers + topology->is_edge_list; i++) {
		if (!write_one(folder, topology, settings, i))
			return false;
	}
	return true;
}
