#include "lab/network.h"

#include <fcntl.h>

#include "lab/fabric.h"
#include "lab/link.h"
#include "lab/middle.h"
#include "lab/outlet.h"
#include "lab/place.h"

#define LOOPBACK_INDEX 1
#define BRIDGE_INDEX   2

#define CARRIER_TIMEOUT_NS (10 * SECOND_NS)

typedef int host_step(const struct lab *lab, const struct lab_config *config, uint32_t host);

/* The kernel is up to a second late with the carrier of a veth whose ends have the same index. */
static uint32_t host_index(uint32_t host)
{
	return 2 + host;
}

static bool has_program(const struct lab_config *config)
{
	return config->topology.kind == LAB_SWITCH || lab_is_impaired(config);
}

static bool has_middle(const struct lab_config *config)
{
	return config->topology.kind != LAB_PAIR || has_program(config);
}

static bool is_routed(const struct lab_config *config)
{
	return config->topology.kind == LAB_ROUTER;
}

struct setting {
	const char *name;
	const char *value;
};

static const struct setting host_settings[] = {
	{ "ipv6/conf/default/disable_ipv6", "0" },
	{ "ipv6/conf/default/accept_dad", "0" },
	{ "ipv6/conf/default/router_solicitations", "0" },
	{},
};

/* The middle sends nothing of its own, and a bridge does not look into what it carries. */
static const struct setting middle_settings[] = {
	{ "ipv6/conf/default/disable_ipv6", "1" },
	{ "bridge/bridge-nf-call-arptables", "0" },
	{ "bridge/bridge-nf-call-iptables", "0" },
	{ "bridge/bridge-nf-call-ip6tables", "0" },
	{},
};

static const struct setting router_settings[] = {
	{ "ipv4/ip_forward", "1" },
	{ "ipv6/conf/default/disable_ipv6", "0" },
	{ "ipv6/conf/default/accept_dad", "0" },
	{ "ipv6/conf/all/forwarding", "1" },
	{},
};

static int create_place(const struct lab *lab, uint32_t place, const struct setting *settings)
{
	int error = place_create(lab, place);
	IN_PLACE const int previous = error ? error : place_enter(lab, place);

	if (previous < 0)
		return previous;
	for (; settings->name && !error; settings++)
		error = link_set_sysctl(settings->name, settings->value);
	return error;
}

static int create_host(const struct lab *lab, const struct lab_config *config, uint32_t host)
{
	(void)config;
	return create_place(lab, host, host_settings);
}

static int open_network(const struct lab *lab, uint32_t place)
{
	return open(place_path(lab, place, "net").text, O_RDONLY | O_CLOEXEC);
}

/* Joins `host` by a veth pair to `other`, which is a host or the middle. */
static int add_cable(const struct lab *lab, const struct lab_config *config, uint32_t host,
		     uint32_t other)
{
	const struct lab_address address = lab_host_address(host);
	const struct lab_address other_address =
		lab_host_address(other == LAB_MIDDLE ? LAB_GATEWAY : other);
	const struct lab_text port = lab_port_name(host);
	const bool to_middle = other == LAB_MIDDLE;
	AUTO_CLOSE int host_fd = open_network(lab, host);
	AUTO_CLOSE int other_fd = open_network(lab, other);
	const struct veth_end host_end = {
		.name = LAB_INTERFACE,
		.index = host_index(host),
		.mtu = config->mtu,
		.queues = config->queues,
		.mac = address.mac,
		.namespace_fd = host_fd,
	};
	const struct veth_end other_end = {
		.name = to_middle ? port.text : LAB_INTERFACE,
		.index = to_middle ? MIDDLE_FIRST_INDEX + host : host_index(other),
		.mtu = config->mtu,
		.queues = config->queues,
		.mac = to_middle && !is_routed(config) ? NULL : other_address.mac,
		.namespace_fd = other_fd,
	};
	IN_PLACE const int previous = place_enter(lab, other);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	int error;

	if (!netlink)
		return -EIO;
	error = link_add_veth(netlink, &other_end, &host_end);
	return error ? lab_fail_with(-error, "cannot make the veth pair of n%u", host) : 0;
}

static int add_port(const struct lab *lab, const struct lab_config *config, uint32_t host)
{
	return add_cable(lab, config, host, LAB_MIDDLE);
}

