#include "lab/fabric.h"

#include <fcntl.h>
#include <spinet/base.h>

#include "internal/ethtool.h"
#include "lab/layout.h"
#include "lab/link.h"
#include "lab/place.h"
#include "lab/spawn.h"
#include "router/router.h"

#define FOLDER		    "routers"
#define LOOPBACK_INDEX	    1
#define FIRST_BUS_INDEX	    10
#define FIRST_CABLE_INDEX   1000
#define SETTLING_TIMEOUT_NS (60 * SECOND_NS)

static struct router_settings settings_of(const struct lab_config *config)
{
	struct router_settings settings = { .topology = config->fabric,
					    .interface = LAB_INTERFACE,
					    .routing = config->routing,
					    .mtu = config->mtu,
					    .rate = config->link.rate,
					    .buffer = config->link.buffer };

	cli_parse_network("10.77.0.0/24", &settings.network);
	if (link_has_ipv6())
		cli_parse_network6("fd77::/64", &settings.network6);
	return settings;
}

int fabric_plan(struct lab_config *config, struct topology *topology)
{
	const struct router_settings settings = settings_of(config);
	const int status = topology_open(topology, config->fabric);

	if (status != CLI_SUCCESS)
		return status == CLI_WRONG_CALL ? -EINVAL : -EBADMSG;
	if (topology->routers > LAB_MAX_HOSTS)
		return lab_fail(EINVAL, "%s has %u routers, and a lab at most %d hosts",
				config->fabric, topology->routers, LAB_MAX_HOSTS);
	if (config->link.ecn || config->queues > 1)
		return lab_fail(EINVAL, "--ecn and --queues are not for a fabric");
	config->topology = (struct lab_topology){ LAB_FABRIC, topology->routers };
	return router_can_run(topology, &settings) ? 0 : -EINVAL;
}

/* ---- Cables. A bus is a bridge, in the lab's middle. ---- */

static uint32_t place_of(const struct topology *topology, uint32_t vertex)
{
	return vertex < topology->routers ? vertex : LAB_MIDDLE;
}

static int add_buses(const struct lab *lab, const struct topology *topology)
{
	IN_PLACE const int previous = place_enter(lab, LAB_MIDDLE);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	int error = netlink ? 0 : -EIO;

	for (uint32_t bus = 0; bus < topology->buses && !error; bus++) {
		char name[IFNAMSIZ];

		snprintf(name, sizeof(name), "bus%u", bus);
		error = link_add_bridge(netlink, name, FIRST_BUS_INDEX + bus);
		if (!error)
			error = netlink_set_up(netlink, FIRST_BUS_INDEX + bus, 0);
	}
	return error ? lab_fail_with(-error, "cannot make the buses") : 0;
}

