/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The node's own heaps. An idle node has none: each is made when it is first needed. */
#include "service/service.h"

void heap_files_close(struct heap_files *files)
{
	cleanup_close(&files->memory);
	cleanup_close(&files->alarm);
	cleanup_close(&files->bell);
}

bool heap_is_own(const struct service *service, uint32_t heap)
{
	for (enum own_heap kind = 0; kind < OWN_HEAPS; kind++) {
		if (service->state->own_heaps[kind] == heap)
			return true;
	}
	return false;
}

/* With `size` bytes at OWN_HEAP_ADDRESS. The caller closes the files, even after a failure. */
int own_heap_make(struct service *service, enum own_heap kind, uint64_t size,
		  struct heap_files *files)
{
	const uint32_t heap = next_unused(service->heaps, &service->last_heap);
	const uint64_t whole = (OWN_HEAP_ADDRESS + size + CHUNK_SIZE - 1) / CHUNK_SIZE * CHUNK_SIZE;

	if (!heap)
		return spinet_fail(ENOSPC, "the node has its limit of %d heaps", NODE_HEAPS - 1);
	service->heaps[heap] = (struct heap_record){ .user = geteuid(), .size = whole };
	service->state->heaps[heap] = (struct heap){ .open = true };
	publish(service->heaps[heap].tenure, IN_USE);

	const int error = service->engine->add_heap(service, heap, whole, files);

	if (error)
		application_end(service, heap);
	else
		publish(service->state->own_heaps[kind], heap);
	return error;
}

static bool provide(struct service *service, enum own_heap kind, uint64_t size)
{
	struct heap_files files = { -1, -1, -1 };

	if (!observe(service->state->wants_heaps[kind]) || service->state->own_heaps[kind] || !size)
		return true;

	const int error = own_heap_make(service, kind, size, &files);

	heap_files_close(&files);
	return !error;
}

/*
 * Without a scratchpad no vector is within it, so the messages that wait fail. Those that wait for
 * a ring ask again, as they do when all are taken.
 */
void own_heaps_provide(struct service *service)
{
	struct node_state *state = service->state;

	if (!provide(service, OWN_SCRATCHPAD, state->scratchpad_size))
		publish(state->scratchpad_size, 0);
	provide(service, OWN_RINGS, (uint64_t)NODE_RINGS * RING_SIZE);
	if (state->own_heaps[OWN_RINGS])
		publish(state->pools[POOL_RINGS].capacity, NODE_RINGS);
}
