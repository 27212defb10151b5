/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The maps and the program in one NIC. */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <string.h>

#include "base/bytes.h"
#include "service/service.h"

struct nic_name {
	char text[IF_NAMESIZE];
};

static struct nic_name name_of(const struct offload_nic *nic)
{
	struct nic_name name = { "a NIC" };

	if_indextoname(nic->ifindex, name.text);
	return name;
}

/* Only a device that offloads has maps, so making one asks it whether it does. */
int offload_open_nic(struct service *service, uint32_t link, const struct link_facts *facts)
{
	const int counters =
		offload_create_map(facts->ifindex, "spinet_nic", OFFLOAD_COUNTERS_SIZE);

	if (counters == -EINVAL || counters == -EOPNOTSUPP)
		return spinet_fail(
			EOPNOTSUPP,
			"%s: this device does not run BPF, as only Netronome's do (driver nfp, with its BPF firmware); use --engine native",
			facts->name);
	if (counters < 0)
		return spinet_fail(counters, "%s: cannot make a map in the NIC: %s", facts->name,
				   strerror(-counters));
	offload_close_nic(service, link); /* a killed service's */
	service->offload.nics[link] = (struct offload_nic){ .ifindex = facts->ifindex,
							    .counters = pin(service, counters) };
	return 0;
}

void offload_close_nic(struct service *service, uint32_t link)
{
	struct offload_nic *nic = &service->offload.nics[link];

	unpin(service, &nic->link);
	unpin(service, &nic->counters);
	for (uint32_t i = 1; i < OFFLOAD_RECORDS; i++)
		unpin(service, &service->offload.functions[i].states[link]);
	publish(nic->ifindex, 0);
}

static int add_host(struct offload_hosts *own, const uint8_t *host)
{
	for (size_t i = 0; i < own->count; i++) {
		if (memcmp(own->hosts[i], host, sizeof(own->hosts[i])) == 0)
			return 0;
	}
	if (own->count == OFFLOAD_HOSTS)
		return spinet_fail(E2BIG,
				   "this host has more than the %d addresses that a NIC can know",
				   OFFLOAD_HOSTS);
	memcpy(own->hosts[own->count++], host, sizeof(own->hosts[0]));
	return 0;
}

static int read_own_hosts(struct offload_hosts *own)
{
	AUTO_FREE struct spin_address *addresses = NULL;
	const int count = own_addresses(&addresses);
	int error = count < 0 ? count : 0;

	for (int i = 0; i < count && !error; i++) {
		if (!host_is_loopback(addresses[i].host))
			error = add_host(own, addresses[i].host);
	}
	return error;
}

static void clear_program(struct offload_program *program)
{
	for (size_t i = 0; i < program->flow_count; i++)
		free(program->flows[i].code.instructions);
}

static int add_flow(struct service *service, uint32_t link, struct offloaded_function *function,
		    struct offload_program *program)
{
	int *state = &function->states[link];
	size_t size = 0;

	if (function->state_size && !*state) {
		const int map = offload_create_map(program->ifindex, "spin_attachment",
						   function->state_size);

		if (map < 0)
			return spinet_fail(map, "no map for the state: %s", strerror(-map));
		*state = pin(service, map);
	}

	void *code = bytes_of_file(function->code, &size);

	program->flows[program->flow_count++] = (struct offload_flow){
		.code = { code, size / sizeof(struct bpf_insn) },
		.from = function->has_from ? &function->from : NULL,
		.port = function->udp_port,
		.state = *state,
	};
	return code ? 0 : spinet_fail(ENOMEM, "out of memory");
}

