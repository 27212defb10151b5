/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The interfaces that a node is loaded on. */
#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>

#include "service/service.h"

/* A socket's frame of less than half a page gets only half a page, and cannot grow. */
#define SMALLEST_BELL 1600U

const char *engine_name(const struct service *service)
{
	if (!service->engine->is_xdp)
		return "socket";
	if (service->offload.is_on)
		return OFFLOAD_ENGINE;
	return service->state->generic ? "generic" : "native";
}

uint32_t interface_with(const struct service *service, uint32_t ifindex)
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

	return ifindex ? interface_with(service, ifindex) : 0;
}

uint32_t interface_count(const struct service *service)
{
	uint32_t count = 0;

	for (uint32_t link = 1; link < NODE_LINKS; link++)
		count += service->interfaces[link].ifindex != 0;
	return count;
}

/*
 * A VLAN leaves checksums and batches to the device under it. XDP on a bridge gets what the host's
 * containers send through their veths.
 */
static bool sends_by_veth(const struct service *service, const struct link_facts *facts)
{
	struct link_facts parent;

	if (facts->vlan && link_read(service->netlink, facts->parent, &parent) == 0)
		return link_is(&parent, "veth");
	return link_is(facts, "veth") || (service->engine->is_xdp && link_is(facts, "bridge"));
}

/* Frames only ever get larger, because messages keep the size that they were cut at. */
static void take_facts(struct service *service, uint32_t link, const struct link_facts *facts)
{
	const uint32_t most = sizeof(struct wire_header) + WIRE_MAX_SEGMENT + 48;
	struct node_state *state = service->state;
	const uint32_t frame = MAX(state->largest_frame, ETH_HLEN + MIN(facts->mtu, most));

	memcpy(service->interfaces[link].name, facts->name, sizeof(facts->name));
	service->interfaces[link].mtu = facts->mtu;
	memcpy(state->links[link].mac, facts->mac, sizeof(facts->mac));
	state->links[link].trusts_offload = sends_by_veth(service, facts);
	state->links[link].is_bond = service->engine->is_xdp && link_is(facts, "bond");
	publish(state->largest_frame, frame);
	publish(state->bell_size,
		service->engine->is_xdp ? MAX(frame, SMALLEST_BELL) : sizeof(struct bell));
	for (uint32_t heap = 1; heap < NODE_HEAPS; heap++) {
		if (service->heaps[heap].tenure == IN_USE && service->heaps[heap].queues)
			publish(service->heaps[heap].queues->bell_size, state->bell_size);
	}
}

json_t *interface_describe(const struct service *service, uint32_t link)
{
	const struct interface *interface = &service->interfaces[link];
	json_t *report = json_pack("{so ss si sn sn s[]}", "name", json_any_text(interface->name),
				   "engine", engine_name(service), "mtu", (int)interface->mtu,
				   "hook", "why_alone", "neighbours");

	if (service->engine->describe_hook)
		service->engine->describe_hook(service, link, report);
	offload_describe(service, link, report);
	return report;
}

static int check_engine(const struct service *service, const char *engine)
{
	if (engine && interface_count(service) && strcmp(engine, engine_name(service)) != 0)
		return spinet_fail(EBUSY,
				   "the node runs the %s engine, not %s; unload it to change that",
				   engine_name(service), engine);
	return 0;
}

static int attach_behind_nic(struct service *service, uint32_t link, const struct link_facts *facts,
			     json_t *notes)
{
	int error = offload_open_nic(service, link, facts);

	if (!error)
		error = service->engine->attach(service, link, facts, "native", notes);
	if (!error) {
		error = offload_start_nic(service, link);
		if (error)
			service->engine->detach(service, link);
	}
	if (error)
		offload_close_nic(service, link);
	return error;
}

static int add_link(struct service *service, const struct link_facts *facts, const char *engine,
		    json_t *notes)
{
	const uint32_t link = interface_with(service, 0);

	if (!link)
		return spinet_fail(ENOSPC, "%s: a node has at most %d interfaces", facts->name,
				   NODE_LINKS - 1);

	int error = link_check(facts);

	if (!interface_count(service))
		service->offload.is_on = engine && strcmp(engine, OFFLOAD_ENGINE) == 0;
	if (!error)
		error = service->offload.is_on ?
				attach_behind_nic(service, link, facts, notes) :
				service->engine->attach(service, link, facts, engine, notes);
	if (error)
		return error;
	take_facts(service, link, facts);
	publish(service->interfaces[link].ifindex, facts->ifindex);
	publish(service->state->links[link].ifindex, facts->ifindex);
	if (!facts->is_up)
		json_array_append_new(notes, json_string("it is down"));
	return 0;
}

int interface_load(struct service *service, const char *name, const char *engine, json_t *reports)
{
	AUTO_JSON json_t *notes = json_array();
	const bool is_new = !interface_named(service, name);
	struct link_facts facts;
	int error = link_read(service->netlink, if_nametoindex(name), &facts);

	if (error)
		return spinet_fail(error, "%s: cannot read the interface: %s", name,
				   strerror(-error));
	error = check_engine(service, engine);
	if (!error && is_new)
		error = add_link(service, &facts, engine, notes);
	if (error)
		return error;

	json_t *report = interface_describe(service, interface_with(service, facts.ifindex));

	json_object_update_new(report, json_pack("{sb sO}", "changed", is_new, "notes", notes));
	json_array_append_new(reports, report);
	return 0;
}

int interface_unload(struct service *service, uint32_t link)
{
	struct interface *interface = &service->interfaces[link];

	if (!link || !interface->ifindex)
		return 0;
	connections_close_on(service, link, SPINET_UNLOADED);
	publish(service->state->links[link].ifindex, 0);
	offload_close_nic(service, link);

	const int error = service->engine->detach(service, link);

	*interface = (struct interface){ 0 };
	return error;
}

static bool is_on_hook(struct service *service, uint32_t link, const struct link_facts *facts)
{
	return !service->engine->follow_hook || service->engine->follow_hook(service, link, facts);
}

void interfaces_refresh(struct service *service)
{
	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		const uint32_t ifindex = service->interfaces[link].ifindex;
		struct link_facts facts;
		const int error = ifindex ? link_read(service->netlink, ifindex, &facts) : -ENOENT;

		if (!error && is_on_hook(service, link, &facts))
			take_facts(service, link, &facts);
		else if (!error || error == -ENODEV)
			interface_unload(service, link);
	}
}
