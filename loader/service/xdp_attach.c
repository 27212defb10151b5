/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Putting XDP on an interface, with an error that says what to do where that fails. */
#include <bpf/bpf.h>
#include <ifaddrs.h>
#include <linux/if_link.h>
#include <net/if_arp.h>
#include <string.h>

#include "service/service.h"

#define NATIVE_MTU_LIMIT 3506 /* a page, less what XDP keeps around a frame; a veth's exactly */

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

/* A link never displaces another program, and goes with its last descriptor. */
int xdp_link(const struct service *service, enum xdp_entrance entrance, uint32_t ifindex,
	     bool generic)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .flags = generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE);

	return bpf_link_create(service->xdp.entrances[entrance], (int)ifindex, BPF_XDP, &options);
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
static int link_in_some_mode(struct service *service, const struct link_facts *facts,
			     const char *engine, json_t *notes)
{
	const bool is_first = interface_count(service) == 0;
	bool generic =
		is_first ? engine && strcmp(engine, "generic") == 0 : service->state->generic;
	int attachment = xdp_link(service, ENTRANCE_ENTRY, facts->ifindex, generic);

	if (attachment == -EOPNOTSUPP && is_first && !engine && facts->mtu <= NATIVE_MTU_LIMIT) {
		json_array_append_new(
			notes,
			json_string(
				"its driver has no native XDP, so this is the slower generic engine"));
		generic = true;
		attachment = xdp_link(service, ENTRANCE_ENTRY, facts->ifindex, generic);
	}
	if (attachment < 0)
		return explain_refusal(facts, generic, attachment);
	service->state->generic = generic;
	return attachment;
}

int xdp_attach(struct service *service, uint32_t link, const struct link_facts *facts,
	       const char *name, json_t *notes)
{
	int error = facts->type == ARPHRD_ETHER ?
			    check_free(facts) :
			    spinet_fail(EINVAL, "%s: XDP needs an Ethernet interface", facts->name);
	AUTO_CLOSE int attachment = error ? error : link_in_some_mode(service, facts, name, notes);

	if (attachment < 0)
		return attachment;
	/* The doorbell runs in the mode of the interfaces, which is known now. */
	error = service->xdp.doorbell ? 0 : doorbell_create(service);
	if (error)
		return error;
	if (bpf_map_update_elem(xdp_map(service, "devices"), &link, &facts->ifindex, BPF_ANY))
		return spinet_fail_errno("%s: cannot send through it", facts->name);
	service->xdp.attachments[link] = pin(service, take_fd(&attachment));
	if (strcmp(facts->kind, "veth") == 0 && !service->state->generic)
		json_array_append_new(
			notes,
			json_string(
				"a veth: its peer needs an XDP program or `ethtool -K PEER gro on`, and loses TSO, which slows TCP"));
	return 0;
}

void xdp_detach(struct service *service, uint32_t link)
{
	bpf_map_delete_elem(xdp_map(service, "devices"), &link);
	unpin(service, &service->xdp.attachments[link]);
}

/* The value of an address is the number of the refresh that last saw it. */
static void forget_old_addresses(int map, uint32_t refresh)
{
	uint8_t host[16];
	uint8_t next[16];

	for (bool more = bpf_map_get_next_key(map, NULL, next) == 0; more;) {
		uint32_t seen = 0;

		memcpy(host, next, sizeof(host));
		more = bpf_map_get_next_key(map, host, next) == 0;
		if (bpf_map_lookup_elem(map, host, &seen) == 0 && seen != refresh)
			bpf_map_delete_elem(map, host);
	}
}

void xdp_follow_addresses(struct service *service)
{
	const uint32_t refresh = ++service->xdp.address_refreshes;
	const int map = xdp_map(service, "own_addresses");
	AUTO(freeifaddrs) struct ifaddrs *list = NULL;

	if (getifaddrs(&list) < 0)
		return;
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		const struct sockaddr *socket = entry->ifa_addr;

		if (socket && (socket->sa_family == AF_INET || socket->sa_family == AF_INET6))
			bpf_map_update_elem(map, address_from_socket((const void *)socket).host,
					    &refresh, BPF_ANY);
	}
	forget_old_addresses(map, refresh);
}
