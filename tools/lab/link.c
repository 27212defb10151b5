#include "lab/link.h"

#include <fcntl.h>

#include "lab/support.h"

/* The kernel deletes a group of links in one batch, which is far quicker than one by one. */
#define LINK_GROUP 77

#define IPV4_PREFIX_LENGTH 24
#define IPV6_PREFIX_LENGTH 64

struct mnl_socket *link_open(void)
{
	struct mnl_socket *netlink = netlink_open(0);

	if (!netlink)
		cli_note("cannot open a netlink socket: %s", strerror(errno));
	return netlink;
}

int link_add_veth(struct mnl_socket *netlink, const struct veth_end *end,
		  const struct veth_end *peer)
{
	struct veth_end grouped = *end;

	grouped.group = LINK_GROUP;
	return netlink_add_veth(netlink, &grouped, peer);
}

int link_add_bridge(struct mnl_socket *netlink, const char *name, uint32_t index)
{
	union netlink_request request;
	struct nlmsghdr *message = &request.header;
	struct nlattr *info;
	struct nlattr *data;

	netlink_begin_link(&request, RTM_NEWLINK, NETLINK_CREATE, index);
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	mnl_attr_put_u32(message, IFLA_GROUP, LINK_GROUP);
	info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "bridge");
	data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
	/* A snooping bridge sends packets of its own. */
	mnl_attr_put_u8(message, IFLA_BR_MCAST_SNOOPING, 0);
	mnl_attr_nest_end(message, data);
	mnl_attr_nest_end(message, info);
	return netlink_exchange(netlink, &request, NULL, NULL);
}

int link_delete_all(struct mnl_socket *netlink)
{
	union netlink_request request;
	int error;

	netlink_begin_link(&request, RTM_DELLINK, 0, 0);
	mnl_attr_put_u32(&request.header, IFLA_GROUP, LINK_GROUP);
	error = netlink_exchange(netlink, &request, NULL, NULL);
	return error == -ENODEV ? 0 : error;
}

static int read_statistics(const struct nlattr *attribute, void *result)
{
	const size_t offset = offsetof(struct rtnl_link_stats64, tx_packets);
	struct link_state *state = result;

	/* Attributes are aligned to only four bytes. */
	if (mnl_attr_get_type(attribute) == IFLA_STATS64)
		memcpy(&state->sent_packets, (const char *)mnl_attr_get_payload(attribute) + offset,
		       sizeof(state->sent_packets));
	return MNL_CB_OK;
}

static int read_state(const struct nlmsghdr *message, void *result)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
	struct link_state *state = result;

	state->running = link->ifi_flags & IFF_RUNNING;
	return mnl_attr_parse(message, sizeof(*link), read_statistics, state);
}

int link_get_state(struct mnl_socket *netlink, uint32_t index, struct link_state *state)
{
	union netlink_request request;

	*state = (struct link_state){};
	netlink_begin_link(&request, RTM_GETLINK, 0, index);
	return netlink_exchange(netlink, &request, read_state, state);
}

static void put_ip(union netlink_request *request, uint16_t type, uint8_t family,
		   const struct lab_address *address)
{
	if (family == AF_INET)
		mnl_attr_put(&request->header, type, sizeof(address->ipv4), &address->ipv4);
	else
		mnl_attr_put(&request->header, type, sizeof(address->ipv6), &address->ipv6);
}

static uint8_t prefix_length(uint8_t family, enum link_subnet subnet)
{
	if (subnet == SUBNET_OWN)
		return 8 * (family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr));
	return family == AF_INET ? IPV4_PREFIX_LENGTH : IPV6_PREFIX_LENGTH;
}

static int add_address(struct mnl_socket *netlink, uint32_t index, uint8_t family,
		       const struct lab_address *address, enum link_subnet subnet)
{
	return netlink_add_address(netlink, index, family,
				   family == AF_INET ? (const void *)&address->ipv4 :
						       &address->ipv6,
				   prefix_length(family, subnet));
}

static int add_neighbour(struct mnl_socket *netlink, uint32_t index, uint8_t family,
			 const struct lab_address *address)
{
	union netlink_request request;
	struct ndmsg *header = netlink_begin(&request, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE,
					     sizeof(*header));

	header->ndm_family = family;
	header->ndm_ifindex = (int)index;
	header->ndm_state = NUD_PERMANENT;
	put_ip(&request, NDA_DST, family, address);
	mnl_attr_put(&request.header, NDA_LLADDR, sizeof(address->mac), address->mac);
	return netlink_exchange(netlink, &request, NULL, NULL);
}

/* `role` is RTA_DST or RTA_GATEWAY. */
static int add_route(struct mnl_socket *netlink, uint32_t index, uint8_t family, uint16_t role,
		     const struct lab_address *address)
{
	union netlink_request request;
	struct rtmsg *header =
		netlink_begin(&request, RTM_NEWROUTE, NETLINK_CREATE, sizeof(*header));

	header->rtm_family = family;
	header->rtm_dst_len = role == RTA_DST ? prefix_length(family, SUBNET_OWN) : 0;
	header->rtm_table = RT_TABLE_MAIN;
	header->rtm_protocol = RTPROT_BOOT;
	header->rtm_scope = role == RTA_DST ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE;
	header->rtm_type = RTN_UNICAST;
	put_ip(&request, role, family, address);
	mnl_attr_put_u32(&request.header, RTA_OIF, index);
	return netlink_exchange(netlink, &request, NULL, NULL);
}

bool link_has_ipv6(void)
{
	return access("/proc/sys/net/ipv6", F_OK) == 0;
}

int link_add_address(struct mnl_socket *netlink, uint32_t index, const struct lab_address *address,
		     enum link_subnet subnet)
{
	const int error = add_address(netlink, index, AF_INET, address, subnet);

	return error || !link_has_ipv6() ? error :
					   add_address(netlink, index, AF_INET6, address, subnet);
}

static int add_routes(struct mnl_socket *netlink, uint32_t index, uint16_t role,
		      const struct lab_address *address)
{
	const int error = add_route(netlink, index, AF_INET, role, address);

	return error || !link_has_ipv6() ? error :
					   add_route(netlink, index, AF_INET6, role, address);
}

int link_add_route(struct mnl_socket *netlink, uint32_t index, const struct lab_address *host)
{
	return add_routes(netlink, index, RTA_DST, host);
}

int link_add_gateway(struct mnl_socket *netlink, uint32_t index, const struct lab_address *gateway)
{
	return add_routes(netlink, index, RTA_GATEWAY, gateway);
}

int link_add_neighbour(struct mnl_socket *netlink, uint32_t index,
		       const struct lab_address *address)
{
	const int error = add_neighbour(netlink, index, AF_INET, address);

	return error || !link_has_ipv6() ? error : add_neighbour(netlink, index, AF_INET6, address);
}

int link_set_sysctl(const char *name, const char *value)
{
	char path[128];
	AUTO_CLOSE int fd = -1;

	snprintf(path, sizeof(path), "/proc/sys/net/%s", name);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 ? errno != ENOENT : write(fd, value, strlen(value)) < 0)
		return lab_fail_errno("cannot set %s", path);
	return 0;
}
