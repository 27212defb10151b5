/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <internal/runtime.h>

#include <internal/cleanup.h>

#include "function/state_shape.h"

/* A frame's headers lie wherever the ones before them end. */
#pragma clang attribute push(__attribute__((no_sanitize("alignment"))), apply_to = function)
/* NOLINTBEGIN(bugprone-suspicious-include): this is where bpf/ is compiled for the host. */
#include "../../bpf/function.bpf.c"
#include "../../bpf/node.bpf.c"
/* NOLINTEND(bugprone-suspicious-include) */
#pragma clang attribute pop

/* The kernel's limit: a frame that needs more must fail here too. */
#define MOST_TAIL_CALLS 33

typedef int program(struct xdp_md *frame);

DEFINE_CLEANUP(struct runtime *, runtime_destroy)

struct runtime *runtime_create(struct node_state *state, const struct runtime_host *host)
{
	AUTO(runtime_destroy) struct runtime *runtime = calloc(1, sizeof(*runtime));

	if (!runtime)
		return NULL;
	runtime->state = state;
	runtime->host = *host;
	runtime->run = calloc(1, sizeof(struct run));
	runtime->workspace = calloc(1, sizeof(struct workspace));
#define CREATE_MAP(NAME, name) runtime->name = table_create(&name##_shape);
	EACH_NODE_MAP(CREATE_MAP)
	for (enum node_map map = 0; map < NODE_MAPS; map++) {
		if (!runtime_map(runtime, map))
			return NULL;
	}
	return runtime->run && runtime->workspace ? take_pointer(&runtime) : NULL;
}

void runtime_destroy(struct runtime *runtime)
{
	if (!runtime)
		return;
	for (uint32_t slot = 0; slot < NODE_SLOTS; slot++)
		runtime_unload_function(runtime, slot);
	for (enum node_map map = 0; map < NODE_MAPS; map++)
		table_release(runtime_map(runtime, map));
	free(runtime->run);
	free(runtime->workspace);
	free(runtime);
}

static int run_function(struct xdp_md *frame)
{
	spinet_traits = machine->function->traits;
	return spinet_function(frame);
}

static program *program_of_device(uint32_t ifindex)
{
	if (ifindex == BELL_IFINDEX)
		return spinet_bell;
	return ifindex == BLANK_IFINDEX ? spinet_blank : spinet_entry;
}

struct outcome runtime_run(struct runtime *runtime, struct frame *frame)
{
	static program *const programs[PROGRAMS + 1] = {
		[PROGRAM_ENTRY] = spinet_entry, [PROGRAM_FINISH] = spinet_finish,
		[PROGRAM_FLOW] = spinet_flow,	[PROGRAM_DEPART] = spinet_depart,
		[PROGRAM_BELL] = spinet_bell,	[PROGRAMS] = run_function,
	};

	machine = runtime;

	int verdict = program_of_device(frame->ifindex)((struct xdp_md *)frame);

	for (uint32_t calls = 0; verdict == VERDICT_TAIL_CALL && calls < MOST_TAIL_CALLS; calls++)
		verdict = programs[runtime->next_program]((struct xdp_md *)frame);
	if (verdict == XDP_REDIRECT)
		return runtime->outcome;
	if (verdict == XDP_TX)
		return (struct outcome){ .fate = FRAME_SENT, .link = runtime->run->visit.link };
	return (struct outcome){ .fate = verdict == XDP_PASS ? FRAME_PASSED : FRAME_DROPPED };
}

