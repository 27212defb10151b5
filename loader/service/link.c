/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "service/link.h"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <string.h>

#include <internal/state.h>

#include "base/error.h"

#define SMALLEST_MTU 1280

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
		else if (type == IFLA_INFO_SLAVE_KIND)
			snprintf(facts->master_kind, sizeof(facts->master_kind), "%s",
				 mnl_attr_get_str(attribute));
		else if (type == IFLA_INFO_DATA && link_is(facts, "vlan"))
			read_vlan(attribute, facts);
	}
}

/* A program in the NIC has a hook of its own. */
static void read_xdp(const struct nlattr *nest, struct link_facts *facts)
{
	const struct nlattr *attribute;

	mnl_attr_for_each_nested(attribute, nest) {
		const uint16_t type = mnl_attr_get_type(attribute);

		if (type != IFLA_XDP_DRV_PROG_ID && type != IFLA_XDP_SKB_PROG_ID)
			continue;
		facts->program = mnl_attr_get_u32(attribute);
		facts->program_is_generic = type == IFLA_XDP_SKB_PROG_ID;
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
	else if (type == IFLA_XDP)
		read_xdp(attribute, facts);
	else if (type == IFLA_CARRIER)
		facts->has_carrier = mnl_attr_get_u8(attribute);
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

bool link_is(const struct link_facts *facts, const char *kind)
{
	return strcmp(facts->kind, kind) == 0;
}

/* A master has the addresses and routes of its ports. A VRF leaves them where they are. */
int link_check(const struct link_facts *facts)
{
	char master[IF_NAMESIZE];

	if (facts->master && strcmp(facts->master_kind, "vrf") != 0 &&
	    if_indextoname(facts->master, master))
		return spinet_fail(
			EBUSY, "%s: it is a port of %s, which its traffic belongs to; load on %s",
			facts->name, master, master);
	if (facts->ifindex == BELL_IFINDEX)
		return spinet_fail(
			EBUSY,
			"%s: its index, %u, is the doorbell's; make it again with another index",
			facts->name, facts->ifindex);
	if (facts->mtu < SMALLEST_MTU)
		return spinet_fail(ERANGE, "%s: MTU %u is under the %d that spinet needs; raise it",
				   facts->name, facts->mtu, SMALLEST_MTU);
	return 0;
}

int link_check_ethernet(const struct link_facts *facts)
{
	return facts->type == ARPHRD_ETHER ?
		       0 :
		       spinet_fail(EINVAL, "%s: XDP needs an Ethernet interface", facts->name);
}

int link_check_native_mtu(const struct link_facts *facts)
{
	if (facts->mtu <= NATIVE_MTU_LIMIT)
		return 0;
	return spinet_fail(
		ERANGE,
		"%s: MTU %u is over native XDP's limit of %d here; lower it, or use --engine generic",
		facts->name, facts->mtu, NATIVE_MTU_LIMIT);
}
