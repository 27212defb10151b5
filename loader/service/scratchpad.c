/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scratchpad is a heap with no application. A node has none until a message needs it. */
#include "service/service.h"

/* Without it, no vector is within the scratchpad, so the messages that wait fail. */
static void give_up(struct service *service)
{
	publish(service->state->scratchpad_size, 0);
}

void scratchpad_provide(struct service *service)
{
	struct node_state *state = service->state;

	if (!observe(state->wants_scratchpad) || state->scratchpad || !state->scratchpad_size)
		return;

	const uint32_t heap = next_unused(service->heaps, &service->last_heap);
	const uint64_t chunks = (SCRATCHPAD_ADDRESS + state->scratchpad_size - 1) / CHUNK_SIZE + 1;
	struct heap_files files = { -1, -1, -1 };

	if (!heap)
		return give_up(service);
	service->heaps[heap] =
		(struct heap_record){ .user = geteuid(), .size = chunks * CHUNK_SIZE };
	state->heaps[heap] = (struct heap){ .open = true };
	publish(service->heaps[heap].tenure, IN_USE);

	const int error = service->engine->add_heap(service, heap, chunks * CHUNK_SIZE, &files);

	cleanup_close(&files.memory);
	cleanup_close(&files.alarm);
	cleanup_close(&files.bell);
	if (error) {
		application_end(service, heap);
		return give_up(service);
	}
	publish(state->scratchpad, heap);
}
