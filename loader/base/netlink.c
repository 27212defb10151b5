/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "internal/netlink.h"

#include <linux/veth.h>
#include <net/if.h>
#include <string.h>

struct mnl_socket *netlink_open(uint32_t groups)
{
	AUTO_NETLINK struct mnl_socket *netlink =
		mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | (groups ? SOCK_NONBLOCK : 0));

	if (!netlink || mnl_socket_bind(netlink, groups, MNL_SOCKET_AUTOPID) < 0)
		return NULL;
	return take_pointer(&netlink);
}

void *netlink_begin(union netlink_request *request, uint16_t type, uint16_t flags,
		    size_t header_size)
{
	memset(request, 0, sizeof(*request));
	mnl_nlmsg_put_header(request);
	request->header.nlmsg_type = type;
	request->header.nlmsg_flags = flags | NLM_F_REQUEST | NLM_F_ACK;
	return mnl_nlmsg_put_extra_header(&request->header, header_size);
}

struct ifinfomsg *netlink_begin_link(union netlink_request *request, uint16_t type, uint16_t flags,
				     uint32_t index)
{
	struct ifinfomsg *link = netlink_begin(request, type, flags, sizeof(*link));

	link->ifi_index = (int)index;
	return link;
}

int netlink_exchange(struct mnl_socket *netlink, const union netlink_request *request,
		     mnl_cb_t on_reply, void *result)
{
	_Alignas(struct nlmsghdr) char reply[32768];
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

static void put_end(struct nlmsghdr *message, const struct veth_end *end)
{
	mnl_attr_put_strz(message, IFLA_IFNAME, end->name);
	mnl_attr_put_u32(message, IFLA_MTU, end->mtu);
	mnl_attr_put_u32(message, IFLA_NUM_TX_QUEUES, end->queues);
	mnl_attr_put_u32(message, IFLA_NUM_RX_QUEUES, end->queues);
	mnl_attr_put_u32(message, IFLA_NET_NS_FD, (uint32_t)end->namespace_fd);
	if (end->mac)
		mnl_attr_put(message, IFLA_ADDRESS, IFHWADDRLEN, end->mac);
}

static void put_peer(struct nlmsghdr *message, const struct veth_end *peer)
{
	struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
	struct nlattr *nest = mnl_attr_nest_start(message, VETH_INFO_PEER);
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(message, sizeof(*link));

	link->ifi_index = (int)peer->index;
	put_end(message, peer);
	mnl_attr_nest_end(message, nest);
	mnl_attr_nest_end(message, data);
}

int netlink_add_veth(struct mnl_socket *netlink, const struct veth_end *end,
		     const struct veth_end *peer)
{
	union netlink_request request;
	struct nlmsghdr *message = &request.header;
	struct nlattr *info;

	netlink_begin_link(&request, RTM_NEWLINK, NETLINK_CREATE, end->index);
	put_end(message, end);
	mnl_attr_put_u32(message, IFLA_GROUP, end->group);
	info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
	put_peer(message, peer);
	mnl_attr_nest_end(message, info);
	return netlink_exchange(netlink, &request, NULL, NULL);
}

int netlink_set_up(struct mnl_socket *netlink, uint32_t index, uint32_t bridge)
{
	union netlink_request request;
	struct ifinfomsg *link = netlink_begin_link(&request, RTM_SETLINK, 0, index);

	link->ifi_flags = IFF_UP;
	link->ifi_change = IFF_UP;
	if (bridge)
		mnl_attr_put_u32(&request.header, IFLA_MASTER, bridge);
	return netlink_exchange(netlink, &request, NULL, NULL);
}

int netlink_add_address(struct mnl_socket *netlink, uint32_t index, uint8_t family,
			const void *address, uint8_t prefix)
{
	union netlink_request request;
	struct ifaddrmsg *header =
		netlink_begin(&request, RTM_NEWADDR, NETLINK_CREATE, sizeof(*header));

	header->ifa_family = family;
	header->ifa_prefixlen = prefix;
	header->ifa_flags = IFA_F_NODAD;
	header->ifa_index = index;
	mnl_attr_put(&request.header, IFA_LOCAL, family == AF_INET ? 4 : 16, address);
	return netlink_exchange(netlink, &request, NULL, NULL);
}
