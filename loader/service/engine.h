/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What runs the runtime, as the service sees it: the kernel, or a process. An engine outlives a
 * killed service and finishes each call that reached it, so all that it keeps in the service is in
 * `struct service`, and pinned. A call that fails returns a negative errno; all but the three on
 * maps set the error's text.
 */
#ifndef SPINET_SERVICE_ENGINE_H
#define SPINET_SERVICE_ENGINE_H

#include <internal/counters.h>
#include <internal/maps.h>

#include "base/datagram.h"
#include "function/load.h"
#include "internal/runtime.h"
#include "service/link.h"

struct service;

/* What a heap's owner gets. The caller closes each that is not negative, even after a failure. */
struct heap_files {
	int memory;
	int alarm;
	int bell;
};

struct function_order {
	const struct spinet_function *function;
	int shared_object; /* a file, if the engine runs those */
	struct function_traits traits;
	struct inheritance from;
	const void *state; /* that its attachment begins with, in place of zeros; or NULL */
};

struct engine {
	/* It builds whole frames. Otherwise it needs no MAC address, and runs shared objects. */
	bool is_xdp;

	/* Gives a descriptor of a zeroed struct node_state. The control sockets are open. */
	int (*start)(struct service *service);
	/* After start, and in each service that takes over: watches the engine's descriptors. */
	int (*resume)(struct service *service);
	/* Leaves nothing behind, also after a start that failed. */
	void (*stop)(struct service *service);

	/* `name` is the engine that the user named, or NULL. Adds texts for the user to `notes`. */
	int (*attach)(struct service *service, uint32_t link, const struct link_facts *facts,
		      const char *name, json_t *notes);
	/* The node is off the interface even after a failure, which names what is left. */
	int (*detach)(struct service *service, uint32_t link);
	/* NULL if it has no hook. The first is false once another has taken the node off. */
	bool (*follow_hook)(struct service *service, uint32_t link, const struct link_facts *facts);
	void (*describe_hook)(const struct service *service, uint32_t link, json_t *report);
	/* The node's flows begin or cease to have this UDP port. Either may be said twice. */
	int (*take_port)(struct service *service, uint16_t port, bool is_taken);
	/* The host's addresses may have changed. */
	void (*follow_addresses)(struct service *service);

	/*
	 * `size` is whole chunks, of zeros. Heap 0 is the node's, and its bell asks for a tick.
	 * With XDP, adding and removing take long, and are called on threads of their own.
	 */
	int (*add_heap)(struct service *service, uint32_t heap, uint64_t size,
			struct heap_files *files);
	/* Both return when every program that was running has ended. */
	void (*remove_heap)(struct service *service, uint32_t heap);
	void (*await_grace)(struct service *service);
	/* Whether a process still holds a removed heap at the node's cost. NULL if none can. */
	bool (*heap_lingers)(struct service *service, uint32_t heap);

	/* As table.h has them. */
	int (*put)(struct service *service, enum node_map map, const void *key, const void *value,
		   uint64_t flags);
	int (*get)(struct service *service, enum node_map map, const void *key, void *value);
	int (*remove)(struct service *service, enum node_map map, const void *key);

	int (*load_function)(struct service *service, uint32_t slot,
			     const struct function_order *order);
	void (*unload_function)(struct service *service, uint32_t slot);
	/* For a declared scope: each peer's connection state, or the attachment's one value. */
	int (*visit_state)(struct service *service, uint32_t slot, enum state_scope scope,
			   table_visitor *visit, void *context);
	void (*forget_peer)(struct service *service, uint32_t slot, const struct peer_key *peer);

	int (*add_counters)(struct service *service, struct counters *total);

	/* Gives a tracer's ring, laid out as in internal/trace_ring.h. The caller closes it. */
	int (*add_ring)(struct service *service, uint32_t tracer, uint64_t size);
	/* Returns when no program can write to it. There may be none. */
	void (*remove_ring)(struct service *service, uint32_t tracer);
};

extern const struct engine xdp_engine;
extern const struct engine socket_engine;

#endif
