/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Heaps in the kernel: arrays of chunks, each with a ring buffer for its alarm. */
#include <bpf/bpf.h>
#include <string.h>

#include "service/service.h"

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
	struct map_entry first = { xdp_map(service, "heaps"), heap, memory, 0 };
	struct map_entry second = { xdp_map(service, "alarms"), heap, alarm, 0 };
	pthread_t helper;
	const bool helped = pthread_create(&helper, NULL, set_entry, &second) == 0;

	set_entry(&first);
	if (helped)
		pthread_join(helper, NULL);
	else
		set_entry(&second);
	return first.error ? first.error : second.error;
}

int xdp_add_heap(struct service *service, uint32_t heap, uint64_t size, struct heap_files *files)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);

	files->bell = doorbell_socket(service);
	if (files->bell < 0)
		return files->bell;
	files->memory = bpf_map_create(BPF_MAP_TYPE_ARRAY, "spinet_heap", sizeof(uint32_t),
				       CHUNK_SIZE, (uint32_t)(size >> CHUNK_SHIFT), &options);
	files->alarm = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "spinet_alarm", 0, 0,
				      (uint32_t)getpagesize(), NULL);
	service->xdp.heap_ids[heap] = xdp_map_id(files->memory);

	int error = files->memory < 0 ? files->memory : files->alarm;

	if (error >= 0)
		error = set_heap(service, heap, files->memory, files->alarm);
	if (!error && has_companion(service))
		error = socket_share_heap(service, heap, size, files->memory);
	return error ? spinet_fail(error, "cannot make a heap of %llu MiB: %s",
				   (unsigned long long)(size >> 20), strerror(-error)) :
		       0;
}

void xdp_remove_heap(struct service *service, uint32_t heap)
{
	if (has_companion(service))
		socket_engine.remove_heap(service, heap);
	set_heap(service, heap, -1, -1);
}

void xdp_await_grace(struct service *service)
{
	set_entry(&(struct map_entry){ xdp_map(service, "alarms"), 0, service->ticker.alarm, 0 });
}

bool xdp_heap_lingers(struct service *service, uint32_t heap)
{
	return xdp_map_exists(service->xdp.heap_ids[heap]);
}
