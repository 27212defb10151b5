#include "lab/link.h"

#include <net/if.h>
#include <sys/ioctl.h>

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/veth.h>

#include "lab/support.h"

/* The kernel deletes a group of links in one batch, which is far quicker than one by one. */
#define LINK_GROUP 77

#define IPV4_PREFIX_LENGTH 24
#define IPV6_PREFIX_LENGTH 64

#define CREATE (NLM_F_CREATE | NLM_F_EXCL)

union request {
	struct nlmsghdr header;
	char bytes[512];
};

struct mnl_socket *link_open(void)
{
	AUTO_NETLINK struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);

	if (netlink && mnl_socket_bind(netlink, 0, MNL_SOCKET_AUTOPID) == 0)
		return take_pointer(&netlink);
	cli_note("cannot open a netlink socket: %s", strerror(errno));
	return NULL;
}

/* Returns the family's header, which is zeroed. */
static void *begin(union request *request, uint16_t type, uint16_t flags, size_t header_size)
{
	memset(request, 0, sizeof(*request));
	mnl_nlmsg_put_header(request);
	request->header.nlmsg_type = type;
	request->header.nlmsg_flags = flags | NLM_F_REQUEST | NLM_F_ACK;
	return mnl_nlmsg_put_extra_header(&request->header, header_size);
}

static struct ifinfomsg *begin_link(union request *request, uint16_t type, uint16_t flags,
				    uint32_t index)
{
	struct ifinfomsg *link = begin(request, type, flags, sizeof(*link));

	link->ifi_index = (int)index;
	return link;
}

static int exchange(struct mnl_socket *netlink, const union request *request, mnl_cb_t on_reply,
		    void *result)
{
	_Alignas(struct nlmsghdr) char reply[8192];
	int status = MNL_CB_OK;

	if (mnl_socket_sendto(netlink, request, request->header.nlmsg_len) < 0)
		return -errno;
	while (status == MNL_CB_OK) {
		const ssize_t length = mnl_socket_recvfrom(netlink, reply, sizeof(reply));

		if (length < 0)
			return -errno;
		status = mnl_cb_run(reply, (size_t)length, 0, 0, on_reply, result);
	}
	return status == MNL_CB_STOP ? 0 : -errno;
}

static void put_end(struct nlmsghdr *message, const struct link_end *end)
{
	mnl_attr_put_strz(message, IFLA_IFNAME, end->name);
	mnl_attr_put_u32(message, IFLA_MTU, end->mtu);
	mnl_attr_put_u32(message, IFLA_NUM_TX_QUEUES, end->queues);
	mnl_attr_put_u32(message, IFLA_NUM_RX_QUEUES, end->queues);
	mnl_attr_put_u32(message, IFLA_NET_NS_FD, (uint32_t)end->namespace_fd);
	if (end->mac)
		mnl_attr_put(message, IFLA_ADDRESS, IFHWADDRLEN, end->mac);
}

static void put_peer(struct nlmsghdr *message, const struct link_end *peer)
{
	struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
	struct nlattr *nest = mnl_attr_nest_start(message, VETH_INFO_PEER);
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(message, sizeof(*link));

	link->ifi_index = (int)peer->index;
	put_end(message, peer);
	mnl_attr_nest_end(message, nest);
	mnl_attr_nest_end(message, data);
}

int link_add_veth(struct mnl_socket *netlink, const struct link_end *end,
		  const struct link_end *peer)
{
	union request request;
	struct nlmsghdr *message = &request.header;
	struct nlattr *info;

	begin_link(&request, RTM_NEWLINK, CREATE, end->index);
	put_end(message, end);
	mnl_attr_put_u32(message, IFLA_GROUP, LINK_GROUP);
	info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
	put_peer(message, peer);
	mnl_attr_nest_end(message, info);
	return exchange(netlink, &request, NULL, NULL);
}

