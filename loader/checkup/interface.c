/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whether an interface is fit for a node, by the rules that `load` applies. */
#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/param.h>

#include "checkup/parts.h"
#include "function/text.h"
#include "service/hook.h"

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

static bool is_usable(const struct sockaddr *address)
{
	const struct sockaddr_in6 *ipv6 = (const void *)address;

	return address &&
	       (address->sa_family == AF_INET ||
		(address->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr)));
}

/* Returns whether any of them is on a VLAN. */
static bool check_addresses(struct checkup *checkup, struct mnl_socket *netlink,
			    const struct link_facts *facts)
{
	AUTO(freeifaddrs) struct ifaddrs *list = NULL;
	uint32_t own = 0;
	uint32_t tagged = 0;

	getifaddrs(&list);
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		struct link_facts holder;

		if (!is_usable(entry->ifa_addr) ||
		    link_read(netlink, if_nametoindex(entry->ifa_name), &holder))
			continue;
		own += holder.ifindex == facts->ifindex;
		tagged += holder.vlan && holder.parent == facts->ifindex &&
			  !checkup_expects(checkup, "socket");
	}
	if (own + tagged)
		checkup_add(checkup, "address", FINDING_OK, NULL, "%u of its own, %u on its VLANs",
			    own, tagged);
	else
		checkup_add(checkup, "address", FINDING_FAILED,
			    "give it one with `ip address add`, or load on the device that has it",
			    "it has no IP address that a peer could reach");
	return tagged != 0;
}

static void check_link(struct checkup *checkup, const struct link_facts *facts)
{
	struct text fix = { 0 };

	text_append(&fix, "ip link set dev %s up", facts->name);
	if (!facts->is_up)
		checkup_add(checkup, "link", FINDING_FAILED, fix.bytes, "it is down");
	else if (!facts->has_carrier)
		checkup_add(checkup, "link", FINDING_FAILED,
			    "check the cable, and that the other end is up", "it has no carrier");
	else
		checkup_add(checkup, "link", FINDING_OK, NULL, "it is up");
}

static void check_mtu(struct checkup *checkup, const struct link_facts *facts, bool is_loaded)
{
	const bool is_native = checkup_expects(checkup, "native");

	if (is_native && !is_loaded && link_check_native_mtu(facts)) {
		checkup_add_error(checkup, "mtu");
		return;
	}
	checkup->mtu = is_native ? MIN(facts->mtu, NATIVE_MTU_LIMIT) : facts->mtu;
	checkup_add(checkup, "mtu", FINDING_OK, NULL, "%u", facts->mtu);
}

static void check_dispatcher(struct checkup *checkup, const struct hook *hook, bool has_node)
{
	const char *mode = hook->generic ? "generic" : "native";
	struct text names = { 0 };
	bool has_leftover = false;

	for (uint32_t i = 0; i < hook->count; i++) {
		text_append(&names, "%s%s", i ? ", " : "", hook->programs[i].name);
		has_leftover |= hook->programs[i].is_leftover;
	}
	if (has_leftover)
		checkup_add(checkup, "hook", FINDING_WARNING,
			    "`spinet load` or `spinet unload` removes it",
			    "a killed node has left its stub in libxdp's dispatcher");
	else if (!checkup->bpffs)
		checkup_add(checkup, "hook", FINDING_FAILED,
			    "detach them with `xdp-loader unload`, or use --engine socket",
			    "libxdp's dispatcher runs %s, and spinet cannot join it", names.bytes);
	else if (has_node && !checkup_expects(checkup, mode))
		checkup_add(checkup, "hook", FINDING_FAILED,
			    "attach them in the node's mode, or give all of the node that engine",
			    "libxdp's dispatcher runs %s as %s XDP", names.bytes, mode);
	else
		checkup_add(checkup, "hook", FINDING_OK, NULL, "spinet would share it with %s",
			    names.bytes);
	if (!has_node)
		checkup->engine = mode;
}

static void check_hook(struct checkup *checkup, const struct link_facts *facts, bool has_node)
{
	struct hook hook;

	hook_read(facts, &hook);
	if (hook.holder == HOOK_FREE)
		checkup_add(checkup, "hook", FINDING_OK, NULL, "no XDP program is there");
	else if (!checkup->has_xdp)
		checkup_add(checkup, "hook", FINDING_SKIPPED, "run as root",
			    "an XDP program is there (id %u), and only root can look at it",
			    hook.id);
	else if (hook_check(facts, &hook))
		checkup_add_error(checkup, "hook");
	else
		check_dispatcher(checkup, &hook, has_node);
}

static void show_hook(struct checkup *checkup, const json_t *loaded)
{
	const char *why_alone = json_text_of(loaded, "why_alone");

	if (why_alone)
		checkup_add(checkup, "hook", FINDING_OK, NULL, "spinet has it alone: %s",
			    why_alone);
	else
		checkup_add(checkup, "hook", FINDING_OK, NULL,
			    "spinet is in libxdp's dispatcher; other programs there: %zu",
			    json_array_size(json_object_get(loaded, "neighbours")));
}

static const json_t *find_loaded(const json_t *status, const struct link_facts *facts)
{
	const json_t *row;
	size_t index;

	json_array_foreach(json_object_get(status, "interfaces"), index, row) {
		const char *name = json_text_of(row, "name");

		if (name && strcmp(name, facts->name) == 0)
			return row;
	}
	return NULL;
}

/* Returns whether there is any point in looking further. */
static bool check_kind(struct checkup *checkup, const struct link_facts *facts, bool has_node,
		       bool is_loaded)
{
	if (link_check(facts)) {
		checkup_add_error(checkup, "interface");
		return false;
	}
	if (checkup_expects(checkup, "socket") || !link_check_ethernet(facts)) {
		checkup_add(checkup, "interface", FINDING_OK, NULL, "%s, %s",
			    facts->kind[0] ? facts->kind : "a device",
			    is_loaded ? "loaded" : "not loaded");
		return true;
	}
	checkup_add(checkup, "interface", has_node ? FINDING_FAILED : FINDING_WARNING,
		    "load on an Ethernet interface, or give the node --engine socket",
		    "it is not Ethernet, so only the slower socket engine runs there");
	if (!has_node)
		checkup->engine = "socket";
	return !has_node;
}

void checkup_interface(struct checkup *checkup, const char *name, const json_t *status)
{
	AUTO_NETLINK struct mnl_socket *netlink = netlink_open(0);
	const uint32_t ifindex = strlen(name) < IF_NAMESIZE ? if_nametoindex(name) : 0;
	struct link_facts facts;

	checkup->interface = name;
	if (!netlink || !ifindex || link_read(netlink, ifindex, &facts)) {
		checkup_add(checkup, "interface", FINDING_FAILED, "name one that `ip link` lists",
			    "there is no such interface here");
		return;
	}

	const json_t *loaded = find_loaded(status, &facts);

	if (!check_kind(checkup, &facts, status != NULL, loaded != NULL))
		return;
	check_link(checkup, &facts);

	const bool has_vlans = check_addresses(checkup, netlink, &facts);

	if (!checkup_expects(checkup, "socket")) {
		if (loaded)
			show_hook(checkup, loaded);
		else
			check_hook(checkup, &facts, status != NULL);
		checkup_driver(checkup, &facts, status != NULL, loaded != NULL);
		checkup_offloads(checkup, &facts, has_vlans);
	}
	check_mtu(checkup, &facts, loaded != NULL);
}
