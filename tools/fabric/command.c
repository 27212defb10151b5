/* spinet fabric */
#include <inttypes.h>
#include <string.h>

#include "cli/json.h"
#include "cli/words.h"
#include "fabric/config.h"
#include "fabric/cost.h"
#include "fabric/measures.h"
#include "fabric/picture.h"

struct settings {
	bool json;
	bool svg;
	bool cabling;
	bool print_prices;
	const char *prices;
	const char *config;
	struct router_settings routers; /* zeros where no option is given */
};

#define OPTION(...) CLI_OPTION(struct settings, __VA_ARGS__)
#define FLAG(...)   CLI_FLAG(struct settings, __VA_ARGS__)

static const struct cli_option options[] = {
	FLAG(json, "json", "report in JSON, with the edges"),
	FLAG(svg, "svg", "draw it instead, on standard output"),
	FLAG(cabling, "cabling", "list the cables and their ports instead"),
	OPTION(prices, text, "prices", "FILE", "take prices from this file"),
	FLAG(print_prices, "print-prices", "print the prices, as such a file"),
	OPTION(config, text, "config", "FOLDER",
	       "write a file for each host's `spinet router start`"),
	OPTION(routers.routing, routing, "routing", "R",
	       "in those files: min (default), valiant or ugal"),
	OPTION(routers.network, network, "network", "NET",
	       "the hosts' network (default: 10.77.0.0/16)"),
	OPTION(routers.network6, network6, "network6", "NET", "and one of IPv6 (default: none)"),
	OPTION(routers.mtu, u32, "mtu", "N", "the hosts' MTU; ports need 22 more (default: 1500)"),
	OPTION(routers.rate, rate, "rate", "R", "of the links (default: each port's speed)"),
	{},
};

/* ---- The report ---- */

struct report {
	uint32_t radix;
	uint32_t ports;
	struct distances distances;
	double moore_share;
	uint32_t bisection;
	uint32_t failures;
	struct bill bill;
};

static struct report measure(const struct topology *topology, const struct prices *prices)
{
	struct report report = { .distances = measure_distances(topology),
				 .bisection = estimate_bisection(topology),
				 .failures = measure_resilience(topology),
				 .bill = bill_of(topology, prices) };

	for (uint32_t i = 0; i < topology->routers; i++) {
		const uint32_t ports =
			degree_of(&topology->ports, i) + topology->vertices[i].endpoints;

		if (degree_of(&topology->neighbours, i) > report.radix)
			report.radix = degree_of(&topology->neighbours, i);
		if (ports > report.ports)
			report.ports = ports;
	}
	report.moore_share =
		topology->routers / moore_bound(report.radix, report.distances.diameter);
	return report;
}

static json_t *list_edges(const struct topology *topology)
{
	json_t *edges = json_array();

	for (uint32_t i = 0; i < topology->routers; i++) {
		EACH_NEXT(other, &topology->neighbours, i) {
			if (*other > i)
				json_array_append_new(edges, json_pack("[ii]", i, *other));
		}
	}
	return edges;
}

static json_t *describe(const char *name, const struct topology *topology,
			const struct report *report)
{
	const struct bill *bill = &report->bill;

	return json_pack("{so si si so si si si sf sf si si si si sf sf si so}", "topology",
			 json_any_text(name), "routers", topology->routers, "buses",
			 topology->buses, "endpoints", json_any_u64(bill->endpoints), "radix",
			 report->radix, "ports", report->ports, "diameter",
			 report->distances.diameter, "mean_distance", report->distances.mean,
			 "moore_share", report->moore_share, "bisection", report->bisection,
			 "cables", topology->cable_count, "electric_cables", bill->electric_cables,
			 "fibre_cables", bill->fibre_cables, "endpoint_cost", bill->cost,
			 "endpoint_watts", bill->watts, "failures_survived", report->failures,
			 "edges", list_edges(topology));
}

static void print_report(const struct topology *topology, const struct report *report)
{
	const struct bill *bill = &report->bill;

	printf("routers         %u", topology->routers);
	if (topology->buses)
		printf(", on %u buses", topology->buses);
	printf("\nendpoints       %" PRIu64 "\n", bill->endpoints);
	printf("network radix   %u; a router has %u ports, with its endpoints'\n", report->radix,
	       report->ports);
	printf("diameter        %u\n", report->distances.diameter);
	printf("mean distance   %.3f\n", report->distances.mean);
	printf("Moore bound     %.3g%% reached\n", 100 * report->moore_share);
	printf("bisection       %u cables, estimated; %.2f for each endpoint of a half\n",
	       report->bisection, 2.0 * report->bisection / (double)bill->endpoints);
	printf("cables          %u: %u electric, %u fibre\n", topology->cable_count,
	       bill->electric_cables, bill->fibre_cables);
	printf("an endpoint     costs %.0f and takes %.2f W, by the prices\n", bill->cost,
	       bill->watts);
	printf("link failures   %u at random (%.0f%%) are survived half of the time\n",
	       report->failures, 100.0 * report->failures / topology->cable_count);
}

