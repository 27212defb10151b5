#include "lab/multihomed.h"

#include <fcntl.h>
#include <spinet/base.h>

#include "internal/ethtool.h"
#include "lab/link.h"
#include "lab/place.h"
#include "lab/spawn.h"
#include "router/router.h"

#define FOLDER		    "routers"
#define LOOPBACK_INDEX	    1
#define FIRST_BUS_INDEX	    2
#define FIRST_CABLE_INDEX   1000
#define SETTLING_TIMEOUT_NS (60 * SECOND_NS)

struct lab_text multihomed_port(uint32_t port)
{
	struct lab_text name;

	snprintf(name.text, sizeof(name.text), "port%u", port);
	return name;
}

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

int multihomed_plan(struct lab_config *config, struct topology *topology)
{
	const struct lab_faults *faults = &config->faults;
	const struct router_settings settings = settings_of(config);
	const int status = topology_open(topology, config->fabric);

	if (status != CLI_SUCCESS)
		return status == CLI_WRONG_CALL ? -EINVAL : -EBADMSG;
	if (topology->routers > LAB_MAX_HOSTS)
		return lab_fail(EINVAL, "%s has %u routers, and a lab at most %d hosts",
				config->fabric, topology->routers, LAB_MAX_HOSTS);
	if (faults->loss > 0 || faults->duplicate > 0 || faults->reorder > 0 ||
	    faults->corrupt > 0 || config->link.delay_ns || config->link.ecn || config->queues > 1)
		return lab_fail(EINVAL, "a fabric's links take --rate and --buffer, but no faults, "
					"--delay, --ecn or --queues");
	config->topology = (struct lab_topology){ LAB_MULTIHOMED, topology->routers };
	return router_can_run(topology, &settings) ? 0 : -EINVAL;
}

/* ---- Cables. A bus is a bridge, in the lab's place for switches. ---- */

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

/* Only a cable's second end can be at a bus. */
static int add_cable(const struct lab *lab, const struct lab_config *config,
		     const struct topology *topology, uint32_t number)
{
	const struct cable *cable = &topology->cables[number];
	const uint32_t far = place_of(topology, cable->ends[1]);
	const uint32_t bus = cable->ends[1] - topology->routers;
	struct lab_text names[] = { multihomed_port(cable->ports[0]),
				    multihomed_port(cable->ports[1]) };
	AUTO_CLOSE int near_fd =
		open(place_path(lab, cable->ends[0], "net").text, O_RDONLY | O_CLOEXEC);
	IN_PLACE const int previous = place_enter(lab, far);
	AUTO_CLOSE int far_fd = open(place_path(lab, far, "net").text, O_RDONLY | O_CLOEXEC);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	struct veth_end ends[2];

	if (far == LAB_MIDDLE)
		snprintf(names[1].text, sizeof(names[1].text), "bus%uport%u", bus, cable->ports[1]);
	for (uint32_t i = 0; i < 2; i++)
		ends[i] = (struct veth_end){ .name = names[i].text,
					     .index = FIRST_CABLE_INDEX + 2 * number + i,
					     .mtu = config->mtu + FABRIC_OVERHEAD,
					     .queues = 1,
					     .namespace_fd = i ? far_fd : near_fd };

	int error = netlink ? link_add_veth(netlink, &ends[1], &ends[0]) : -EIO;

	if (!error && far == LAB_MIDDLE)
		error = netlink_set_up(netlink, ends[1].index, FIRST_BUS_INDEX + bus);
	if (!error && far == LAB_MIDDLE)
		error = ethtool_set(names[1].text, ETHTOOL_SGRO, true);
	return error ? lab_fail_with(-error, "cannot make cable %u", number) : 0;
}

int multihomed_cable(const struct lab *lab, const struct lab_config *config,
		     const struct topology *topology)
{
	int error = topology->buses ? add_buses(lab, topology) : 0;

	for (uint32_t i = 0; i < topology->cable_count && !error; i++)
		error = add_cable(lab, config, topology, i);
	return error;
}

/* ---- Routers ---- */

static int configure_host(const struct lab *lab, uint32_t hosts, uint32_t host)
{
	IN_PLACE const int previous = place_enter(lab, host);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	const uint32_t index = if_nametoindex(LAB_INTERFACE);
	int error = netlink ? netlink_set_up(netlink, LOOPBACK_INDEX, 0) : -EIO;

	for (uint32_t other = 0; hosts > LAB_MOST_HOSTS_THAT_LEARN && other < hosts && !error;
	     other++) {
		const struct mac mac = mac_for(HOST_MAC_PREFIX, other);
		struct lab_address address = lab_host_address(other);

		memcpy(address.mac, &mac, sizeof(mac));
		if (other != host)
			error = link_add_neighbour(netlink, index, &address);
	}
	return error ? lab_fail_with(-error, "cannot configure n%u", host) : 0;
}

json_t *multihomed_status(const struct lab *lab, uint32_t host)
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
		AUTO_JSON json_t *status = multihomed_status(lab, host);

		if (!status)
			return -EIO;
		if (json_is_true(json_object_get(status, "whole")))
			return 0;
		if (now_ns() > deadline)
			return lab_fail(ETIMEDOUT, "the links of n%u's router did not come up",
					host);
	}
}

int multihomed_start(const struct lab *lab, const struct lab_config *config,
		     const struct topology *topology)
{
	const struct router_settings settings = settings_of(config);
	const struct lab_text folder = lab_path(lab, FOLDER);
	int error = router_configs_write(folder.text, topology, &settings) ?
			    spawn_routers(lab, topology->routers, folder.text) :
			    -EIO;
	const uint64_t deadline = now_ns() + SETTLING_TIMEOUT_NS;

	for (uint32_t host = 0; host < topology->routers && !error; host++)
		error = configure_host(lab, topology->routers, host);
	/* A router may report a link as failed just before its first echo, so all are asked twice.
	 */
	for (uint32_t i = 0; i < 2 * topology->routers && !error; i++)
		error = await_router(lab, i % topology->routers, deadline);
	return error;
}

void multihomed_remove_files(const struct lab *lab)
{
	char name[32];

	for (uint32_t host = 0; host < LAB_MAX_HOSTS; host++) {
		snprintf(name, sizeof(name), FOLDER "/n%u.yaml", host);
		unlink(lab_path(lab, name).text);
	}
	unlink(lab_path(lab, FOLDER "/" ROUTER_EDGES_FILE).text);
	rmdir(lab_path(lab, FOLDER).text);
}
