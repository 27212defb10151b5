/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The node's programs and maps. Nothing is pinned: they live as long as the service does. */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <string.h>
#include <sys/mman.h>

#include "embed/embed.h"
#include "function/libbpf_log.h"
#include "service/service.h"

static const char *const stage_programs[PROGRAMS] = {
	[PROGRAM_ENTRY] = "spinet_entry",
	[PROGRAM_FINISH] = "spinet_finish",
	[PROGRAM_FLOW] = "spinet_flow",
	[PROGRAM_DEPART] = "spinet_depart",
};

int kernel_map(const struct service *service, const char *name)
{
	return bpf_object__find_map_fd_by_name(service->object, name);
}

int kernel_program(const struct service *service, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(service->object, name));
}

uint32_t kernel_state_id(const struct service *service)
{
	struct bpf_map_info info = { 0 };
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(kernel_map(service, ".bss"), &info, &size);
	return info.id;
}

static int load_object(struct service *service)
{
	const struct spinet_blob *blob = spinet_embedded_node();
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "spinet");
	AUTO_LIBBPF_LOG struct libbpf_log log = { 0 };

	libbpf_log_begin(&log);
	service->object = bpf_object__open_mem(blob->data, blob->size, &options);

	const int error = service->object ? bpf_object__load(service->object) : -errno;

	if (error == -EPERM)
		return spinet_fail(
			error,
			"the kernel does not let this process load BPF; it needs the machine's root, with CAP_BPF and CAP_NET_ADMIN");
	return error ? libbpf_log_fail(&log, error, "the node",
				       "the kernel refused it (it needs Linux 6.1 or newer)") :
		       0;
}

/* libbpf keeps the state's first value, which is as large as the state and all zeros. */
static void free_initial_state(const struct service *service)
{
	size_t size = 0;
	const void *zeros = bpf_map__initial_value(
		bpf_object__find_map_by_name(service->object, ".bss"), &size);

	madvise((void *)zeros, size, MADV_REMOVE);
}

static void size_pools(struct node_state *state)
{
	state->pools[POOL_SENDS].capacity = NODE_SENDS - 1;
	state->pools[POOL_MESSAGES].capacity = NODE_MESSAGES - 1;
	state->pools[POOL_RECEIVES].capacity = NODE_RECEIVES - 1;
	state->pools[POOL_BUFFERS].capacity = NODE_BUFFERS;
	state->pools[POOL_RINGS].capacity = NODE_RINGS;
}

int kernel_load(struct service *service)
{
	AUTO_CLOSE int memory = -1;
	const int error = load_object(service);

	if (error)
		return error;
	for (uint32_t i = 0; i < PROGRAMS; i++) {
		const int program = kernel_program(service, stage_programs[i]);

		if (bpf_map_update_elem(kernel_map(service, "programs"), &i, &program, BPF_ANY))
			return spinet_fail_errno("cannot join the node's programs");
	}

	struct node_state *state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED,
					kernel_map(service, ".bss"), 0);

	if (state == MAP_FAILED)
		return spinet_fail_errno("cannot map the node's state");
	free_initial_state(service);
	size_pools(state);
	state->port = htons(service->port);
	service->state = state;
	return kernel_add_heap(service, 0, NODE_HEAP_SIZE, &memory, &service->ticker.alarm);
}

struct map_entry {
	int map;
	uint32_t key;
	int value; /* negative to remove it */
	int error;
};

static void *set_entry(void *argument)
{
	struct map_entry *entry = argument;

	entry->error = entry->value < 0 ?
			       bpf_map_delete_elem(entry->map, &entry->key) :
			       bpf_map_update_elem(entry->map, &entry->key, &entry->value, BPF_ANY);
	return NULL;
}

/* A change to a map of maps waits for a grace period. Made at once, two changes share it. */
static int set_heap(const struct service *service, uint32_t heap, int memory, int alarm)
{
	struct map_entry first = { kernel_map(service, "heaps"), heap, memory, 0 };
	struct map_entry second = { kernel_map(service, "alarms"), heap, alarm, 0 };
	pthread_t helper;
	const bool helped = pthread_create(&helper, NULL, set_entry, &second) == 0;

	set_entry(&first);
	if (helped)
		pthread_join(helper, NULL);
	else
		set_entry(&second);
	return first.error ? first.error : second.error;
}

/* Sets both descriptors, even if it fails. `size` is whole chunks, with that of the queues. */
int kernel_add_heap(const struct service *service, uint32_t heap, uint64_t size, int *memory,
		    int *alarm)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);

	*memory = bpf_map_create(BPF_MAP_TYPE_ARRAY, "spinet_heap", sizeof(uint32_t), CHUNK_SIZE,
				 (uint32_t)(size >> CHUNK_SHIFT), &options);
	*alarm = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "spinet_alarm", 0, 0, (uint32_t)getpagesize(),
				NULL);

	int error = *memory < 0 ? *memory : *alarm;

	if (error >= 0) {
		error = set_heap(service, heap, *memory, *alarm);
		if (error)
			kernel_remove_heap(service, heap);
	}
	return error ? spinet_fail(error, "cannot make a heap of %llu MiB: %s",
				   (unsigned long long)(size >> 20), strerror(-error)) :
		       0;
}

void kernel_remove_heap(const struct service *service, uint32_t heap)
{
	set_heap(service, heap, -1, -1);
}

/* Returns when every program that was running has ended. */
void kernel_await_grace(const struct service *service)
{
	set_entry(
		&(struct map_entry){ kernel_map(service, "alarms"), 0, service->ticker.alarm, 0 });
}

/* A link never displaces another program, and goes with its last descriptor. Gives it, or -errno.
 */
int kernel_attach(const struct service *service, const char *program, uint32_t ifindex,
		  bool generic)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .flags = generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE);

	return bpf_link_create(kernel_program(service, program), (int)ifindex, BPF_XDP, &options);
}