int link_add_bridge(struct mnl_socket *netlink, const char *name, uint32_t index)
{
	union request request;
	struct nlmsghdr *message = &request.header;
	struct nlattr *info;
	struct nlattr *data;

	begin_link(&request, RTM_NEWLINK, CREATE, index);
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	mnl_attr_put_u32(message, IFLA_GROUP, LINK_GROUP);
	info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "bridge");
	data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
	/* A snooping bridge sends packets of its own. */
	mnl_attr_put_u8(message, IFLA_BR_MCAST_SNOOPING, 0);
	mnl_attr_nest_end(message, data);
	mnl_attr_nest_end(message, info);
	return exchange(netlink, &request, NULL, NULL);
}

int link_delete_all(struct mnl_socket *netlink)
{
	union request request;
	int error;

	begin_link(&request, RTM_DELLINK, 0, 0);
	mnl_attr_put_u32(&request.header, IFLA_GROUP, LINK_GROUP);
	error = exchange(netlink, &request, NULL, NULL);
	return error == -ENODEV ? 0 : error;
}

int link_set_up(struct mnl_socket *netlink, uint32_t index, uint32_t bridge)
{
	union request request;
	struct ifinfomsg *link = begin_link(&request, RTM_SETLINK, 0, index);

	link->ifi_flags = IFF_UP;
	link->ifi_change = IFF_UP;
	if (bridge)
		mnl_attr_put_u32(&request.header, IFLA_MASTER, bridge);
	return exchange(netlink, &request, NULL, NULL);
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
	union request request;

	*state = (struct link_state){};
	begin_link(&request, RTM_GETLINK, 0, index);
	return exchange(netlink, &request, read_state, state);
}

static void put_ip(union request *request, uint16_t type, uint8_t family,
		   const struct lab_address *address)
{
	if (family == AF_INET)
		mnl_attr_put(&request->header, type, sizeof(address->ipv4), &address->ipv4);
	else
		mnl_attr_put(&request->header, type, sizeof(address->ipv6), &address->ipv6);
}

static int add_address(struct mnl_socket *netlink, uint32_t index, uint8_t family,
		       const struct lab_address *address)
{
	union request request;
	struct ifaddrmsg *header = begin(&request, RTM_NEWADDR, CREATE, sizeof(*header));

	header->ifa_family = family;
	header->ifa_prefixlen = family == AF_INET ? IPV4_PREFIX_LENGTH : IPV6_PREFIX_LENGTH;
	header->ifa_flags = IFA_F_NODAD;
	header->ifa_index = index;
	put_ip(&request, IFA_LOCAL, family, address);
	return exchange(netlink, &request, NULL, NULL);
}

static int add_neighbour(struct mnl_socket *netlink, uint32_t index, uint8_t family,
			 const struct lab_address *address)
{
	union request request;
	struct ndmsg *header =
		begin(&request, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, sizeof(*header));

	header->ndm_family = family;
	header->ndm_ifindex = (int)index;
	header->ndm_state = NUD_PERMANENT;
	put_ip(&request, NDA_DST, family, address);
	mnl_attr_put(&request.header, NDA_LLADDR, sizeof(address->mac), address->mac);
	return exchange(netlink, &request, NULL, NULL);
}

static bool kernel_has_ipv6(void)
{
	return access("/proc/sys/net/ipv6", F_OK) == 0;
}

int link_add_address(struct mnl_socket *netlink, uint32_t index, const struct lab_address *address)
{
	const int error = add_address(netlink, index, AF_INET, address);

	return error || !kernel_has_ipv6() ? error : add_address(netlink, index, AF_INET6, address);
}

int link_add_neighbour(struct mnl_socket *netlink, uint32_t index,
		       const struct lab_address *address)
{
	const int error = add_neighbour(netlink, index, AF_INET, address);

	return error || !kernel_has_ipv6() ? error :
					     add_neighbour(netlink, index, AF_INET6, address);
}

int link_set_feature(const char *name, uint32_t command, bool on)
{
	struct ethtool_value value = { .cmd = command, .data = on };
	struct ifreq request = { .ifr_data = (void *)&value };
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	return fd < 0 || ioctl(fd, SIOCETHTOOL, &request) < 0 ? -errno : 0;
}
