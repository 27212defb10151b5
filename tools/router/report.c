/* What a router tells of itself. docs/routing.md lists the keys. */
#include <string.h>

#include "router/router.h"

uint32_t host_address(const struct router *router, uint32_t number)
{
	uint8_t bytes[16];
	uint32_t address;

	subnet_address(&router->config->settings.network, number, bytes);
	memcpy(&address, bytes, sizeof(address));
	return ntohl(address);
}

uint32_t router_at(const struct router *router, const json_t *address)
{
	const uint32_t number = (uint32_t)json_integer_value(address) - host_address(router, 0);

	return number < router->topology->routers ? number : NO_ROUTER;
}

static json_t *describe_port(const struct router *router, uint32_t number)
{
	const struct port *port = &router->tables->ports[number];
	const uint32_t self = router->config->self;
	json_t *lists[2] = { json_array(), json_array() };
	uint32_t index = 0;

	EACH_NEXT(other, &router->topology->neighbours, self) {
		const bool has_failed = link_has_failed(router, self, index++);

		if (router->tables->neighbours[*other].port == number + 1)
			json_array_append_new(lists[has_failed], json_integer(*other));
	}
	return json_pack("{so so so so so so so so so}", "name",
			 json_any_text(router->config->ports[number]), "up", lists[0], "down",
			 lists[1], "stranger",
			 port->stranger && json_array_size(lists[1]) ?
				 json_any_u64(port->stranger - 1) :
				 json_null(),
			 "rate", json_any_u64(router->ports[number].rate), "reserved",
			 json_any_u64(router->ports[number].reserved), "packets",
			 json_any_u64(port->packets), "bytes", json_any_u64(port->bytes), "dropped",
			 json_any_u64(port->dropped));
}

static json_t *describe_reservations(const struct router *router)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < router->reservation_count; i++) {
		const struct reservation *reservation = &router->reservations[i];

		json_array_append_new(list,
				      json_pack("{si si so sb}", "source", reservation->source,
						"number", reservation->claim.number, "rate",
						json_any_u64(reservation->claim.rate), "listens",
						reservation->claim.listens));
	}
	return list;
}

/* Whether every neighbour has answered, and no router reports a failure. */
static bool is_whole(const struct router *router)
{
	static const struct link_report none;

	EACH_NEXT(other, &router->topology->neighbours, router->config->self) {
		if (!router->tables->neighbours[*other].echoes)
			return false;
	}
	for (uint32_t i = 0; i < router->topology->routers; i++) {
		if (memcmp(router->reports[i].failed, none.failed, sizeof(none.failed)) != 0)
			return false;
	}
	return true;
}

json_t *router_describe(const struct router *router)
{
	const struct router_config *config = router->config;
	const struct router_tables *tables = router->tables;
	json_t *counters = json_object();
	json_t *ports = json_array();
	json_t *hops = json_array();
	uint32_t reachable = 1;

#define SHOW_COUNTER(name) json_object_set_new(counters, #name, json_any_u64(tables->name));
	EACH_ROUTER_COUNTER(SHOW_COUNTER)
	for (uint32_t i = 0; i < COUNTED_HOPS; i++)
		json_array_append_new(hops, json_any_u64(tables->by_hops[i]));
	for (uint32_t i = 0; i < config->port_count; i++)
		json_array_append_new(ports, describe_port(router, i));
	for (uint32_t i = 0; i < router->topology->routers; i++)
		reachable += tables->routes[i].hops > 0;
	return json_pack("{so si si ss ss si si sb so so so so}", "topology",
			 json_any_text(config->settings.topology), "router", config->self, "pid",
			 (int)getpid(), "interface", config->settings.interface, "routing",
			 routing_name(tables->routing), "routers", router->topology->routers,
			 "reachable", reachable, "whole", is_whole(router), "ports", ports,
			 "channels", describe_reservations(router), "counters", counters,
			 "delivered_by_hops", hops);
}