static int add_neighbours(struct mnl_socket *netlink, const struct lab_config *config,
			  uint32_t host)
{
	int error = 0;

	if (lab_learns_neighbours(config))
		return 0;
	for (uint32_t other = 0; other < config->topology.hosts && !error; other++) {
		const struct lab_address address = lab_host_address(other);

		if (other != host)
			error = link_add_neighbour(netlink, host_index(host), &address);
	}
	return error;
}

/* One end of a cable between a host and the router. */
static int address_end(struct mnl_socket *netlink, const struct lab_config *config, uint32_t index,
		       const struct lab_address *own, const struct lab_address *other)
{
	int error = link_add_address(netlink, index, own, SUBNET_OWN);

	if (!error)
		error = link_add_route(netlink, index, other);
	return error || lab_learns_neighbours(config) ? error :
							link_add_neighbour(netlink, index, other);
}

static int address_host(struct mnl_socket *netlink, const struct lab_config *config, uint32_t host)
{
	const struct lab_address address = lab_host_address(host);
	const struct lab_address gateway = lab_host_address(LAB_GATEWAY);
	int error;

	if (is_routed(config)) {
		error = address_end(netlink, config, host_index(host), &address, &gateway);
		return error ? error : link_add_gateway(netlink, host_index(host), &gateway);
	}
	error = link_add_address(netlink, host_index(host), &address, SUBNET_SHARED);
	return error ? error : add_neighbours(netlink, config, host);
}

static int configure_host(const struct lab *lab, const struct lab_config *config, uint32_t host)
{
	IN_PLACE const int previous = place_enter(lab, host);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	int error;

	if (!netlink)
		return -EIO;
	error = netlink_set_up(netlink, LOOPBACK_INDEX, 0);
	if (!error)
		error = netlink_set_up(netlink, host_index(host), 0);
	/* A veth takes frames from XDP only while it has GRO or a program. */
	if (!error)
		error = ethtool_set(LAB_INTERFACE, ETHTOOL_SGRO, true);
	/* A checksum left for hardware to finish neither survives a redirect nor shows a flip. */
	if (!error && has_program(config))
		error = ethtool_set(LAB_INTERFACE, ETHTOOL_STXCSUM, false);
	if (!error)
		error = address_host(netlink, config, host);
	return error ? lab_fail_with(-error, "cannot configure " LAB_INTERFACE " of n%u", host) : 0;
}

static int configure_ports(struct mnl_socket *netlink, const struct lab_config *config)
{
	const struct lab_topology *topology = &config->topology;
	const struct lab_address gateway = lab_host_address(LAB_GATEWAY);
	const uint32_t bridge = topology->kind == LAB_BRIDGE ? BRIDGE_INDEX : 0;
	int error = bridge ? link_add_bridge(netlink, "bridge", bridge) : 0;

	if (!error && bridge)
		error = netlink_set_up(netlink, bridge, 0);
	for (uint32_t host = 0; host < topology->hosts && !error; host++) {
		const struct lab_address address = lab_host_address(host);
		const uint32_t port = MIDDLE_FIRST_INDEX + host;

		error = netlink_set_up(netlink, port, bridge);
		if (!error && (bridge || is_routed(config)))
			error = ethtool_set(lab_port_name(host).text, ETHTOOL_SGRO, true);
		if (!error && is_routed(config))
			error = address_end(netlink, config, port, &gateway, &address);
	}
	return error;
}

static int configure_middle(const struct lab *lab, const struct lab_config *config)
{
	IN_PLACE const int previous = place_enter(lab, LAB_MIDDLE);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	int error;

	if (!netlink)
		return -EIO;
	error = configure_ports(netlink, config);
	if (error)
		return lab_fail_with(-error, "cannot configure the lab's %s",
				     lab_topology_text(&config->topology).text);
	if (lab_needs_delay_line(config))
		error = outlet_create();
	return !error && has_program(config) ? middle_attach(config) : error;
}

/* The index 0 is that of the host's interface. */
static int get_state(const struct lab *lab, uint32_t place, uint32_t index,
		     struct link_state *state)
{
	IN_PLACE const int previous = place_enter(lab, place);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	int error;

	if (!netlink)
		return -EIO;
	error = link_get_state(netlink, index ? index : if_nametoindex(LAB_INTERFACE), state);
	if (error)
		return lab_fail_with(-error, "cannot read the link of %s",
				     lab_place_name(place).text);
	return 0;
}

/* The kernel drops what is sent before it has acted on a new carrier, which it does later. */
static int await_carrier(const struct lab *lab, uint32_t place, uint32_t index)
{
	const uint64_t deadline = now_ns() + CARRIER_TIMEOUT_NS;
	struct link_state state;
	int error;

	while (!(error = get_state(lab, place, index, &state)) && !state.running) {
		if (now_ns() > deadline)
			return lab_fail(ETIMEDOUT, "a link of %s did not come up",
					lab_place_name(place).text);
		usleep(1000);
	}
	return error;
}