/* Joins a host to another place. An end in the middle comes up, on a bridge unless that is 0. */
static int add_pair(const struct lab *lab, uint32_t host, uint32_t far, struct veth_end *ends,
		    uint32_t bridge)
{
	AUTO_CLOSE int near_fd = open(place_path(lab, host, "net").text, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int far_fd = open(place_path(lab, far, "net").text, O_RDONLY | O_CLOEXEC);
	IN_PLACE const int previous = place_enter(lab, far);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();

	ends[0].namespace_fd = near_fd;
	ends[1].namespace_fd = far_fd;
	ends[1].mtu = ends[0].mtu;
	ends[0].queues = ends[1].queues = 1;

	int error = netlink ? link_add_veth(netlink, &ends[1], &ends[0]) : -EIO;

	if (!error && far == LAB_MIDDLE)
		error = netlink_set_up(netlink, ends[1].index, bridge);
	if (!error && bridge)
		error = ethtool_set(ends[1].name, ETHTOOL_SGRO, true);
	return error ? lab_fail_with(-error, "cannot make %s of n%u", ends[0].name, host) : 0;
}

/* Only a cable's second end can be at a bus. */
static int add_cable(const struct lab *lab, const struct lab_config *config,
		     const struct topology *topology, uint32_t number)
{
	const struct cable *cable = &topology->cables[number];
	const uint32_t far = place_of(topology, cable->ends[1]);
	const uint32_t bus = cable->ends[1] - topology->routers;
	struct lab_text names[] = { lab_port_name(cable->ports[0]),
				    lab_port_name(cable->ports[1]) };
	struct veth_end ends[] = {
		{ names[0].text, FIRST_CABLE_INDEX + 2 * number,
		  .mtu = config->mtu + FABRIC_OVERHEAD },
		{ names[1].text, .index = FIRST_CABLE_INDEX + 2 * number + 1 },
	};

	if (far == LAB_MIDDLE)
		snprintf(names[1].text, sizeof(names[1].text), "bus%uport%u", bus, cable->ports[1]);
	return add_pair(lab, cable->ends[0], far, ends,
			far == LAB_MIDDLE ? FIRST_BUS_INDEX + bus : 0);
}

/* The router takes these two over for the ends of its veth pair, so that all passes the middle. */
static int add_way_through_middle(const struct lab *lab, const struct lab_config *config,
				  uint32_t host)
{
	const struct mac mac = mac_for(HOST_MAC_PREFIX, host);
	const struct lab_text port = lab_port_name(host);
	char uplink[IFNAMSIZ];
	struct veth_end hosts[] = {
		{ LAB_INTERFACE, .mtu = config->mtu, .mac = (const uint8_t *)&mac },
		{ port.text, .index = MIDDLE_FIRST_INDEX + host },
	};
	struct veth_end routers[] = {
		{ LAB_INTERFACE ROUTER_END_SUFFIX, .mtu = config->mtu + FABRIC_OVERHEAD },
		{ uplink, .index = MIDDLE_FIRST_UPLINK + host },
	};

	snprintf(uplink, sizeof(uplink), "uplink%u", (uint8_t)host);

	const int error = add_pair(lab, host, LAB_MIDDLE, hosts, 0);

	return error ? error : add_pair(lab, host, LAB_MIDDLE, routers, 0);
}

int fabric_cable(const struct lab *lab, const struct lab_config *config,
		 const struct topology *topology)
{
	int error = topology->buses ? add_buses(lab, topology) : 0;

	for (uint32_t i = 0; i < topology->cable_count && !error; i++)
		error = add_cable(lab, config, topology, i);
	for (uint32_t i = 0; lab_is_impaired(config) && i < topology->routers && !error; i++)
		error = add_way_through_middle(lab, config, i);
	return error;
}

/* ---- Routers ---- */

static int configure_host(const struct lab *lab, const struct lab_config *config, uint32_t host)
{
	IN_PLACE const int previous = place_enter(lab, host);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	const uint32_t index = if_nametoindex(LAB_INTERFACE);
	int error = netlink ? netlink_set_up(netlink, LOOPBACK_INDEX, 0) : -EIO;

	for (uint32_t other = 0;
	     !lab_learns_neighbours(config) && other < config->topology.hosts && !error; other++) {
		const struct mac mac = mac_for(HOST_MAC_PREFIX, other);
		struct lab_address address = lab_host_address(other);

		memcpy(address.mac, &mac, sizeof(mac));
		if (other != host)
			error = link_add_neighbour(netlink, index, &address);
	}
	return error ? lab_fail_with(-error, "cannot configure n%u", host) : 0;
}

json_t *fabric_router_status(const struct lab *lab, uint32_t host)
{
	IN_PLACE const int previous = place_enter(lab, host);
	json_t *status = NULL;

	if (previous >= 0 && router_ask(json_pack("{ss}", "request", "status"), &status))
		cli_note("n%u: %s", host, spinet_error());
	return status;
}

static int await_router(const struct lab *lab, uint32_t host, uint64_t deadline)
{
	for (;; pause_ns(10 * MILLISECOND_NS)) {
		AUTO_JSON json_t *status = fabric_router_status(lab, host);

		if (!status)
			return -EIO;
		if (json_is_true(json_object_get(status, "whole")))
			return 0;
		if (now_ns() > deadline)
			return lab_fail(ETIMEDOUT, "the links of n%u's router did not come up",
					host);
	}
}

/* A link may be reported as failed just before its first echo, so all are asked twice. */
int fabric_await(const struct lab *lab, uint32_t hosts)
{
	const uint64_t deadline = now_ns() + SETTLING_TIMEOUT_NS;
	int error = 0;

	for (uint32_t i = 0; i < 2 * hosts && !error; i++)
		error = await_router(lab, i % hosts, deadline);
	return error;
}

int fabric_start(const struct lab *lab, const struct lab_config *config,
		 const struct topology *topology)
{
	const struct router_settings settings = settings_of(config);
	const struct lab_text folder = lab_path(lab, FOLDER);
	int error = router_configs_write(folder.text, topology, &settings) ?
			    spawn_routers(lab, topology->routers, folder.text) :
			    -EIO;

	for (uint32_t host = 0; host < topology->routers && !error; host++)
		error = configure_host(lab, config, host);
	return error ? error : fabric_await(lab, topology->routers);
}

void fabric_remove_files(const struct lab *lab)
{
	char name[32];

	for (uint32_t host = 0; host < LAB_MAX_HOSTS; host++) {
		snprintf(name, sizeof(name), FOLDER "/n%u.yaml", host);
		unlink(lab_path(lab, name).text);
	}
	unlink(lab_path(lab, FOLDER "/" ROUTER_EDGES_FILE).text);
	rmdir(lab_path(lab, FOLDER).text);
}
