/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Attaching the node to interfaces, with an error that says what to do where that fails. */
#include <bpf/bpf.h>
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/param.h>

#include "service/service.h"

#define SMALLEST_MTU	 1280
#define NATIVE_MTU_LIMIT 3506 /* a page, less what XDP keeps around a frame; a veth's exactly */

/* A socket's frame of less than half a page gets only half a page, and cannot grow. */
#define SMALLEST_BELL 1600U

struct link_facts {
	char name[IF_NAMESIZE];
	char kind[32];
	uint32_t ifindex;
	uint32_t mtu;
	uint32_t master;
	uint16_t type;
	uint8_t mac[6];
	bool is_up;
};

static void read_kind(const struct nlattr *nest, struct link_facts *facts)
{
	const struct nlattr *attribute;

	mnl_attr_for_each_nested(attribute, nest) {
		if (mnl_attr_get_type(attribute) == IFLA_INFO_KIND)
			snprintf(facts->kind, sizeof(facts->kind), "%s",
				 mnl_attr_get_str(attribute));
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

static int get_facts(const struct service *service, uint32_t ifindex, struct link_facts *facts)
{
	union netlink_request request;

	*facts = (struct link_facts){ .ifindex = ifindex };
	netlink_begin_link(&request, RTM_GETLINK, 0, ifindex);
	return netlink_exchange(service->netlink, &request, read_link, facts);
}

const char *engine_name(const struct service *service)
{
	return service->state->generic ? "generic" : "native";
}

static uint32_t link_with(const struct service *service, uint32_t ifindex)
{
	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		if (service->interfaces[link].ifindex == ifindex)
			return link;
	}
	return 0;
}

uint32_t interface_named(const struct service *service, const char *name)
{
	const uint32_t ifindex = if_nametoindex(name);

	return ifindex ? link_with(service, ifindex) : 0;
}

uint32_t interface_count(const struct service *service)
{
	uint32_t count = 0;

	for (uint32_t link = 1; link < NODE_LINKS; link++)
		count += service->interfaces[link].ifindex != 0;
	return count;
}

/* Frames only ever get larger, because connections keep the size that they began with. */
static void take_facts(struct service *service, uint32_t link, const struct link_facts *facts)
{
	const uint32_t most = sizeof(struct wire_header) + WIRE_MAX_SEGMENT + 48;
	struct node_state *state = service->state;
	const uint32_t frame = MAX(state->largest_frame, ETH_HLEN + MIN(facts->mtu, most));

	memcpy(service->interfaces[link].name, facts->name, sizeof(facts->name));
	service->interfaces[link].mtu = facts->mtu;
	memcpy(state->links[link].mac, facts->mac, sizeof(facts->mac));
	state->links[link].trusts_offload = strcmp(facts->kind, "veth") == 0;
	publish(state->largest_frame, frame);
	publish(state->bell_size, MAX(frame, SMALLEST_BELL));
	for (uint32_t heap = 1; heap < NODE_HEAPS; heap++) {
		if (service->heaps[heap].tenure == IN_USE)
			publish(service->heaps[heap].queues->bell_size, state->bell_size);
	}
}

static int check_free(const struct link_facts *facts)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, query);
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	if (bpf_xdp_query((int)facts->ifindex, 0, &query) < 0 ||
	    !(query.drv_prog_id | query.skb_prog_id))
		return 0;

	const uint32_t id = query.drv_prog_id ? query.drv_prog_id : query.skb_prog_id;
	AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);

	bpf_obj_get_info_by_fd(program, &info, &size);
	return spinet_fail(
		EBUSY,
		"%s: busy with another XDP program, %s (id %u), which stays; detach it first",
		facts->name, info.name[0] ? info.name : "unnamed", id);
}

static int check_fit(const struct link_facts *facts)
{
	if (facts->type != ARPHRD_ETHER)
		return spinet_fail(
			EINVAL,
			"%s: not an Ethernet interface; endpoints of one node reach each other through any that is",
			facts->name);
	if (facts->mtu < SMALLEST_MTU)
		return spinet_fail(EINVAL, "%s: MTU %u is under the %d that spinet needs; raise it",
				   facts->name, facts->mtu, SMALLEST_MTU);
	return check_free(facts);
}

static int explain_refusal(const struct link_facts *facts, bool generic, int error)
{
	if (generic)
		return spinet_fail(error, "%s: cannot attach generic XDP: %s", facts->name,
				   strerror(-error));
	if (facts->mtu > NATIVE_MTU_LIMIT || error == -ERANGE)
		return spinet_fail(
			ERANGE,
			"%s: MTU %u%s is over native XDP's limit of %d here; lower it, or use --engine generic",
			facts->name, facts->mtu,
			facts->mtu > NATIVE_MTU_LIMIT ? "" : " is fine, but its peer's",
			NATIVE_MTU_LIMIT);
	return spinet_fail(error, "%s: its driver refuses native XDP: %s; use --engine generic",
			   facts->name, strerror(-error));
}

