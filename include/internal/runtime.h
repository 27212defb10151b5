/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * bpf/, compiled for a process: one node's programs and maps. Its host, which is the socket engine,
 * `spinet run` or the simulator, plays the kernel: it brings frames and carries them away. A
 * runtime belongs to one thread.
 */
#ifndef SPINET_INTERNAL_RUNTIME_H
#define SPINET_INTERNAL_RUNTIME_H

#include <internal/counters.h>
#include <internal/maps.h>
#include <internal/state.h>

#include <internal/table.h>
#include <internal/trace_ring.h>

/* A whole Ethernet frame. It can grow to `capacity`; the new bytes are what the buffer held. */
struct frame {
	uint8_t *bytes;
	uint32_t length;
	uint32_t capacity;
	uint32_t ifindex; /* that it arrives on: a link's, BELL_IFINDEX or BLANK_IFINDEX */
	bool is_vouched;  /* the host checks and makes UDP checksums, so the runtime does neither */
};

enum frame_fate {
	FRAME_DROPPED,
	FRAME_PASSED, /* it is for the node service, or not the node's at all */
	FRAME_SENT,   /* out of `link`; link 0 brings it back on BELL_IFINDEX */
	FRAME_CLONED, /* `copies` of it are to arrive on BLANK_IFINDEX */
};

struct outcome {
	enum frame_fate fate;
	uint32_t link;
	uint32_t copies;
};

/* The second argument is the struct spin_header, spin_payload or spin_completion. */
typedef int process_handler(const struct spin_context *context, const void *argument);

struct runtime_host {
	void *context;
	uint64_t (*clock_ns)(void *context);
	void (*sound_alarm)(void *context, uint32_t heap);
	/* If it is set, it makes every call of a handler, and may give SPIN_FAIL in its place. */
	int (*guard)(void *context, process_handler *handler, const struct spin_context *spin,
		     const void *argument);
};

struct runtime;

/* `state` is the host's, and has been through node_state_init(). NULL if memory is short. */
struct runtime *runtime_create(struct node_state *state, const struct runtime_host *host);
void runtime_destroy(struct runtime *runtime);

/* Runs the program of the frame's device, and all that it tail-calls. */
struct outcome runtime_run(struct runtime *runtime, struct frame *frame);

/* For a node in XDP: runs that detour's function, if it is waiting, and says whether. */
bool runtime_run_detour(struct runtime *runtime, uint32_t number);

/* That of the frame which has just been sent. */
const struct path *runtime_path(const struct runtime *runtime);

/* For a host's guard: the slot whose handler it calls, and a line of that one's in the trace. */
uint32_t runtime_slot(const struct runtime *runtime);
void runtime_trace(struct runtime *runtime, const char *text);

/* `size` is whole chunks; NULL removes the heap. The memory stays the host's. */
void runtime_set_heap(struct runtime *runtime, uint32_t heap, void *memory, uint64_t size);

/* The host sets and clears it, and its memory stays the host's. */
struct trace_ring *runtime_trace_ring(struct runtime *runtime, uint32_t tracer);

struct table *runtime_map(const struct runtime *runtime, enum node_map map);
const struct table_shape *runtime_map_shape(enum node_map map);
const struct counters *runtime_counters(const struct runtime *runtime);

struct process_function {
	struct function_traits traits;
	process_handler *handlers[HANDLER_KINDS]; /* those that the traits name */
};

/* For a swap: the slot whose state the new function takes over, and a bit for each such scope. */
struct inheritance {
	uint32_t slot;
	uint32_t scopes;
};

/* Neither touches the node's `slots`, which are the service's. Returns 0 or -ENOMEM. */
int runtime_load_function(struct runtime *runtime, uint32_t slot,
			  const struct process_function *function, struct inheritance from);
void runtime_unload_function(struct runtime *runtime, uint32_t slot);

/* A loaded function's state, or NULL if it declares none of that scope. */
struct table *runtime_state(const struct runtime *runtime, uint32_t slot, enum state_scope scope);

#endif
