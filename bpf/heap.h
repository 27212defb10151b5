/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies between the frame and a heap, and the regions that an application opens there. */
#ifndef SPINET_BPF_HEAP_H
#define SPINET_BPF_HEAP_H

#include "library.h"

enum direction {
	INTO_HEAP,
	OUT_OF_HEAP,
};

INLINE struct queues *queues_of(uint32_t heap)
{
	return (struct queues *)heap_chunk(heap, 0);
}

/*
 * `length`, for 1 to SPIN_MAX_SEGMENT. Older verifiers learn nothing from `length != 0`, but they
 * do from a mask and an increment.
 */
INLINE uint32_t proven_length(uint32_t length)
{
	return (uint32_t)wrap(length - 1, SPIN_MAX_SEGMENT) + 1;
}

INLINE bool frame_copy(struct xdp_md *frame, enum direction direction, uint32_t at, uint8_t *memory,
		       uint32_t length)
{
	return direction == INTO_HEAP ? frame_load(frame, at, memory, length) :
					frame_store(frame, at, memory, length);
}

/*
 * The verifier cannot relate an offset to a length. So near a chunk's end, where the longest copy
 * would not fit, there is one copy of constant size for each bit of the length.
 */
INLINE bool copy_at_edge(struct xdp_md *frame, enum direction direction, uint8_t *chunk,
			 uint64_t offset, uint32_t at, uint32_t length)
{
#pragma unroll
	for (uint32_t size = SPIN_MAX_SEGMENT; size; size /= 2) {
		const uint32_t before = length & ~(2 * size - 1);
		uint64_t place = offset + before;

		if (!(length & size))
			continue;
		OPAQUE(place);
		if (place > CHUNK_SIZE - size ||
		    !frame_copy(frame, direction, at + before, chunk + place, size))
			return false;
	}
	return true;
}

/* Copies as much of `length` as lies in the chunk of `address`. Returns how much, 0 on failure. */
INLINE uint32_t copy_in_chunk(struct xdp_md *frame, enum direction direction, uint32_t heap,
			      uint64_t address, uint32_t at, uint32_t length)
{
	uint8_t *chunk = heap_chunk(heap, (uint32_t)(address >> CHUNK_SHIFT));
	const uint64_t offset = wrap(address, CHUNK_SIZE);

	if (!chunk)
		return 0;
	if (offset <= CHUNK_SIZE - SPIN_MAX_SEGMENT)
		return frame_copy(frame, direction, at, chunk + offset, proven_length(length)) ?
			       length :
			       0;
	length = (uint32_t)MIN(length, CHUNK_SIZE - offset);
	OPAQUE(length);
	return copy_at_edge(frame, direction, chunk, offset, at, length) ? length : 0;
}

GLOBAL uint32_t chunk_write(struct xdp_md *frame, uint32_t heap, uint64_t address, uint32_t at,
			    uint32_t length)
{
	return copy_in_chunk(frame, INTO_HEAP, heap, address, at, length);
}

GLOBAL uint32_t chunk_read(struct xdp_md *frame, uint32_t heap, uint64_t address, uint32_t at,
			   uint32_t length)
{
	return copy_in_chunk(frame, OUT_OF_HEAP, heap, address, at, length);
}

/* Copies up to SPIN_MAX_SEGMENT bytes between the frame, from `at`, and a span, from `offset`. */
INLINE bool span_copy(struct xdp_md *frame, enum direction direction, uint32_t heap,
		      const struct span *span, uint64_t offset, uint32_t at, uint32_t length)
{
	/* A ring's end, and a chunk's on either side of it, can each cut the copy. */
#pragma nounroll
	for (uint32_t piece = 0; piece < 4 && length; piece++) {
		const uint64_t within = offset & span->mask;
		const uint32_t size = (uint32_t)MIN(length - 1, span->mask - within) + 1;
		const uint32_t done =
			direction == INTO_HEAP ?
				chunk_write(frame, heap, span->address + within, at, size) :
				chunk_read(frame, heap, span->address + within, at, size);

		offset += done;
		at += done;
		length -= done;
	}
	return length == 0;
}

/* `size` bytes at an address, which must not cross a chunk's end; or NULL. */
INLINE uint8_t *heap_bytes(uint32_t heap, uint64_t address, const uint32_t size)
{
	uint8_t *chunk = heap_chunk(heap, (uint32_t)(address >> CHUNK_SHIFT));
	const uint64_t offset = wrap(address, CHUNK_SIZE);

	return chunk && offset <= CHUNK_SIZE - size ? chunk + offset : NULL;
}

INLINE bool range_fits(uint64_t offset, uint64_t length, uint64_t size)
{
	return length <= size && offset <= size - length;
}

/* Sets run->reach to a region of the visit's endpoint. Says why its connection lacks `rights`. */
GLOBAL int region_status(uint32_t number, uint32_t rights)
{
	struct run *run = this_run();
	const uint32_t heap = READ_ONCE(endpoint_at(run->visit.endpoint)->heap);
	struct queues *queues = queues_of(heap);

	if (!heap || !queues || number >= QUEUE_REGIONS)
		return SPINET_NO_REGION;

	struct region *region = ELEMENT(queues->regions, number);
	const uint32_t granted = atomic_load(region->rights);
	const uint32_t connection = READ_ONCE(region->connection);

	run->reach = (struct reach){
		.span = { READ_ONCE(region->address), NO_RING },
		.size = READ_ONCE(region->size),
		.heap = heap,
		.counter = (uint8_t)READ_ONCE(region->counter),
	};
	/* If it has been opened anew meanwhile, these may be parts of two regions. */
	if (!granted || atomic_load(region->rights) != granted ||
	    (connection && connection != connection_at(run->visit.connection)->handle))
		return SPINET_NO_REGION;
	return (granted & rights) == rights ? SPINET_OK : SPINET_NO_RIGHT;
}

INLINE bool reach_region(uint32_t number, uint32_t rights)
{
	return !is_guest(this_run()) && region_status(number, rights) == SPINET_OK;
}

#endif
