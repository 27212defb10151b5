/* Who is answered: the subnets of the host's interfaces as they come and go, and those of --from.
 */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "cli/cli.h"
#include "internal/cleanup.h"
#include "kv/server.h"

#define HOST_SIZE 16
#define HOST_BITS 128U
#define IPV4_BITS 32U

/* memcached's longest datagram, and what an MTU must leave for IPv6 and UDP. */
#define LONGEST_DATAGRAM 1400
#define HEADERS		 48
#define LEAST_MTU	 1280 /* of an interface that a node is on */

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)
DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

/* IPv4 becomes ::ffff:a.b.c.d, after `fill` in the first ten bytes. */
static void read_host(const struct sockaddr *address, uint8_t fill, uint64_t host[2])
{
	uint8_t bytes[HOST_SIZE] = { [10] = 0xff, 0xff };

	memset(bytes, fill, 10);
	if (address->sa_family == AF_INET)
		memcpy(bytes + 12, &((const struct sockaddr_in *)(const void *)address)->sin_addr,
		       4);
	else
		memcpy(bytes, &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr,
		       HOST_SIZE);
	memcpy(host, bytes, HOST_SIZE);
}

/* Says whether there was room. */
static bool add(struct networks *networks, struct kv_network network)
{
	network.address[0] &= network.mask[0];
	network.address[1] &= network.mask[1];
	for (size_t i = 0; i < networks->count; i++) {
		if (memcmp(&networks->list[i], &network, sizeof(network)) == 0)
			return true;
	}
	if (networks->count == KV_NETWORKS)
		return false;
	networks->list[networks->count++] = network;
	return true;
}

static struct kv_network network_of(const struct sockaddr *address, uint32_t bits)
{
	uint8_t mask[HOST_SIZE] = {};
	struct kv_network network;

	for (uint32_t bit = 0; bit < bits; bit++)
		mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
	read_host(address, 0, network.address);
	memcpy(network.mask, mask, sizeof(mask));
	return network;
}

const char *networks_add(struct networks *networks, const char *text)
{
	const char *slash = strchr(text, '/');
	const struct addrinfo hints = { .ai_flags = slash ? AI_NUMERICHOST : 0,
					.ai_socktype = SOCK_DGRAM };
	AUTO_FREE char *host = strndup(text, slash ? (size_t)(slash - text) : strlen(text));
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;
	struct in_addr strict;
	uint32_t bits = 0;

	if (!host || (slash && cli_parse_u32(slash + 1, &bits)) ||
	    /* The resolver would take 10.1 for 10.0.0.1. */
	    (inet_aton(host, &strict) && !inet_pton(AF_INET, host, &strict)) ||
	    getaddrinfo(host, NULL, &hints, &found) != 0)
		return "a known host, an address, or a network such as 10.0.0.0/8";
	for (const struct addrinfo *one = found; one; one = one->ai_next) {
		const uint32_t width = one->ai_family == AF_INET ? IPV4_BITS : HOST_BITS;

		if (bits > width)
			return "a prefix of at most 32 bits for IPv4, or 128 for IPv6";
		if (!add(networks,
			 network_of(one->ai_addr, HOST_BITS - (slash ? width - bits : 0))))
			return "at most 1,024 hosts and networks in all";
	}
	return NULL;
}

static bool has_subnet(const struct ifaddrs *one)
{
	return one->ifa_flags & IFF_UP && one->ifa_addr && one->ifa_netmask &&
	       (one->ifa_addr->sa_family == AF_INET || one->ifa_addr->sa_family == AF_INET6);
}

static void add_subnets(struct networks *networks, const struct ifaddrs *all, uint32_t loopback)
{
	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		struct kv_network network;

		if (!has_subnet(one) || (one->ifa_flags & IFF_LOOPBACK) != loopback)
			continue;
		read_host(one->ifa_addr, 0, network.address);
		read_host(one->ifa_netmask, UINT8_MAX, network.mask);
		if (!add(networks, network))
			return cli_note(
				"a subnet of %s is not answered: with those of --from, there "
				"are over %u networks",
				one->ifa_name, KV_NETWORKS);
	}
}

/* XDP cannot cut a reply into fragments. */
static uint64_t longest_datagram(int fd, const struct ifaddrs *all)
{
	int longest = LONGEST_DATAGRAM;

	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		struct ifreq request = {};

		snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", one->ifa_name);
		if (has_subnet(one) && ioctl(fd, SIOCGIFMTU, &request) == 0)
			longest = MIN(longest, MAX(request.ifr_mtu, LEAST_MTU) - HEADERS);
	}
	return (uint64_t)longest;
}

/* Handlers search in order, so those that they are least likely to meet come last. */
static bool publish(struct server *server)
{
	struct kv_control *control = server->cache.table.control;
	const uint64_t list = !(control->settings.networks % 2);
	AUTO(freeifaddrs) struct ifaddrs *all = NULL;
	struct networks networks = *server->named;

	if (getifaddrs(&all) < 0)
		return false;
	add_subnets(&networks, all, 0);
	add_subnets(&networks, all, IFF_LOOPBACK);
	memcpy(control->networks[list], networks.list, networks.count * sizeof(networks.list[0]));
	shared_store(control->settings.networks, 2 * networks.count + list);
	shared_store(control->settings.longest_datagram,
		     longest_datagram(server->datagrams.fd, all));
	return true;
}

static int follow(struct server *server, struct watcher *watcher)
{
	char news;

	while (recv(watcher->fd, &news, sizeof(news), 0) >= 0 || errno == ENOBUFS)
		;
	if (!publish(server))
		cli_note("cannot read the host's addresses, and keeps the old: %s",
			 strerror(errno));
	return CLI_SUCCESS;
}

int networks_open(struct server *server)
{
	const struct sockaddr_nl groups = { .nl_family = AF_NETLINK,
					    .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR |
							 RTMGRP_IPV6_IFADDR };
	AUTO_CLOSE int fd =
		socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
	const bool works =
		fd >= 0 && bind(fd, (const void *)&groups, sizeof(groups)) == 0 && publish(server);

	return server_watch(server, &server->addresses,
			    (struct watcher){ works ? take_fd(&fd) : -1, follow },
			    "follow the host's addresses");
}

bool networks_admit(struct server *server, const struct sockaddr *address)
{
	const struct kv_control *control = server->cache.table.control;
	const struct kv_network *list = control->networks[control->settings.networks % 2];
	uint64_t host[2];

	read_host(address, 0, host);
	for (uint64_t i = 0; i < control->settings.networks / 2; i++) {
		if (kv_network_has(&list[i], host))
			return true;
	}
	server->cache.table.counts.refusals++;
	return false;
}

/* Its name is HOST/ENDPOINT, IPV4:PORT/ENDPOINT or [IPV6]:PORT/ENDPOINT. */
bool networks_admit_peer(struct server *server, spinet_peer peer)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	spinet_peer *known = &server->admitted[peer % ARRAY_SIZE(server->admitted)];
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;
	char name[128];

	if (*known == peer)
		return true;
	if (spinet_peer_name(server->endpoint, peer, name, sizeof(name)) < 0)
		return false;

	char *host = name + (name[0] == '[');

	host[strcspn(host, "]/")] = '\0';
	if (strchr(host, ':') == strrchr(host, ':'))
		host[strcspn(host, ":")] = '\0';
	if (getaddrinfo(host, NULL, &hints, &found) != 0 || !networks_admit(server, found->ai_addr))
		return false;
	*known = peer;
	return true;
}