static int await_cable(const struct lab *lab, const struct lab_config *config, uint32_t host)
{
	const int error = await_carrier(lab, host, host_index(host));

	if (error || !has_middle(config))
		return error;
	return await_carrier(lab, LAB_MIDDLE, MIDDLE_FIRST_INDEX + host);
}

static int for_each_host(const struct lab *lab, const struct lab_config *config, host_step *step)
{
	int error = 0;

	for (uint32_t host = 0; host < config->topology.hosts && !error; host++)
		error = step(lab, config, host);
	return error;
}

static int create_middle(const struct lab *lab, const struct lab_config *config)
{
	int error = create_place(lab, LAB_MIDDLE,
				 is_routed(config) ? router_settings : middle_settings);

	if (!error)
		error = for_each_host(lab, config, add_port);
	return error ? error : configure_middle(lab, config);
}

int network_create_fabric(const struct lab *lab, const struct lab_config *config,
			  const struct topology *topology)
{
	int error = for_each_host(lab, config, create_host);

	if (!error && (topology->buses || lab_is_impaired(config)))
		error = create_place(lab, LAB_MIDDLE, middle_settings);
	if (!error)
		error = fabric_cable(lab, config, topology);
	if (!error && lab_is_impaired(config))
		error = configure_middle(lab, config);
	if (!error && lab_needs_delay_line(config))
		error = await_carrier(lab, LAB_MIDDLE, MIDDLE_OUTLET_INDEX);
	return error;
}

int network_create(const struct lab *lab, const struct lab_config *config)
{
	int error = for_each_host(lab, config, create_host);

	if (!error)
		error = has_middle(config) ? create_middle(lab, config) :
					     add_cable(lab, config, 1, 0);
	if (!error)
		error = for_each_host(lab, config, configure_host);
	if (!error && lab_needs_delay_line(config))
		error = await_carrier(lab, LAB_MIDDLE, MIDDLE_OUTLET_INDEX);
	return error ? error : for_each_host(lab, config, await_cable);
}

/* A namespace takes its links with it only later, and not at all while someone has a socket in it.
 */
static int delete_links(const struct lab *lab, uint32_t place)
{
	IN_PLACE const int previous = place_enter(lab, place);
	AUTO_NETLINK struct mnl_socket *netlink = previous < 0 ? NULL : link_open();
	struct middle_maps maps;
	int error;

	if (!netlink)
		return -EIO;
	maps = middle_find_maps();
	error = link_delete_all(netlink);
	if (error)
		return lab_fail_with(-error, "cannot delete the links of lab '%s'", lab->name);
	middle_await_release(&maps);
	return 0;
}

int network_remove(const struct lab *lab)
{
	const uint32_t owner = place_exists(lab, LAB_MIDDLE) ? LAB_MIDDLE : 0;
	int error = place_exists(lab, owner) ? delete_links(lab, owner) : 0;

	for (uint32_t place = 0; place < LAB_PLACES; place++) {
		const int result = place_remove(lab, place);

		error = error ? error : result;
	}
	return error;
}

int network_sent_packets(const struct lab *lab, uint32_t host, uint64_t *packets)
{
	struct link_state state = {};
	const int error = get_state(lab, host, 0, &state);

	*packets = state.sent_packets;
	return error;
}

/* A veth whose peer has an XDP program has no TSO to switch off. */
static int set_tso(bool on)
{
	const int error = ethtool_set(LAB_INTERFACE, ETHTOOL_STSO, on);

	return error == -EOPNOTSUPP && !on ? 0 : error;
}

int lab_set_offloads(const struct lab *lab, uint32_t host, const struct lab_offloads *offloads)
{
	IN_PLACE const int previous = lab_enter(lab, host);
	int error;

	if (previous < 0)
		return previous;
	error = ethtool_set(LAB_INTERFACE, ETHTOOL_STXCSUM, offloads->tx);
	if (!error)
		error = set_tso(offloads->tso);
	if (!error)
		error = ethtool_set(LAB_INTERFACE, ETHTOOL_SGSO, offloads->gso);
	if (!error)
		error = ethtool_set(LAB_INTERFACE, ETHTOOL_SGRO, offloads->gro);
	return error ? lab_fail_with(-error, "cannot set the offloads of n%u", host) : 0;
}
