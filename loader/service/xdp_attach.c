/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Putting the node on an interface's XDP hook: in libxdp's dispatcher if it can, or else alone. */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <string.h>

#include "service/service.h"

/* A link never displaces another program, and goes with its last descriptor. */
int xdp_link(const struct service *service, enum xdp_entrance entrance, uint32_t ifindex,
	     bool generic)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .flags = generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE);

	return bpf_link_create(service->xdp.entrances[entrance], (int)ifindex, BPF_XDP, &options);
}

/* Gives what keeps the node there, as a link would. */
static int join(struct service *service, const struct link_facts *facts, bool generic,
		struct seat *seat)
{
	AUTO_STUB struct stub stub;
	int error = stub_load(&stub);

	if (!error && bpf_map_update_elem(stub.way_in, &(uint32_t){ 0 },
					  &service->xdp.entrances[ENTRANCE_ENTRY], BPF_ANY))
		error = spinet_fail_errno(
			"this kernel lets no program in a dispatcher call spinet");
	if (!error)
		error = hook_join(facts, &stub, generic);
	if (error)
		return error;
	seat->stub = stub.id;
	return take_fd(&stub.way_in);
}

static int join_others(struct service *service, const struct link_facts *facts, bool generic,
		       struct seat *seat)
{
	const struct hook *hook = &seat->hook;

	if (generic != hook->generic)
		return spinet_fail(
			EBUSY,
			"%s: %s (id %u) runs there as %s XDP, and stays; attach it as %s XDP, or give all of the node that engine",
			facts->name, hook->programs[0].name, hook->programs[0].id,
			hook->generic ? "generic" : "native", generic ? "generic" : "native");

	const int attachment = join(service, facts, generic, seat);

	if (attachment >= 0)
		return attachment;
	return spinet_fail(
		EBUSY,
		"%s: busy with another XDP program, %s (id %u), which stays: %s; detach it first",
		facts->name, hook->programs[0].name, hook->programs[0].id, spinet_error());
}

/* A failure has no error text. If the driver is the cause, it refuses both ways. */
static int take_free_hook(struct service *service, const struct link_facts *facts, bool generic,
			  struct seat *seat)
{
	const int attachment = join(service, facts, generic, seat);

	if (attachment >= 0)
		return attachment;
	snprintf(seat->why_alone, sizeof(seat->why_alone), "%s", spinet_error());
	return xdp_link(service, ENTRANCE_ENTRY, facts->ifindex, generic);
}

/* All of a node's interfaces have one engine, as frames cannot cross from one to the other. */
static int attach_in_some_mode(struct service *service, const struct link_facts *facts,
			       const char *engine, struct seat *seat, json_t *notes)
{
	const int entry = service->xdp.entrances[ENTRANCE_ENTRY];
	const bool is_first = interface_count(service) == 0;
	const bool may_choose = is_first && !engine;
	bool generic =
		is_first ? engine && strcmp(engine, "generic") == 0 : service->state->generic;
	int attachment;

	if (seat->hook.holder == HOOK_DISPATCHER) {
		if (may_choose && seat->hook.generic) {
			json_array_append_new(
				notes,
				json_string(
					"its other programs run as generic XDP, so this is the slower generic engine"));
			generic = true;
		}
		attachment = join_others(service, facts, generic, seat);
	} else {
		attachment = take_free_hook(service, facts, generic, seat);
		if (may_choose && xdp_is_absent(facts, attachment)) {
			json_array_append_new(notes, xdp_explain_absence(entry, facts));
			generic = true;
			attachment = take_free_hook(service, facts, generic, seat);
		}
		if (attachment < 0)
			return xdp_refuse(entry, facts, generic, attachment);
	}
	if (attachment >= 0)
		service->state->generic = generic;
	return attachment;
}

/* Gives 0, with the interface as it is now and its hook, or -errno with no error text. */
static int look_again(const struct service *service, uint32_t ifindex, struct link_facts *facts,
		      struct hook *hook)
{
	const int error = link_read(service->netlink, ifindex, facts);

	hook_read(facts, hook);
	return error;
}

