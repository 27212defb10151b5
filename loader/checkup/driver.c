/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a driver says that it can do. Trying would reset a real NIC's queues. */
#include <linux/genetlink.h>

#include "checkup/parts.h"
#include "function/text.h"
#include "internal/ethtool.h"

/* Of <linux/netdev.h>, which is newer than the headers of Linux 6.1. */
enum {
	NETDEV_GET = 1,
	NETDEV_IFINDEX = 1,
	NETDEV_XDP_FEATURES = 3,

	XDP_RUNS = 1,
	XDP_REDIRECTS = 2,
	XDP_SENDS = 4,
};

struct answer {
	uint16_t attribute;
	int64_t value; /* -1 until it comes */
};

static int read_attribute(const struct nlattr *attribute, void *result)
{
	struct answer *answer = result;

	if (mnl_attr_get_type(attribute) == answer->attribute)
		answer->value = mnl_attr_get_payload_len(attribute) == sizeof(uint16_t) ?
					mnl_attr_get_u16(attribute) :
					(int64_t)mnl_attr_get_u64(attribute);
	return MNL_CB_OK;
}

static int read_answer(const struct nlmsghdr *message, void *result)
{
	return mnl_attr_parse(message, sizeof(struct genlmsghdr), read_attribute, result);
}

static void begin(union netlink_request *request, uint16_t family, uint8_t command)
{
	struct genlmsghdr *header = netlink_begin(request, family, 0, sizeof(*header));

	*header = (struct genlmsghdr){ .cmd = command, .version = 1 };
}

/* -1 before Linux 6.3. */
static int64_t xdp_features(uint32_t ifindex)
{
	AUTO_NETLINK struct mnl_socket *netlink = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC);
	struct answer family = { CTRL_ATTR_FAMILY_ID, -1 };
	struct answer features = { NETDEV_XDP_FEATURES, -1 };
	union netlink_request request;

	begin(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
	mnl_attr_put_strz(&request.header, CTRL_ATTR_FAMILY_NAME, "netdev");
	if (!netlink || netlink_exchange(netlink, &request, read_answer, &family))
		return -1;
	begin(&request, (uint16_t)family.value, NETDEV_GET);
	mnl_attr_put_u32(&request.header, NETDEV_IFINDEX, ifindex);
	netlink_exchange(netlink, &request, read_answer, &features);
	return features.value;
}

static bool is_stacked(const struct link_facts *facts)
{
	return link_is(facts, "bridge") || link_is(facts, "vlan") || link_is(facts, "macvlan") ||
	       link_is(facts, "ipvlan");
}

static void note_no_native(struct checkup *checkup, const struct link_facts *facts, bool has_node)
{
	/* A veth offers nothing while it has fewer queues than its peer sends on. */
	if (link_is(facts, "veth")) {
		checkup_add(checkup, "driver", FINDING_FAILED, "set their number with `ethtool -L`",
			    "it has fewer queues for receiving than its peer has for sending");
		return;
	}
	checkup_add(checkup, "driver", has_node ? FINDING_FAILED : FINDING_WARNING,
		    has_node	? "unload the node, and load it with --engine generic" :
		    facts->vlan ? "load on the device under it, which carries its VLANs too" :
				  "for full speed, use an interface whose driver has XDP",
		    "it has no native XDP, so only the slower generic engine runs there");
	if (!has_node)
		checkup->engine = "generic";
}

/* Many drivers offer to send only once they have a program. */
void checkup_driver(struct checkup *checkup, const struct link_facts *facts, bool has_node,
		    bool is_loaded)
{
	const int64_t features = is_stacked(facts) ? 0 : xdp_features(facts->ifindex);

	if (checkup_expects(checkup, "generic"))
		checkup_add(checkup, "driver", FINDING_OK, NULL,
			    "the generic engine needs nothing of it");
	else if (features < 0)
		checkup_add(checkup, "driver", FINDING_SKIPPED, NULL,
			    "before Linux 6.3 only `spinet load` shows what a driver can do");
	else if (!(features & XDP_RUNS))
		note_no_native(checkup, facts, has_node);
	else if (link_is(facts, "veth") && !(features & XDP_SENDS))
		checkup_add(checkup, "driver", is_loaded ? FINDING_FAILED : FINDING_WARNING,
			    "load spinet on the peer too, or run `ethtool -K PEER gro on` there",
			    "its peer takes no frames from XDP");
	else if (!(features & XDP_REDIRECTS) || (is_loaded && !(features & XDP_SENDS)))
		checkup_add(
			checkup, "driver", FINDING_FAILED, "load with --engine generic",
			"its native XDP cannot pass frames between devices, so no send would start");
	else
		checkup_add(checkup, "driver", FINDING_OK, NULL, "it has native XDP");
}

void checkup_offloads(struct checkup *checkup, const struct link_facts *facts, bool has_vlans)
{
	struct ethtool_value flags = { .cmd = ETHTOOL_GFLAGS };
	const int error = ethtool_ask(facts->name, &flags);
	struct text fix = { 0 };

	if (error) {
		checkup_add(checkup, "offloads", FINDING_SKIPPED, NULL, "cannot read them: %s",
			    strerror(-error));
		return;
	}

	const bool strips = has_vlans && (flags.data & ETH_FLAG_RXVLAN);
	const bool merges = flags.data & ETH_FLAG_LRO;

	text_append(&fix, "ethtool -K %s%s%s", facts->name, strips ? " rxvlan off" : "",
		    merges ? " lro off" : "");
	if (strips || merges)
		checkup_add(checkup, "offloads", FINDING_WARNING, fix.bytes, "%s%s%s",
			    strips ? "it may strip VLAN tags before XDP sees them" : "",
			    strips && merges ? ", and " : "",
			    merges ? "LRO is on, with which many drivers refuse XDP" : "");
	else
		checkup_add(checkup, "offloads", FINDING_OK, NULL, "none is in XDP's way");
}
