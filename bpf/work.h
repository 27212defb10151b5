/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies between the handlers' workspace and a heap. No helper copies from one map to another. */
#ifndef SPINET_BPF_WORK_H
#define SPINET_BPF_WORK_H

#include "heap.h"

#define WORK_BLOCK 64U

/* Neither side need be aligned. Told so, the BPF target would move a byte at a time. */
typedef uint64_t SPIN_PAYLOAD_WORD loose_word_t;

INLINE void move_piece(enum direction direction, void *in_heap, void *outside, const uint32_t size)
{
	void *to = direction == INTO_HEAP ? in_heap : outside;
	const void *from = direction == INTO_HEAP ? outside : in_heap;

	if (size == 1)
		*(volatile uint8_t *)to = *(const volatile uint8_t *)from;
#pragma unroll
	for (uint32_t i = 0; i < size / 8; i++)
		((volatile loose_word_t *)to)[i] = ((const volatile loose_word_t *)from)[i];
}

/*
 * Of `length` bytes, moves the pieces of one size that pieces of `larger` bytes leave. Each size
 * starts from the length afresh, so that the verifier need not combine the loops' turns.
 */
INLINE void move_by_size(enum direction direction, uint8_t *chunk, uint64_t offset, uint8_t *area,
			 const uint32_t room, uint32_t at, uint32_t length, const uint32_t size,
			 const uint32_t larger)
{
	const uint32_t before = size == WORK_BLOCK ? 0 : length & ~(larger - 1);
	uint64_t left = length - before;

	OPAQUE(left);
#pragma nounroll
	for (uint32_t done = 0; done < larger && done + size <= left; done += size) {
		uint64_t place = offset + before + done;

		OPAQUE(place);
		if (place > CHUNK_SIZE - size)
			break;
		move_piece(direction, chunk + place, area + wrap(at + before + done, room), size);
	}
}

/*
 * Copies as much of `length` as lies in the chunk of `address`, to or from `room` bytes of the
 * workspace. Returns how much, 0 on failure.
 */
INLINE uint32_t area_copy(enum direction direction, uint32_t heap, uint64_t address, uint8_t *area,
			  const uint32_t room, uint32_t at, uint32_t length)
{
	uint8_t *chunk = heap_chunk(heap, (uint32_t)(address >> CHUNK_SHIFT));
	const uint64_t offset = wrap(address, CHUNK_SIZE);

	if (!chunk)
		return 0;
	length = (uint32_t)MIN(length, CHUNK_SIZE - offset);
	move_by_size(direction, chunk, offset, area, room, at, length, WORK_BLOCK, room);
	move_by_size(direction, chunk, offset, area, room, at, length, 8, WORK_BLOCK);
	move_by_size(direction, chunk, offset, area, room, at, length, 1, 8);
	return length;
}

GLOBAL uint32_t work_to_chunk(uint32_t heap, uint64_t address, uint32_t at, uint32_t length)
{
	return area_copy(INTO_HEAP, heap, address, this_workspace()->work, SPIN_WORK_SIZE, at,
			 length);
}

GLOBAL uint32_t work_from_chunk(uint32_t heap, uint64_t address, uint32_t at, uint32_t length)
{
	return area_copy(OUT_OF_HEAP, heap, address, this_workspace()->work, SPIN_WORK_SIZE, at,
			 length);
}

/* Each moves bytes that are in the work area, from `at`. It fails if the heap has gone. */
INLINE bool work_to_heap(uint32_t heap, uint64_t address, uint32_t at, uint32_t length)
{
	const uint32_t done = length ? work_to_chunk(heap, address, at, length) : 0;

	return done == length || work_to_chunk(heap, address + done, at + done, length - done);
}

INLINE bool work_from_heap(uint32_t heap, uint64_t address, uint32_t at, uint32_t length)
{
	const uint32_t done = length ? work_from_chunk(heap, address, at, length) : 0;

	return done == length || work_from_chunk(heap, address + done, at + done, length - done);
}

#endif