static int take_seat(struct service *service, uint32_t link, const struct link_facts *given,
		     const char *name, json_t *notes)
{
	struct seat *seat = &service->xdp.seats[link];
	struct link_facts facts;

	if (service->xdp.attachments[link])
		xdp_detach(service, link); /* a killed service got this far */
	*seat = (struct seat){ .ifindex = given->ifindex };
	hook_sweep(given); /* a stub that stays does no harm */
	if (look_again(service, seat->ifindex, &facts, &seat->hook))
		return spinet_fail(ENODEV, "%s: it has gone", given->name);

	const int error = hook_check(&facts, &seat->hook);
	const int attachment =
		error ? error : attach_in_some_mode(service, &facts, name, seat, notes);

	if (attachment < 0)
		return attachment;
	service->xdp.attachments[link] = pin(service, attachment);
	look_again(service, seat->ifindex, &facts, &seat->hook);
	return 0;
}

int xdp_attach(struct service *service, uint32_t link, const struct link_facts *facts,
	       const char *name, json_t *notes)
{
	int error = link_check_ethernet(facts);

	if (!error)
		error = take_seat(service, link, facts, name, notes);
	if (error)
		return error;
	/* The doorbell runs in the mode of the interfaces, which is known now. */
	error = service->xdp.doorbell ? 0 : doorbell_create(service);
	if (!error &&
	    bpf_map_update_elem(xdp_map(service, "devices"), &link, &facts->ifindex, BPF_ANY))
		error = spinet_fail_errno("%s: cannot send through it", facts->name);
	if (error) {
		xdp_detach(service, link);
		return error;
	}
	if (link_is(facts, "veth") && !service->state->generic)
		json_array_append_new(
			notes,
			json_string(
				"a veth: its peer needs an XDP program or `ethtool -K PEER gro on`, and loses TSO, which slows TCP"));
	return 0;
}

static int leave_dispatcher(const struct service *service, const struct seat *seat)
{
	struct link_facts facts;
	struct hook hook;

	if (look_again(service, seat->ifindex, &facts, &hook) == 0 &&
	    (hook.holder == HOOK_UNREADABLE || hook_has(&hook, seat->stub)))
		return hook_leave(&facts, seat->stub);
	hook_unpin(seat->ifindex, &seat->hook);
	return 0;
}

int xdp_detach(struct service *service, uint32_t link)
{
	const struct seat *seat = &service->xdp.seats[link];

	bpf_map_delete_elem(xdp_map(service, "devices"), &link);
	unpin(service, &service->xdp.attachments[link]);
	return seat->stub ? leave_dispatcher(service, seat) : 0;
}

/* Every change of a dispatcher's programs makes a new dispatcher. */
bool xdp_follow_hook(struct service *service, uint32_t link, const struct link_facts *facts)
{
	struct seat *seat = &service->xdp.seats[link];
	struct hook hook;

	if (facts->program == seat->hook.id && seat->hook.holder != HOOK_UNREADABLE)
		return true;
	hook_read(facts, &hook);
	if (seat->stub && hook.holder == HOOK_UNREADABLE)
		return true;
	if (!seat->stub || !hook_has(&hook, seat->stub))
		return false;
	seat->hook = hook;
	return true;
}

void xdp_describe_hook(const struct service *service, uint32_t link, json_t *report)
{
	const struct seat *seat = &service->xdp.seats[link];
	json_t *neighbours = json_object_get(report, "neighbours");

	json_object_set_new(report, "hook", json_string(seat->stub ? "shared" : "alone"));
	json_object_set_new(report, "why_alone",
			    json_any_text(seat->stub ? NULL : seat->why_alone));
	for (uint32_t i = 0; i < seat->hook.count && seat->stub; i++) {
		const struct hook_program *program = &seat->hook.programs[i];

		if (program->id != seat->stub)
			json_array_append_new(neighbours, json_pack("{so sI}", "name",
								    json_any_text(program->name),
								    "id", (json_int_t)program->id));
	}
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
	AUTO_FREE struct spin_address *own = NULL;
	const int count = own_addresses(&own);

	if (count < 0)
		return;
	for (int i = 0; i < count; i++)
		bpf_map_update_elem(map, own[i].host, &refresh, BPF_ANY);
	forget_old_addresses(map, refresh);
	publish(service->state->address_changes, service->state->address_changes + 1);
}
