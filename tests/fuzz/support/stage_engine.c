/* Both engines, as the maps of a runtime in the process, with no frames to run on. */
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "fuzz/support/fuzz.h"
#include "fuzz/support/stage.h"

static struct runtime *runtime;
static bool has_heap[NODE_HEAPS];
static bool has_function[NODE_SLOTS];

static int zeros(uint64_t size)
{
	const int file = memfd_create("stage", MFD_CLOEXEC);

	require(file >= 0 && ftruncate(file, (off_t)size) == 0);
	return file;
}

static int start(struct service *service)
{
	(void)service;
	require(!runtime);
	runtime = runtime_create(NULL, &(struct runtime_host){});
	memset(has_heap, 0, sizeof(has_heap));
	memset(has_function, 0, sizeof(has_function));
	return zeros(sizeof(struct node_state));
}

static void stop(struct service *service)
{
	(void)service;
	runtime_destroy(take_pointer(&runtime));
}

static int resume(struct service *service)
{
	(void)service;
	return 0;
}

static void do_nothing(struct service *service)
{
	(void)service;
}

static int attach(struct service *service, uint32_t link, const struct link_facts *facts,
		  const char *name, json_t *notes)
{
	(void)service, (void)facts, (void)name, (void)notes;
	require(link > 0 && link < NODE_LINKS);
	return 0;
}

static int detach(struct service *service, uint32_t link)
{
	require(service->interfaces[link].ifindex);
	return 0;
}

/* The first ports stand for those that another program has. */
static int take_port(struct service *service, uint16_t port, bool is_taken)
{
	(void)service;
	return is_taken && port < 10 ? spinet_fail(EADDRINUSE, "port %u is in use", port) : 0;
}

static int add_heap(struct service *service, uint32_t heap, uint64_t size, struct heap_files *files)
{
	(void)service;
	require(!has_heap[heap] && size > 0 && size % CHUNK_SIZE == 0);
	has_heap[heap] = true;
	*files = (struct heap_files){ zeros(size), eventfd(0, 0), eventfd(0, 0) };
	return 0;
}

static void remove_heap(struct service *service, uint32_t heap)
{
	(void)service;
	require(has_heap[heap]);
	has_heap[heap] = false;
}

static int put(struct service *service, enum node_map map, const void *key, const void *value,
	       uint64_t flags)
{
	(void)service;
	return table_put(runtime_map(runtime, map), key, value, flags);
}

static int get(struct service *service, enum node_map map, const void *key, void *value)
{
	struct table *table = runtime_map(runtime, map);
	const void *found = table_find(table, key);

	(void)service;
	if (found)
		memcpy(value, found, table_shape(table)->value_size);
	return found ? 0 : -ENOENT;
}

static int remove_key(struct service *service, enum node_map map, const void *key)
{
	(void)service;
	return table_delete(runtime_map(runtime, map), key);
}

static int load_function(struct service *service, uint32_t slot, const struct function_order *order)
{
	const struct process_function function = { .traits = order->traits };

	(void)service;
	require(!has_function[slot] && (!order->from.scopes || has_function[order->from.slot]));
	has_function[slot] = true;
	return runtime_load_function(runtime, slot, &function, order->from);
}

static void unload_function(struct service *service, uint32_t slot)
{
	(void)service;
	require(has_function[slot]);
	has_function[slot] = false;
	runtime_unload_function(runtime, slot);
}

static int visit_state(struct service *service, uint32_t slot, enum state_scope scope,
		       table_visitor *visit, void *context)
{
	struct table *table = runtime_state(runtime, slot, scope);
	const uint32_t first = 0;

	(void)service;
	require(table);
	if (scope == STATE_ATTACHMENT)
		visit(&first, table_find(table, &first), context);
	else
		table_visit(table, visit, context);
	return 0;
}

static void forget_peer(struct service *service, uint32_t slot, const struct peer_key *peer)
{
	(void)service;
	table_delete(runtime_state(runtime, slot, STATE_CONNECTION), peer);
}

static int add_counters(struct service *service, struct counters *total)
{
	(void)service, (void)total;
	return 0;
}

static int add_ring(struct service *service, uint32_t tracer, uint64_t size)
{
	(void)service;
	require(tracer < NODE_TRACERS && size > 0 && !(size & (size - 1)));
	return zeros(trace_ring_file_size(size));
}

static void remove_ring(struct service *service, uint32_t tracer)
{
	require(!service->state->tracers[tracer]);
}

#define OPERATIONS                                                                                \
	.start = start, .resume = resume, .stop = stop, .attach = attach, .detach = detach,       \
	.take_port = take_port, .follow_addresses = do_nothing, .add_heap = add_heap,             \
	.remove_heap = remove_heap, .await_grace = do_nothing, .put = put, .get = get,            \
	.remove = remove_key, .load_function = load_function, .unload_function = unload_function, \
	.visit_state = visit_state, .forget_peer = forget_peer, .add_counters = add_counters,     \
	.add_ring = add_ring, .remove_ring = remove_ring

const struct engine __wrap_xdp_engine = { .is_xdp = true, OPERATIONS };
const struct engine __wrap_socket_engine = { OPERATIONS };

int __wrap_function_build_shared_object(const struct spinet_function *function)
{
	(void)function;
	return zeros(0);
}
