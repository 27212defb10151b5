/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel knows of the way to a host. XDP's own look-up needs forwarding, and starts no
 * ARP. */
#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>

#include "service/control.h"

struct neighbour {
	uint16_t state;
	uint8_t mac[ETH_ALEN];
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

static void read_host(const struct nlattr *attribute, uint8_t *host)
{
	if (mnl_attr_get_payload_len(attribute) == HOST_SIZE)
		memcpy(host, mnl_attr_get_payload(attribute), HOST_SIZE);
	else
		host_from_ipv4(host, mnl_attr_get_payload(attribute));
}

static int read_route_attribute(const struct nlattr *attribute, void *result)
{
	struct route *route = result;
	const uint16_t type = mnl_attr_get_type(attribute);

	if (type == RTA_OIF)
		route->ifindex = mnl_attr_get_u32(attribute);
	else if (type == RTA_METRICS)
		read_metrics(attribute, route);
	else if (type == RTA_GATEWAY)
		read_host(attribute, route->next_hop);
	else if (type == RTA_PREFSRC)
		read_host(attribute, route->source);
	return MNL_CB_OK;
}

static int read_route(const struct nlmsghdr *message, void *result)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct route *route = result;

	route->is_local = header->rtm_type == RTN_LOCAL;
	if (header->rtm_type != RTN_UNICAST)
		return MNL_CB_OK;
	return mnl_attr_parse(message, sizeof(*header), read_route_attribute, route);
}

/* XDP on an interface also carries the VLANs on it. */
static int find_link(const struct service *service, struct route *route)
{
	struct link_facts facts = { .mtu = UINT32_MAX };

	route->link = interface_with(service, route->ifindex);
	if (!route->link && service->engine->is_xdp &&
	    link_read(service->netlink, route->ifindex, &facts) == 0 && facts.vlan &&
	    facts.parent) {
		route->link = interface_with(service, facts.parent);
		route->vlan = facts.vlan;
	}
	if (!route->link)
		return -ENETUNREACH;

	const uint32_t mtu = MIN(facts.mtu, service->interfaces[route->link].mtu);

	route->mtu = route->mtu ? MIN(route->mtu, mtu) : mtu;
	return 0;
}

/* Fails unless the host is this one, or lies behind a loaded interface. Sets no error text. */
int route_find(const struct service *service, const uint8_t *host, struct route *route)
{
	union netlink_request request;
	struct rtmsg *header = netlink_begin(&request, RTM_GETROUTE, 0, sizeof(*header));

	/* The kernel has no route to a loopback address while `lo` is down. */
	*route = (struct route){ .is_local = host_is_loopback(host) };
	memcpy(route->next_hop, host, HOST_SIZE);
	header->rtm_family = family_of(host);
	header->rtm_dst_len = host_is_ipv4(host) ? 32 : 128;
	put_host(&request, RTA_DST, host);

	const int error = route->is_local ?
				  0 :
				  netlink_exchange(service->netlink, &request, read_route, route);

	if (error || route->is_local)
		return error;
	return route->ifindex ? find_link(service, route) : -ENETUNREACH;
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
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	struct neighbour *neighbour = result;

	neighbour->state = header->ndm_state;
	return mnl_attr_parse(message, sizeof(*header), read_neighbour_attribute, neighbour->mac);
}

static struct ndmsg *name_neighbour(union netlink_request *request, uint16_t type, uint16_t flags,
				    const struct route *route)
{
	struct ndmsg *header = netlink_begin(request, type, flags, sizeof(*header));

	header->ndm_family = family_of(route->next_hop);
	header->ndm_ifindex = (int)route->ifindex;
	put_host(request, NDA_DST, route->next_hop);
	return header;
}

static int find_neighbour(const struct service *service, const struct route *route,
			  struct neighbour *neighbour)
{
	static const uint8_t unknown[ETH_ALEN];
	union netlink_request request;

	*neighbour = (struct neighbour){ 0 };
	name_neighbour(&request, RTM_GETNEIGH, 0, route);

	const int error = netlink_exchange(service->netlink, &request, read_neighbour, neighbour);

	return error ? error : memcmp(neighbour->mac, unknown, ETH_ALEN) == 0 ? -EHOSTUNREACH : 0;
}

/* The service's own packets make the kernel learn it. */
int route_neighbour(const struct service *service, const struct route *route, void *mac)
{
	struct neighbour neighbour;
	const int error = find_neighbour(service, route, &neighbour);

	memcpy(mac, neighbour.mac, ETH_ALEN);
	return error;
}

/* Has the kernel check a learned address now. By itself it would trust it for half a minute. */
void route_doubt_neighbour(const struct service *service, const struct route *route)
{
	union netlink_request request;
	struct neighbour neighbour;

	if (find_neighbour(service, route, &neighbour) ||
	    !(neighbour.state & (NUD_REACHABLE | NUD_STALE | NUD_DELAY)))
		return;
	name_neighbour(&request, RTM_NEWNEIGH, NLM_F_REPLACE, route)->ndm_state = NUD_PROBE;
	netlink_exchange(service->netlink, &request, NULL, NULL);
}