/* A link never displaces another program, and an update of it lets no packet by. */
static int hand_over(struct service *service, struct offload_nic *nic, int program)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = XDP_FLAGS_HW_MODE);
	LIBBPF_OPTS(bpf_xdp_query_opts, query);
	const int result = nic->link ?
				   bpf_link_update(nic->link, program, NULL) :
				   bpf_link_create(program, (int)nic->ifindex, BPF_XDP, &options);

	if (result >= 0 && !nic->link)
		nic->link = pin(service, result);
	bpf_xdp_query((int)nic->ifindex, 0, &query);
	if (result >= 0) {
		nic->program_id = query.hw_prog_id;
		return 0;
	}
	if (!nic->link && query.hw_prog_id)
		return spinet_fail(EBUSY, "it runs another (id %u), which stays; detach that first",
				   query.hw_prog_id);
	return spinet_fail(result, "%s; the MTU or the program may be too large for its firmware",
			   strerror(-result));
}

static int rebuild(struct service *service, uint32_t link, uint32_t functions,
		   const struct offload_hosts *own)
{
	struct offload_nic *nic = &service->offload.nics[link];
	__attribute__((cleanup(clear_program))) struct offload_program program = {
		.own = own, .counters = nic->counters, .ifindex = nic->ifindex
	};
	int error = 0;

	for (uint32_t i = 1; i < OFFLOAD_RECORDS && !error; i++) {
		if (functions >> i & 1)
			error = add_flow(service, link, &service->offload.functions[i], &program);
	}

	AUTO_CLOSE int loaded = error ? error : offload_load(&program);

	if (loaded < 0)
		return loaded;

	const bool was_current = nic->is_current;

	publish(nic->is_current, false);
	error = hand_over(service, nic, loaded);
	if (!error) {
		nic->functions = functions;
		nic->own = *own;
	}
	publish(nic->is_current, was_current || !error);
	return error;
}

static int install(struct service *service, uint32_t link, uint32_t functions)
{
	struct offload_nic *nic = &service->offload.nics[link];
	struct offload_hosts own = { 0 };
	int error = functions ? read_own_hosts(&own) : 0;

	if (!error && !(nic->link && nic->is_current && nic->functions == functions &&
			memcmp(&nic->own, &own, sizeof(own)) == 0))
		error = rebuild(service, link, functions, &own);
	snprintf(nic->problem, sizeof(nic->problem), "%s", error ? spinet_error() : "");
	return error ? spinet_fail(error, "%s: the NIC cannot take spinet's program: %s",
				   name_of(nic).text, spinet_error()) :
		       0;
}

int offload_start_nic(struct service *service, uint32_t link)
{
	return install(service, link, offload_attached(service));
}

int offload_install(struct service *service, uint32_t functions)
{
	int failure = 0;

	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		if (!service->offload.nics[link].ifindex)
			continue;
		if (!service->interfaces[link].ifindex) {
			offload_close_nic(service, link); /* a killed service was loading it */
			continue;
		}

		const int error = install(service, link, functions);

		failure = error ? error : failure;
	}
	return failure;
}

void offload_describe(const struct service *service, uint32_t link, json_t *report)
{
	static const char *const names[SPIN_NIC_COUNTERS] = {
		[SPIN_NIC_PASSED] = "passed",	  [SPIN_NIC_ANSWERED] = "answered",
		[SPIN_NIC_CONSUMED] = "consumed", [SPIN_NIC_DROPPED] = "dropped",
		[SPIN_NIC_DAMAGED] = "damaged",	  [SPIN_NIC_NO_ROOM] = "no_room",
	};
	const struct offload_nic *nic = &service->offload.nics[link];
	uint64_t counters[SPIN_NIC_COUNTERS];

	if (!nic->ifindex)
		return;

	const bool answers = bpf_map_lookup_elem(nic->counters, &(uint32_t){ 0 }, counters) == 0;
	json_t *offload = json_pack("{sI so}", "program", (json_int_t)nic->program_id, "problem",
				    json_any_text(nic->problem[0] ? nic->problem : NULL));

	for (size_t i = 0; i < SPIN_NIC_COUNTERS; i++)
		json_object_set_new(offload, names[i],
				    answers ? json_any_u64(counters[i]) : json_null());
	json_object_set_new(report, "offload", offload);
}
