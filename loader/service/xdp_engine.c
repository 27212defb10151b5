/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The node's programs and maps in the kernel. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "function/node_object.h"
#include "function/state.h"
#include "service/service.h"

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

int xdp_map(const struct service *service, const char *name)
{
	return named_map_find(service->xdp.maps, name);
}

/* 0 for what is no map. */
uint32_t xdp_map_id(int map)
{
	struct bpf_map_info info = { 0 };

	bpf_obj_get_info_by_fd(map, &info, &(uint32_t){ sizeof(info) });
	return info.id;
}

bool xdp_map_exists(uint32_t id)
{
	uint32_t next = 0;

	return id && bpf_map_get_next_id(id - 1, &next) == 0 && next == id;
}

static int pin_copy(struct service *service, int fd)
{
	return pin(service, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static int pin_object(struct service *service, const struct bpf_object *object)
{
	static const char *const entrances[ENTRANCES] = { "spinet_entry", "spinet_bell",
							  "spinet_blank" };
	struct xdp_engine *xdp = &service->xdp;
	struct named_map *kept = xdp->maps;
	const struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		if (kept == &xdp->maps[XDP_MAPS - 1])
			return spinet_fail(E2BIG, "the runtime has over %d maps", XDP_MAPS - 1);
		snprintf(kept->name, sizeof(kept->name), "%s", map_shared_name(map));
		kept->fd = pin_copy(service, bpf_map__fd(map));
		if (kept++->fd < 0)
			return spinet_fail_errno("cannot keep the node's maps");
	}
	for (size_t i = 0; i < ENTRANCES; i++) {
		xdp->entrances[i] = pin_copy(service, node_object_program(object, entrances[i]));
		if (xdp->entrances[i] < 0)
			return spinet_fail_errno("cannot keep the node's programs");
	}
	return 0;
}

static int start(struct service *service)
{
	AUTO(bpf_object__close) struct bpf_object *object = NULL;
	int error = node_object_load(&object);

	if (!error)
		error = pin_object(service, object);
	if (error)
		return error;

	const int state = fcntl(xdp_map(service, ".bss"), F_DUPFD_CLOEXEC, 0);

	return state < 0 ? spinet_fail_errno("cannot keep the node's state") : state;
}

static int resume(struct service *service)
{
	int error = has_companion(service) ? socket_engine.resume(service) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(service->control) && !error; i++) {
		if (service->control[i] >= 0)
			error = service_watch(service, service->control[i], control_receive);
	}
	return error;
}

static void stop(struct service *service)
{
	struct xdp_engine *xdp = &service->xdp;

	socket_engine.stop(service);
	doorbell_destroy(service);
	for (size_t i = 0; i < ENTRANCES; i++)
		unpin(service, &xdp->entrances[i]);
	for (size_t i = 0; i < XDP_MAPS; i++) {
		unpin(service, &xdp->maps[i].fd);
		xdp->maps[i].name[0] = '\0';
	}
}

/* The runtime takes a flow's datagrams before any socket does. */
static int take_port(struct service *service, uint16_t port, bool is_taken)
{
	(void)service, (void)port, (void)is_taken;
	return 0;
}

static int node_map(const struct service *service, enum node_map map)
{
#define MAP_NAME(NAME, name) #name,
	static const char *const names[] = { EACH_NODE_MAP(MAP_NAME) };

	return xdp_map(service, names[map]);
}

static int put(struct service *service, enum node_map map, const void *key, const void *value,
	       uint64_t flags)
{
	return bpf_map_update_elem(node_map(service, map), key, value, flags);
}

static int get(struct service *service, enum node_map map, const void *key, void *value)
{
	return bpf_map_lookup_elem(node_map(service, map), key, value);
}

static int remove_key(struct service *service, enum node_map map, const void *key)
{
	return bpf_map_delete_elem(node_map(service, map), key);
}

