/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel knows of the way to a host. XDP's own look-up needs forwarding, and starts no
 * ARP. */
#include <bpf/bpf.h>
#include <ifaddrs.h>
#include <net/ethernet.h>
#include <string.h>

#include "service/service.h"

#define HOST_SIZE 16

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

struct route_reply {
	struct route *route;
	uint32_t ifindex;
};

static uint8_t family_of(const uint8_t *host)
{
	return host_is_ipv4(host) ? AF_INET : AF_INET6;
}

static void put_host(union netlink_request *request, uint16_t type, const uint8_t *host)
{
	const size_t size = host_is_ipv4(host) ? sizeof(struct in_addr) : HOST_SIZE;

	mnl_attr_put(&request->header, type, size, host + HOST_SIZE - size);
}

static void read_metrics(const struct nlattr *nest, struct route *route)
{
	const struct nlattr *attribute;

	mnl_attr_for_each_nested(attribute, nest) {
		if (mnl_attr_get_type(attribute) == RTAX_MTU)
			route->mtu = mnl_attr_get_u32(attribute);
	}
}

static int read_route_attribute(const struct nlattr *attribute, void *result)
{
	struct route_reply *reply = result;
	const uint16_t type = mnl_attr_get_type(attribute);

	if (type == RTA_OIF)
		reply->ifindex = mnl_attr_get_u32(attribute);
	else if (type == RTA_METRICS)
		read_metrics(attribute, reply->route);
	else if (type == RTA_GATEWAY && mnl_attr_get_payload_len(attribute) == HOST_SIZE)
		memcpy(reply->route->next_hop, mnl_attr_get_payload(attribute), HOST_SIZE);
	else if (type == RTA_GATEWAY)
		host_from_ipv4(reply->route->next_hop, mnl_attr_get_payload(attribute));
	return MNL_CB_OK;
}

static int read_route(const struct nlmsghdr *message, void *result)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct route_reply *reply = result;

	reply->route->is_local = header->rtm_type == RTN_LOCAL;
	if (header->rtm_type != RTN_UNICAST)
		return MNL_CB_OK;
	return mnl_attr_parse(message, sizeof(*header), read_route_attribute, reply);
}

/* Fails unless the host is this one, or lies behind a loaded interface. Sets no error text. */
int route_find(const struct service *service, const uint8_t *host, struct route *route)
{
	union netlink_request request;
	struct rtmsg *header = netlink_begin(&request, RTM_GETROUTE, 0, sizeof(*header));
	struct route_reply reply = { .route = route };

	/* The kernel has no route to a loopback address while `lo` is down. */
	*route = (struct route){ .is_local = host_is_loopback(host) };
	memcpy(route->next_hop, host, HOST_SIZE);
	header->rtm_family = family_of(host);
	header->rtm_dst_len = host_is_ipv4(host) ? 32 : 128;
	put_host(&request, RTA_DST, host);

	const int error = route->is_local ?
				  0 :
				  netlink_exchange(service->netlink, &request, read_route, &reply);

	if (error || route->is_local)
		return error;
	for (route->link = 1; route->link < NODE_LINKS && reply.ifindex; route->link++) {
		const struct interface *interface = &service->interfaces[route->link];

		if (interface->ifindex != reply.ifindex)
			continue;
		if (!route->mtu || route->mtu > interface->mtu)
			route->mtu = interface->mtu;
		return 0;
	}
	return -ENETUNREACH;
}

static int read_neighbour_attribute(const struct nlattr *attribute, void *result)
{
	if (mnl_attr_get_type(attribute) == NDA_LLADDR &&
	    mnl_attr_get_payload_len(attribute) == ETH_ALEN)
		memcpy(result, mnl_attr_get_payload(attribute), ETH_ALEN);
	return MNL_CB_OK;
}

static int read_neighbour(const struct nlmsghdr *message, void *result)
{
	return mnl_attr_parse(message, sizeof(struct ndmsg), read_neighbour_attribute, result);
}

/* The handshake's own packets have made the kernel learn it. */
int route_neighbour(const struct service *service, const struct route *route, void *mac)
{
	static const uint8_t unknown[ETH_ALEN];
	union netlink_request request;
	struct ndmsg *header = netlink_begin(&request, RTM_GETNEIGH, 0, sizeof(*header));

	header->ndm_family = family_of(route->next_hop);
	header->ndm_ifindex = (int)service->interfaces[route->link].ifindex;
	put_host(&request, NDA_DST, route->next_hop);
	memset(mac, 0, ETH_ALEN);

	const int error = netlink_exchange(service->netlink, &request, read_neighbour, mac);

	return error ? error : memcmp(mac, unknown, ETH_ALEN) == 0 ? -EHOSTUNREACH : 0;
}

/* The value of an address is the number of the refresh that last saw it. */
static void forget_old_addresses(int map, uint32_t refresh)
{
	uint8_t host[HOST_SIZE];
	uint8_t next[HOST_SIZE];

	for (bool more = bpf_map_get_next_key(map, NULL, next) == 0; more;) {
		uint32_t seen = 0;

		memcpy(host, next, sizeof(host));
		more = bpf_map_get_next_key(map, host, next) == 0;
		if (bpf_map_lookup_elem(map, host, &seen) == 0 && seen != refresh)
			bpf_map_delete_elem(map, host);
	}
}

void addresses_refresh(const struct service *service)
{
	static uint32_t refresh;
	const int map = kernel_map(service, "own_addresses");
	AUTO(freeifaddrs) struct ifaddrs *list = NULL;

	if (getifaddrs(&list) < 0)
		return;
	refresh++;
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		const struct sockaddr *socket = entry->ifa_addr;

		if (socket && (socket->sa_family == AF_INET || socket->sa_family == AF_INET6))
			bpf_map_update_elem(map, address_from_socket((const void *)socket).host,
					    &refresh, BPF_ANY);
	}
	forget_old_addresses(map, refresh);
}
