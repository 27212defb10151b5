/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "service/link.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <string.h>

/* The runtime knows only 802.1Q's tag. */
static void read_vlan(const struct nlattr *nest, struct link_facts *facts)
{
	const struct nlattr *attribute;
	uint16_t protocol = 0;
	uint16_t id = 0;

	mnl_attr_for_each_nested(attribute, nest) {
		if (mnl_attr_get_type(attribute) == IFLA_VLAN_ID)
			id = mnl_attr_get_u16(attribute);
		else if (mnl_attr_get_type(attribute) == IFLA_VLAN_PROTOCOL)
			protocol = mnl_attr_get_u16(attribute);
	}
	facts->vlan = protocol == htons(ETHERTYPE_VLAN) ? id : 0;
}

static void read_kind(const struct nlattr *nest, struct link_facts *facts)
{
	const struct nlattr *attribute;

	mnl_attr_for_each_nested(attribute, nest) {
		const uint16_t type = mnl_attr_get_type(attribute);

		if (type == IFLA_INFO_KIND)
			snprintf(facts->kind, sizeof(facts->kind), "%s",
				 mnl_attr_get_str(attribute));
		else if (type == IFLA_INFO_DATA && strcmp(facts->kind, "vlan") == 0)
			read_vlan(attribute, facts);
	}
}

static int read_attribute(const struct nlattr *attribute, void *result)
{
	struct link_facts *facts = result;
	const uint16_t type = mnl_attr_get_type(attribute);

	if (type == IFLA_IFNAME)
		snprintf(facts->name, sizeof(facts->name), "%s", mnl_attr_get_str(attribute));
	else if (type == IFLA_MTU)
		facts->mtu = mnl_attr_get_u32(attribute);
	else if (type == IFLA_MASTER)
		facts->master = mnl_attr_get_u32(attribute);
	else if (type == IFLA_LINK)
		facts->parent = mnl_attr_get_u32(attribute);
	else if (type == IFLA_ADDRESS && mnl_attr_get_payload_len(attribute) == sizeof(facts->mac))
		memcpy(facts->mac, mnl_attr_get_payload(attribute), sizeof(facts->mac));
	else if (type == IFLA_LINKINFO)
		read_kind(attribute, facts);
	return MNL_CB_OK;
}

static int read_link(const struct nlmsghdr *message, void *result)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
	struct link_facts *facts = result;

	facts->type = link->ifi_type;
	facts->is_up = link->ifi_flags & IFF_UP;
	return mnl_attr_parse(message, sizeof(*link), read_attribute, facts);
}

int link_read(struct mnl_socket *netlink, uint32_t ifindex, struct link_facts *facts)
{
	union netlink_request request;

	*facts = (struct link_facts){ .ifindex = ifindex };
	netlink_begin_link(&request, RTM_GETLINK, 0, ifindex);
	return netlink_exchange(netlink, &request, read_link, facts);
}
