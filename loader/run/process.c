/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A run's node in this process. */
#include <sys/mman.h>

#include <internal/cleanup.h>
#include <internal/clock.h>
#include <internal/setup.h>

#include "base/error.h"
#include "run/node.h"
#include "socket/guard.h"

static uint64_t read_clock(void *context)
{
	const struct run_node *node = context;

	return node->is_timed ? now_ns() : node->now_ns;
}

static void ignore_alarm(void *context, uint32_t heap)
{
	(void)context, (void)heap;
}

static int consume(const struct spin_context *context, const void *header)
{
	(void)context, (void)header;
	return SPIN_CONSUME;
}

static void *map_zeros(uint64_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

int run_process_load(struct run_node *node, enum run_slot slot,
		     const struct process_function *function)
{
	node->state->slots[slot] = (struct slot){ .traits = function->traits };
	if (slot == SLOT_UNPACK)
		node_list_function(node->state, "unpack", 0, slot);
	return runtime_load_function(node->runtime, slot, function, (struct inheritance){}) ?
		       spinet_fail(ENOMEM, "out of memory") :
		       0;
}

static int open_node(struct run_node *node)
{
	const struct runtime_host host = { node, read_clock, ignore_alarm, guard_call };
	const struct process_function consumer = {
		.traits = { .unit = 1, .handlers = 1U << HANDLER_HEADER },
		.handlers[HANDLER_HEADER] = consume,
	};

	node->state = map_zeros(sizeof(*node->state));
	node->runtime = node->state ? runtime_create(node->state, &host) : NULL;
	return node->runtime ? run_process_load(node, SLOT_CONSUMER, &consumer) :
			       spinet_fail(ENOMEM, "out of memory");
}

static void close_node(struct run_node *node)
{
	runtime_destroy(node->runtime);
}

static void *add_heap(struct run_node *node, uint32_t heap, uint64_t size)
{
	void *memory = map_zeros(size);

	runtime_set_heap(node->runtime, heap, memory, size);
	return memory;
}

static int put(struct run_node *node, enum node_map map, const void *key, const void *value)
{
	return table_put(runtime_map(node->runtime, map), key, value, BPF_ANY);
}

static int run(struct run_node *node, struct frame *frame, struct outcome *outcome)
{
	const uint64_t began = read_clock(node);

	*outcome = runtime_run(node->runtime, frame);
	node->frame_ns = read_clock(node) - began;
	return 0;
}

const struct run_engine run_in_process = {
	BELL_IFINDEX, open_node, close_node, add_heap, put, run,
};
