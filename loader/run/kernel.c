/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A run's node in the kernel. BPF_PROG_RUN hands a frame to the real programs, and back again
 * whatever their verdict, so nothing is attached and nothing is sent.
 */
#include <bpf/bpf.h>
#include <linux/if_ether.h>
#include <sys/mman.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "function/load.h"
#include "function/node_object.h"
#include "internal/function_cleanup.h"
#include "run/node.h"

/* The kernel lets such a frame seem to come from the loopback device. */
#define LOOPBACK_IFINDEX 1

#define MOST_MAPS 64

struct run_kernel {
	struct bpf_object *object;
	struct named_map maps[MOST_MAPS];
	int bell;
	int blank;
	uint32_t blanks; /* on the wire */
};

static int map_named(const struct run_node *node, const char *name)
{
	return named_map_find(node->kernel->maps, name);
}

static int set_number(const struct run_node *node, const char *map, uint32_t key, int value)
{
	return bpf_map_update_elem(map_named(node, map), &key, &value, BPF_ANY) ?
		       spinet_fail_errno("cannot fill the map %s", map) :
		       0;
}

static void *map_memory(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

int run_kernel_load(struct run_node *node, enum run_slot slot,
		    const struct spinet_function *function)
{
	const struct function_load_options options = { .node = node->kernel->maps };
	AUTO_LOADED struct loaded_function loaded;
	const int error = function_load(function, &options, &loaded);

	node->state->slots[slot] = (struct slot){ .traits = *function_traits(function) };
	return error ? error : set_number(node, "functions", slot, loaded.program);
}

/* Of the shipped functions, this is the one that can take a message with no receive. */
static int load_consumer(struct run_node *node)
{
	AUTO(spinet_function_close) struct spinet_function *consumer = NULL;
	int error = spinet_function_open("histogram", NULL, &consumer);

	if (!error)
		error = spinet_function_set(consumer, "consume=true");
	return error ? error : run_kernel_load(node, SLOT_CONSUMER, consumer);
}

static int open_node(struct run_node *node)
{
	struct run_kernel *kernel = node->kernel = calloc(1, sizeof(*kernel));
	const struct bpf_map *map;
	size_t count = 0;

	if (!kernel)
		return spinet_fail(ENOMEM, "out of memory");

	int error = node_object_load(&kernel->object);

	if (error)
		return error;
	bpf_object__for_each_map(map, kernel->object) {
		if (count == MOST_MAPS - 1)
			return spinet_fail(E2BIG, "the runtime has over %d maps", MOST_MAPS - 1);
		snprintf(kernel->maps[count].name, sizeof(kernel->maps[count].name), "%s",
			 map_shared_name(map));
		kernel->maps[count++].fd = bpf_map__fd(map);
	}
	kernel->bell = node_object_program(kernel->object, "spinet_bell");
	kernel->blank = node_object_program(kernel->object, "spinet_blank");
	node->state = map_memory(map_named(node, ".bss"), sizeof(*node->state));
	if (!node->state)
		return spinet_fail_errno("cannot map the node's state");
	error = set_number(node, "devices", 0, LOOPBACK_IFINDEX);
	return error ? error : load_consumer(node);
}

static void close_node(struct run_node *node)
{
	if (node->kernel)
		bpf_object__close(node->kernel->object);
	free(node->kernel);
}

static void *add_heap(struct run_node *node, uint32_t heap, uint64_t size)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	AUTO_CLOSE int memory =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, "spinet_heap", sizeof(uint32_t), CHUNK_SIZE,
			       (uint32_t)(size >> CHUNK_SHIFT), &options);

	if (memory < 0 || bpf_map_update_elem(map_named(node, "heaps"), &heap, &memory, BPF_ANY))
		return NULL;
	return map_memory(memory, size);
}

static int put(struct run_node *node, enum node_map map, const void *key, const void *value)
{
#define MAP_NAME(NAME, name) #name,
	static const char *const names[] = { EACH_NODE_MAP(MAP_NAME) };

	return bpf_map_update_elem(map_named(node, names[map]), key, value, BPF_ANY);
}

/* A frame that is to be cloned has been cut to its Ethernet header, and the copies are `coming`. */
static struct outcome outcome_of(const struct run_node *node, uint32_t verdict, uint32_t length)
{
	struct run_kernel *kernel = node->kernel;
	const uint32_t coming = node->state->tickets.coming;

	if (verdict != XDP_REDIRECT)
		return (struct outcome){ .fate = FRAME_DROPPED };
	if (length > ETH_HLEN)
		return (struct outcome){ .fate = FRAME_SENT };

	const uint32_t copies = coming > kernel->blanks ? coming - kernel->blanks : 1;

	kernel->blanks += copies;
	return (struct outcome){ .fate = FRAME_CLONED, .copies = copies };
}

static int run(struct run_node *node, struct frame *frame, struct outcome *outcome)
{
	struct run_kernel *kernel = node->kernel;
	const bool is_blank = frame->ifindex == BLANK_IFINDEX;
	LIBBPF_OPTS(bpf_test_run_opts, test, .data_in = frame->bytes, .data_size_in = frame->length,
		    .data_out = frame->bytes, .data_size_out = frame->capacity);

	if (bpf_prog_test_run_opts(is_blank ? kernel->blank : kernel->bell, &test))
		return spinet_fail_errno("the kernel does not run a sample frame");
	kernel->blanks -= is_blank;
	frame->length = test.data_size_out;
	node->frame_ns = test.duration;
	*outcome = outcome_of(node, test.retval, frame->length);
	return 0;
}

const struct run_engine run_in_kernel = {
	LOOPBACK_IFINDEX, open_node, close_node, add_heap, put, run,
};
