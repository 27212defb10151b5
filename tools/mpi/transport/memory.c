/* The heap, and the rings that are set aside in it. */
#include "mpi/transport/state.h"

#include <inttypes.h>

/* For the operations of a full heap. */
static uint8_t *rings[RING_USES][RINGS_FOR_EACH_USE];
static uint32_t free_rings[RING_USES];

/* These do not change once the job runs. */
static uintptr_t heap_start;
static uint64_t heap_length;

uint64_t memory_reserve(void)
{
	return RING_SIZE * RING_USES * RINGS_FOR_EACH_USE;
}

bool memory_open(uint64_t heap_size)
{
	struct spinet_endpoint *endpoint = transport.endpoint;
	uint8_t *reserve = spinet_alloc(endpoint, memory_reserve());
	void *whole = heap_size ? spinet_alloc(endpoint, heap_size) : NULL;

	if (!reserve || (heap_size && !whole))
		return false;
	/* The node rounds a heap up. With that part taken, every later block is within `whole`. */
	for (uint64_t size = memory_reserve(); size;)
		if (!spinet_alloc(endpoint, size))
			size /= 2;
	if (whole)
		spinet_free(endpoint, whole);
	heap_start = (uintptr_t)whole;
	heap_length = heap_size;
	for (enum ring_use use = 0; use < RING_USES; use++)
		for (uint32_t i = 0; i < RINGS_FOR_EACH_USE; i++, reserve += RING_SIZE)
			ring_give(use, reserve);
	return true;
}

uint8_t *ring_take(enum ring_use use)
{
	return free_rings[use] ? rings[use][--free_rings[use]] : NULL;
}

void ring_give(enum ring_use use, uint8_t *ring)
{
	rings[use][free_rings[use]++] = ring;
}

bool heap_has(const void *start, uint64_t size)
{
	const uint64_t offset = (uintptr_t)start - heap_start;

	return offset < heap_length && size <= heap_length - offset;
}

void *heap_take_locked(uint64_t size)
{
	return size <= heap_length ? spinet_alloc(transport.endpoint, size) : NULL;
}

/* The copies of sends that have been delivered are only taken back with their events. */
void *heap_take(uint64_t size)
{
	void *memory;

	do {
		transport_lock();
		memory = heap_take_locked(size);
		transport_unlock();
	} while (!memory && size <= heap_length && transport_progress());
	return memory;
}

void *host_take(uint64_t size)
{
	void *memory = malloc(size ? size : 1);

	if (!memory)
		transport_die("out of memory for %" PRIu64 " bytes", size);
	return memory;
}

void memory_give_locked(void *memory)
{
	if (heap_has(memory, 0))
		spinet_free(transport.endpoint, memory);
	else
		free(memory);
}

void memory_give(void *memory)
{
	transport_lock();
	memory_give_locked(memory);
	transport_unlock();
}

struct spinet_committed_type *layout_commit(const struct spinet_datatype *type, int64_t origin)
{
	struct spinet_committed_type *layout = NULL;

	spinet_datatype_commit(transport_lock(), type, origin, &layout);
	transport_unlock();
	return layout;
}

void layout_release(struct spinet_committed_type *layout)
{
	transport_lock();
	spinet_datatype_release(layout);
	transport_unlock();
}