/* All of a node's interfaces have one engine, as frames cannot cross from one to the other. */
static int attach(struct service *service, const struct link_facts *facts, const char *engine,
		  json_t *notes)
{
	const bool is_first = interface_count(service) == 0;
	bool generic =
		is_first ? engine && strcmp(engine, "generic") == 0 : service->state->generic;
	int attachment = kernel_attach(service, "spinet_entry", facts->ifindex, generic);

	if (attachment == -EOPNOTSUPP && is_first && !engine && facts->mtu <= NATIVE_MTU_LIMIT) {
		json_array_append_new(
			notes,
			json_string(
				"its driver has no native XDP, so this is the slower generic engine"));
		generic = true;
		attachment = kernel_attach(service, "spinet_entry", facts->ifindex, generic);
	}
	if (attachment < 0)
		return explain_refusal(facts, generic, attachment);
	service->state->generic = generic;
	return attachment;
}

static void add_notes(const struct service *service, const struct link_facts *facts, json_t *notes)
{
	char master[IF_NAMESIZE] = "";

	if (!facts->is_up)
		json_array_append_new(notes, json_string("it is down"));
	if (facts->master && if_indextoname(facts->master, master))
		json_array_append_new(
			notes,
			json_sprintf(
				"it is a port of %s; if the address is there, load on that instead",
				master));
	if (strcmp(facts->kind, "veth") == 0 && !service->state->generic)
		json_array_append_new(
			notes,
			json_string(
				"a veth: its peer needs an XDP program or `ethtool -K PEER gro on`, and loses TSO, which slows TCP"));
}

static int check_engine(const struct service *service, const char *engine)
{
	if (engine && strcmp(engine, "native") != 0 && strcmp(engine, "generic") != 0)
		return spinet_fail(EINVAL,
				   "this release has no engine \"%s\"; it has native and generic",
				   engine);
	if (engine && interface_count(service) && strcmp(engine, engine_name(service)) != 0)
		return spinet_fail(EBUSY,
				   "the node runs the %s engine, not %s; unload it to change that",
				   engine_name(service), engine);
	return 0;
}

static int add_link(struct service *service, const struct link_facts *facts, const char *engine,
		    json_t *notes)
{
	const uint32_t link = link_with(service, 0);
	const int error = link ? check_fit(facts) :
				 spinet_fail(ENOSPC, "%s: a node has at most %d interfaces",
					     facts->name, NODE_LINKS - 1);
	AUTO_CLOSE int attachment = error ? error : attach(service, facts, engine, notes);

	if (attachment < 0)
		return attachment;
	if (bpf_map_update_elem(kernel_map(service, "devices"), &link, &facts->ifindex, BPF_ANY))
		return spinet_fail_errno("%s: cannot send through it", facts->name);
	service->interfaces[link].ifindex = facts->ifindex;
	service->interfaces[link].attachment = take_fd(&attachment);
	take_facts(service, link, facts);
	publish(service->state->links[link].ifindex, facts->ifindex);
	add_notes(service, facts, notes);
	return 0;
}

int interface_load(struct service *service, const char *name, const char *engine, json_t *reports)
{
	AUTO_JSON json_t *notes = json_array();
	const bool is_new = !interface_named(service, name);
	struct link_facts facts;
	int error = get_facts(service, if_nametoindex(name), &facts);

	if (error)
		return spinet_fail(error, "%s: cannot read the interface: %s", name,
				   strerror(-error));
	error = check_engine(service, engine);
	if (!error && is_new)
		error = add_link(service, &facts, engine, notes);
	if (!error)
		json_array_append_new(reports, json_pack("{ss ss sb sO}", "name", name, "engine",
							 engine_name(service), "changed", is_new,
							 "notes", notes));
	return error;
}

void interface_unload(struct service *service, uint32_t link)
{
	struct interface *interface = &service->interfaces[link];

	if (!link || !interface->ifindex)
		return;
	connections_close_on(service, link, SPINET_UNLOADED);
	publish(service->state->links[link].ifindex, 0);
	bpf_map_delete_elem(kernel_map(service, "devices"), &link);
	close(interface->attachment);
	*interface = (struct interface){ 0 };
}

void interfaces_refresh(struct service *service)
{
	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		const uint32_t ifindex = service->interfaces[link].ifindex;
		struct link_facts facts;
		const int error = ifindex ? get_facts(service, ifindex, &facts) : -ENOENT;

		if (!error)
			take_facts(service, link, &facts);
		else if (error == -ENODEV)
			interface_unload(service, link);
	}
}