bool runtime_run_detour(struct runtime *runtime, uint32_t number)
{
	uint32_t *state = &runtime->state->detours.states[number % NODE_DETOURS];
	struct workspace *workspace = runtime->workspace;
	uint8_t *data = (uint8_t *)workspace + offsetof(struct workspace, header_data);
	struct run *own = runtime->run;

	machine = runtime;

	struct detour *detour = detour_at(number);

	if (!detour || atomic_load(*state) != DETOUR_WAITING)
		return false;

	struct frame frame = { .bytes = detour->frame,
			       .length = (uint32_t)detour->length,
			       .capacity = sizeof(detour->frame) };

	runtime->run = &detour->run;
	detour->run.counters.violations = 0;
	memcpy(data, detour->data, DATA_KEPT);
	if (machine_choose_functions(runtime, detour->run.visit.slot))
		run_function((struct xdp_md *)&frame);
	else
		detour->run.visit.failure = SPINET_NO_FUNCTION;
	memcpy(detour->data, data, DATA_KEPT);
	if (detour->run.visit.intent_count)
		memcpy(detour->work, workspace->work, sizeof(detour->work));
	runtime->run = own;
	atomic_swap(*state, DETOUR_DONE);
	return true;
}

const struct path *runtime_path(const struct runtime *runtime)
{
	return &runtime->run->path;
}

uint32_t runtime_slot(const struct runtime *runtime)
{
	return runtime->run->visit.slot % NODE_SLOTS;
}

void runtime_trace(struct runtime *runtime, const char *text)
{
	struct spin_trace_line *line = &runtime->workspace->arguments.trace;

	*line = (struct spin_trace_line){ 0 };
	memcpy(line->format, text, strnlen(text, sizeof(line->format) - 1));
	trace_keep(VIOLATION_NONE, 0);
}

void runtime_set_heap(struct runtime *runtime, uint32_t heap, void *memory, uint64_t size)
{
	runtime->heaps[heap] =
		(struct machine_heap){ memory, memory ? (uint32_t)(size >> CHUNK_SHIFT) : 0 };
}

struct trace_ring *runtime_trace_ring(struct runtime *runtime, uint32_t tracer)
{
	return &runtime->trace_rings[tracer];
}

struct table *runtime_map(const struct runtime *runtime, enum node_map map)
{
#define MAP_MEMBER(NAME, name) runtime->name,
	struct table *const maps[] = { EACH_NODE_MAP(MAP_MEMBER) };

	return maps[map];
}

const struct table_shape *runtime_map_shape(enum node_map map)
{
#define MAP_SHAPE(NAME, name) &name##_shape,
	static const struct table_shape *const shapes[] = { EACH_NODE_MAP(MAP_SHAPE) };

	return shapes[map];
}

const struct counters *runtime_counters(const struct runtime *runtime)
{
	return &runtime->run->counters;
}

static struct table *create_state(const struct function_traits *traits, enum state_scope scope)
{
	struct table_shape shape = state_shape(traits, scope);

	if (shape.type == BPF_MAP_TYPE_PERCPU_ARRAY)
		shape.type = BPF_MAP_TYPE_ARRAY;
	return table_create(&shape);
}

int runtime_load_function(struct runtime *runtime, uint32_t slot,
			  const struct process_function *function, struct inheritance from)
{
	struct machine_slot *own = &runtime->slots[slot];

	runtime_unload_function(runtime, slot);
	for (enum state_scope scope = 0; scope < STATE_SCOPES; scope++) {
		struct table *inherited = (from.scopes >> scope) & 1 ?
						  runtime_state(runtime, from.slot, scope) :
						  NULL;

		if (!function->traits.state_size[scope])
			continue;
		own->states[scope] =
			inherited ? table_share(inherited) : create_state(&function->traits, scope);
		if (!own->states[scope]) {
			runtime_unload_function(runtime, slot);
			return -ENOMEM;
		}
	}
	own->function = *function;
	own->is_loaded = true;
	return 0;
}

void runtime_unload_function(struct runtime *runtime, uint32_t slot)
{
	for (enum state_scope scope = 0; scope < STATE_SCOPES; scope++)
		table_release(runtime->slots[slot].states[scope]);
	runtime->slots[slot] = (struct machine_slot){ 0 };
}

struct table *runtime_state(const struct runtime *runtime, uint32_t slot, enum state_scope scope)
{
	return runtime->slots[slot].states[scope];
}
