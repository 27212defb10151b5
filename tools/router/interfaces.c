/* The ports, and the veth pair through which the host sees the whole fabric as one Ethernet. */
#include <fcntl.h>
#include <string.h>

#include "internal/ethtool.h"
#include "internal/netlink.h"
#include "router/router.h"

struct mac mac_for(uint32_t prefix, uint32_t router)
{
	return (struct mac){ { htons((uint16_t)(prefix >> 16)), htons((uint16_t)prefix) },
			     htons((uint16_t)router) };
}

static int ask(const char *name, unsigned long question, struct ifreq *answer)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(answer->ifr_name, sizeof(answer->ifr_name), "%s", name);
	return ioctl(fd, question, answer);
}

bool port_has_carrier(const struct router *router, uint32_t port)
{
	struct ifreq request = { 0 };

	return ask(router->config->ports[port], SIOCGIFFLAGS, &request) == 0 &&
	       request.ifr_flags & IFF_RUNNING;
}

static uint64_t speed_of(const char *name)
{
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };
	const uint32_t megabits = ethtool_ask(name, &settings) ? 0 : ethtool_cmd_speed(&settings);

	return megabits == (uint32_t)SPEED_UNKNOWN ? 0 : megabits * 1000000ULL;
}

static bool open_port(struct mnl_socket *netlink, const struct router_settings *settings,
		      const char *name, struct router_port *port)
{
	const uint32_t mtu = settings->mtu + FABRIC_OVERHEAD;
	struct ifreq request = { 0 };

	port->index = if_nametoindex(name);
	if (!port->index || ask(name, SIOCGIFMTU, &request) < 0)
		return !cli_fail(
			"%s: no such interface; put the names of this host's under `ports`", name);
	if ((uint32_t)request.ifr_mtu < mtu)
		return !cli_fail(
			"%s: its MTU is %d, and frames need %u; raise it, or lower `mtu` in "
			"every router's file",
			name, request.ifr_mtu, mtu);

	const int error = netlink_set_up(netlink, port->index, 0);

	if (error)
		return !cli_fail("%s: cannot bring it up: %s", name, strerror(-error));
	port->rate = settings->rate ? settings->rate : speed_of(name);
	return port->rate ||
	       !cli_fail("%s: its speed is not known; give the links' `rate` in the file", name);
}

static int add_address(struct mnl_socket *netlink, uint32_t index, const struct subnet *subnet,
		       uint32_t router)
{
	uint8_t bytes[16];

	if (!subnet->text)
		return 0;
	subnet_address(subnet, router, bytes);

	const int error = netlink_add_address(netlink, index, (uint8_t)subnet->family, bytes,
					      (uint8_t)subnet->prefix);

	return error == -EEXIST ? 0 : error;
}

static int configure_pair(struct mnl_socket *netlink, const struct router *router)
{
	const struct router_settings *settings = &router->config->settings;
	const uint32_t index = if_nametoindex(settings->interface);
	int error = netlink_set_up(netlink, router->host_port, 0);

	if (!error)
		error = netlink_set_up(netlink, index, 0);
	/* A veth takes frames from XDP only while it has GRO or a program. */
	if (!error)
		error = ethtool_set(settings->interface, ETHTOOL_SGRO, true);
	/* No NIC would finish a checksum behind the fabric's header. */
	if (!error)
		error = ethtool_set(settings->interface, ETHTOOL_STXCSUM, false);
	if (!error)
		error = add_address(netlink, index, &settings->network, router->config->self);
	return error ? error :
		       add_address(netlink, index, &settings->network6, router->config->self);
}

static bool open_pair(struct mnl_socket *netlink, struct router *router, bool *made)
{
	const struct router_settings *settings = &router->config->settings;
	const struct mac mac = mac_for(HOST_MAC_PREFIX, router->config->self);
	AUTO_CLOSE int here = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	char name[IFNAMSIZ];
	struct veth_end own = {
		.name = name, .mtu = settings->mtu, .queues = 1, .namespace_fd = here
	};
	struct veth_end hosts = own;
	struct ifreq found = { 0 };

	snprintf(name, sizeof(name), "%.14s" ROUTER_END_SUFFIX, settings->interface);
	/* The kernel holds a frame against the MTU before the program that unwraps it runs. */
	own.mtu += FABRIC_OVERHEAD;
	hosts.name = settings->interface;
	hosts.mac = (const uint8_t *)&mac;

	const bool exists = ask(hosts.name, SIOCGIFHWADDR, &found) == 0;

	if (exists &&
	    (!if_nametoindex(name) || memcmp(found.ifr_hwaddr.sa_data, &mac, sizeof(mac)) != 0))
		return !cli_fail("%s: this host has such an interface already; choose another "
				 "`interface`",
				 hosts.name);

	int error = exists ? 0 : netlink_add_veth(netlink, &hosts, &own);

	*made = !exists && !error;
	router->host_port = if_nametoindex(name);
	if (!error)
		error = configure_pair(netlink, router);
	return !error || !cli_fail("%s: cannot make it: %s", hosts.name, strerror(-error));
}

bool interfaces_open(struct router *router, bool *made)
{
	const struct router_config *config = router->config;
	AUTO_NETLINK struct mnl_socket *netlink = netlink_open(0);

	if (!netlink)
		return !cli_fail("cannot open a netlink socket: %s", strerror(errno));
	for (uint32_t i = 0; i < config->port_count; i++) {
		if (!open_port(netlink, &config->settings, config->ports[i], &router->ports[i]))
			return false;
	}
	return open_pair(netlink, router, made);
}

void interfaces_remove(const struct router *router)
{
	AUTO_NETLINK struct mnl_socket *netlink = netlink_open(0);
	union netlink_request request;

	netlink_begin_link(&request, RTM_DELLINK, 0, router->host_port);
	if (netlink)
		netlink_exchange(netlink, &request, NULL, NULL);
}