/* ---- The cables ---- */

static void print_end(const struct topology *topology, uint32_t vertex, uint32_t port,
		      const char *after)
{
	const bool is_bus = vertex >= topology->routers;

	printf("%s%u port%u%s", is_bus ? "bus" : "n", is_bus ? vertex - topology->routers : vertex,
	       port, after);
}

static json_t *describe_end(const struct topology *topology, uint32_t vertex, uint32_t port)
{
	const bool is_bus = vertex >= topology->routers;

	return json_pack("{si si}", is_bus ? "bus" : "router",
			 is_bus ? vertex - topology->routers : vertex, "port", port);
}

static int list_cables(const struct topology *topology, bool json)
{
	AUTO_JSON json_t *list = json_array();

	for (uint32_t i = 0; i < topology->cable_count; i++) {
		const struct cable *cable = &topology->cables[i];

		if (json) {
			json_array_append_new(
				list,
				json_pack("[oo]",
					  describe_end(topology, cable->ends[0], cable->ports[0]),
					  describe_end(topology, cable->ends[1], cable->ports[1])));
		} else {
			print_end(topology, cable->ends[0], cable->ports[0], " -- ");
			print_end(topology, cable->ends[1], cable->ports[1], "\n");
		}
	}
	return json ? cli_print_json(take_pointer(&list)) : CLI_SUCCESS;
}

static int write_configs(const char *name, const struct topology *topology,
			 const struct settings *settings)
{
	const struct router_settings defaults = router_defaults();
	struct router_settings routers = settings->routers;

	routers.topology = name;
	routers.interface = defaults.interface;
	routers.network = routers.network.text ? routers.network : defaults.network;
	routers.mtu = routers.mtu ? routers.mtu : defaults.mtu;
	if (!router_can_run(topology, &routers) ||
	    !router_configs_write(settings->config, topology, &routers))
		return CLI_FAILURE;
	printf("wrote n0.yaml to n%u.yaml in %s; put each host's interfaces under `ports`\n",
	       topology->routers - 1, settings->config);
	return CLI_SUCCESS;
}

static int check_call(const struct settings *settings, const struct cli_list *operands)
{
	const struct router_settings *routers = &settings->routers;

	if (settings->svg + (settings->cabling || settings->json) + settings->print_prices +
		    !!settings->config >
	    1)
		return cli_wrong_call(
			"--svg, --config and --print-prices each go with no other output");
	if (!settings->config && (routers->routing || routers->network.text ||
				  routers->network6.text || routers->mtu || routers->rate))
		return cli_wrong_call(
			"--routing, --network, --network6, --mtu and --rate are for --config");
	if (!operands->count && !settings->print_prices)
		return cli_wrong_call("expected a topology: " TOPOLOGY_FORMS);
	return CLI_SUCCESS;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const char *name = operands->items[0];
	AUTO_TOPOLOGY struct topology topology = { 0 };
	struct prices prices;
	int status = check_call(settings, operands);

	if (status == CLI_SUCCESS && !prices_read(&prices, settings->prices))
		return CLI_FAILURE;
	if (status == CLI_SUCCESS && settings->print_prices) {
		prices_print(&prices);
		return CLI_SUCCESS;
	}
	if (status == CLI_SUCCESS)
		status = topology_open(&topology, name);
	if (status != CLI_SUCCESS)
		return status;
	if (settings->config)
		return write_configs(name, &topology, settings);
	if (settings->cabling)
		return list_cables(&topology, settings->json);
	if (settings->svg) {
		topology_draw(&topology, name);
		return CLI_SUCCESS;
	}

	const struct report report = measure(&topology, &prices);

	if (settings->json)
		return cli_print_json(describe(name, &topology, &report));
	print_report(&topology, &report);
	return CLI_SUCCESS;
}

const struct cli_command fabric_command = {
	.name = "fabric",
	.operands = "TOPOLOGY",
	.summary = "Measure, price, draw or cable a network's topology",
	.details =
		"TOPOLOGY is slimfly:Q, grid:RxC, fattree:K, dragonfly:A,P,H, torus:AxB..., or a file\n"
		"with the numbers of two routers on each line.",
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = run,
};
