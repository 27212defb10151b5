/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The inside of a runtime: what process.h works on. */
#ifndef SPINET_BPF_PLATFORM_MACHINE_H
#define SPINET_BPF_PLATFORM_MACHINE_H

#include <internal/runtime.h>

struct machine_heap {
	uint8_t *memory;
	uint32_t chunks;
};

struct machine_slot {
	bool is_loaded;
	struct process_function function;
	struct table *states[STATE_SCOPES];
};

#define MACHINE_MAP(NAME, name) struct table *name;

struct runtime {
	struct node_state *state;
	struct runtime_host host;
	struct run *run;
	struct workspace *workspace;
	EACH_NODE_MAP(MACHINE_MAP)
	struct machine_heap heaps[NODE_HEAPS];
	struct machine_slot slots[NODE_SLOTS];
	struct trace_ring trace_rings[NODE_TRACERS];

	/* About the frame at hand. */
	struct outcome outcome;
	uint32_t next_program; /* an enum node_program, or PROGRAMS for `function` */
	const struct process_function *function;
	struct table *message_states;
	struct table *connection_states;
	struct table *attachment_state;
};

static inline bool machine_choose_programs(struct runtime *runtime, uint32_t program)
{
	runtime->next_program = program;
	return true;
}

static inline bool machine_choose_functions(struct runtime *runtime, uint32_t number)
{
	if (number >= NODE_SLOTS || !runtime->slots[number].is_loaded)
		return false;

	const struct machine_slot *slot = &runtime->slots[number];

	runtime->next_program = PROGRAMS;
	runtime->function = &slot->function;
	runtime->message_states = slot->states[STATE_MESSAGE];
	runtime->connection_states = slot->states[STATE_CONNECTION];
	runtime->attachment_state = slot->states[STATE_ATTACHMENT];
	return true;
}

static inline int machine_call_handler(const struct runtime *runtime, enum handler_kind kind,
				       const struct spin_context *context, const void *argument)
{
	const struct runtime_host *host = &runtime->host;
	process_handler *handler = runtime->function->handlers[kind];

	return host->guard ? host->guard(host->context, handler, context, argument) :
			     handler(context, argument);
}

#endif
