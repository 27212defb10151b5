#include "support/fabrics.h"

#include "lab/fabric.h"
#include "support/command.h"

void bed_fabric(const char *topology, uint64_t rate)
{
	bed_up((struct lab_config){ .fabric = topology, .link.rate = rate, .no_load = true });
}

uint64_t router_number(uint32_t host, const char *path)
{
	AUTO_JSON json_t *status = fabric_router_status(&bed, host);

	assert_non_null(status);
	return number_at(status, path);
}

uint64_t routers_sum(uint32_t hosts, const char *path)
{
	uint64_t sum = 0;

	for (uint32_t host = 0; host < hosts; host++)
		sum += router_number(host, path);
	return sum;
}

size_t neighbours_up(uint32_t host, uint32_t port)
{
	AUTO_JSON json_t *status = fabric_router_status(&bed, host);

	assert_non_null(status);
	return json_array_size(member_at(status, word("ports %u up", port)));
}

void set_port(uint32_t host, uint32_t port, bool works)
{
	run_ok(host, "ip", "link", "set", lab_port_name(port).text, works ? "up" : "down");
}