static int load_function(struct service *service, uint32_t slot, const struct function_order *order)
{
	struct xdp_engine *xdp = &service->xdp;
	struct function_load_options options = { .node = xdp->maps,
						 .on_flow = order->traits.on_flow,
						 .budget_ns = order->traits.budget_ns };

	for (uint32_t scope = 0; scope < STATE_SCOPES; scope++) {
		if ((order->from.scopes >> scope) & 1)
			options.inherited[scope] = xdp->states[order->from.slot][scope];
	}

	AUTO_LOADED struct loaded_function loaded;
	const int error = function_load(order->function, &options, &loaded);

	if (error)
		return error;
	if (order->state && bpf_map_update_elem(loaded.states[STATE_ATTACHMENT], &(uint32_t){ 0 },
						order->state, BPF_ANY))
		return spinet_fail_errno("cannot restore the function's state");
	if (bpf_map_update_elem(xdp_map(service, "functions"), &slot, &loaded.program, BPF_ANY))
		return spinet_fail_errno("cannot put the function in a slot");
	for (uint32_t scope = 0; scope < STATE_SCOPES; scope++)
		xdp->states[slot][scope] = pin(service, take_fd(&loaded.states[scope]));
	return 0;
}

static void unload_function(struct service *service, uint32_t slot)
{
	if (service->slots[slot].is_away)
		socket_engine.unload_function(service, slot);
	bpf_map_delete_elem(xdp_map(service, "functions"), &slot);
	for (uint32_t scope = 0; scope < STATE_SCOPES; scope++)
		unpin(service, &service->xdp.states[slot][scope]);
}

static int visit_state(struct service *service, uint32_t slot, enum state_scope scope,
		       table_visitor *visit, void *context)
{
	if (service->slots[slot].is_away)
		return socket_engine.visit_state(service, slot, scope, visit, context);

	const int error = state_visit_map(service->xdp.states[slot][scope], visit, context);

	return error ? spinet_fail(error, "cannot read the state: %s", strerror(-error)) : 0;
}

static void forget_peer(struct service *service, uint32_t slot, const struct peer_key *peer)
{
	if (service->slots[slot].is_away)
		socket_engine.forget_peer(service, slot, peer);
	else
		bpf_map_delete_elem(service->xdp.states[slot][STATE_CONNECTION], peer);
}

/* Each CPU's counters are the beginning of its run. */
static int add_counters(struct service *service, struct counters *total)
{
	const int runs = xdp_map(service, "runs");
	const int cpus = libbpf_num_possible_cpus();
	struct bpf_map_info info = { 0 };
	const int error = bpf_obj_get_info_by_fd(runs, &info, &(uint32_t){ sizeof(info) });
	const size_t size = ((size_t)info.value_size + 7) / 8 * 8;
	AUTO_FREE uint8_t *values = cpus > 0 && !error ? calloc((size_t)cpus, size) : NULL;

	if (!values || bpf_map_lookup_elem(runs, &(uint32_t){ 0 }, values))
		return spinet_fail_errno("cannot read the node's counters");
	for (size_t cpu = 0; cpu < (size_t)cpus; cpu++)
		counters_add(total, (const void *)(values + cpu * size));
	return 0;
}

static int add_ring(struct service *service, uint32_t tracer, uint64_t size)
{
	AUTO_CLOSE int ring =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "spinet_trace", 0, 0, (uint32_t)size, NULL);

	if (ring < 0 ||
	    bpf_map_update_elem(xdp_map(service, "trace_rings"), &tracer, &ring, BPF_ANY))
		return spinet_fail_errno("cannot make a trace buffer");
	return take_fd(&ring);
}

static void remove_ring(struct service *service, uint32_t tracer)
{
	bpf_map_delete_elem(xdp_map(service, "trace_rings"), &tracer);
}

const struct engine xdp_engine = {
	.is_xdp = true,
	.start = start,
	.resume = resume,
	.stop = stop,
	.attach = xdp_attach,
	.detach = xdp_detach,
	.follow_hook = xdp_follow_hook,
	.describe_hook = xdp_describe_hook,
	.take_port = take_port,
	.follow_addresses = xdp_follow_addresses,
	.add_heap = xdp_add_heap,
	.remove_heap = xdp_remove_heap,
	.await_grace = xdp_await_grace,
	.heap_lingers = xdp_heap_lingers,
	.put = put,
	.get = get,
	.remove = remove_key,
	.load_function = load_function,
	.unload_function = unload_function,
	.visit_state = visit_state,
	.forget_peer = forget_peer,
	.add_counters = add_counters,
	.add_ring = add_ring,
	.remove_ring = remove_ring,
};
