/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Accesses to one word of a heap, for handlers and for peers. */
#ifndef SPINET_BPF_WORD_H
#define SPINET_BPF_WORD_H

#include "heap.h"
#include "heap_lock.h"

INLINE bool atomic_is_sound(const struct spinet_atomic *atomic)
{
	return (atomic->bytes == 4 || atomic->bytes == 8) &&
	       atomic->operation <= SPINET_ATOMIC_MASKED_SWAP;
}

/*
 * Under the word's lock. The CPU's atomics keep these whole for the application too, but for the
 * masked swap, which has no instruction: it only leaves the bits outside its mask to others.
 */
#define DEFINE_APPLY(name, type)                                                                 \
	INLINE uint64_t name(uint8_t *bytes, const struct spinet_atomic *atomic)                 \
	{                                                                                        \
		__typeof__(type) *word = (void *)bytes;                                          \
		const type value = (type)atomic->value;                                          \
                                                                                                 \
		switch (atomic->operation) {                                                     \
		case SPINET_ATOMIC_ADD:                                                          \
			return __sync_fetch_and_add(word, value);                                \
		case SPINET_ATOMIC_AND:                                                          \
			return __sync_fetch_and_and(word, value);                                \
		case SPINET_ATOMIC_OR:                                                           \
			return __sync_fetch_and_or(word, value);                                 \
		case SPINET_ATOMIC_XOR:                                                          \
			return __sync_fetch_and_xor(word, value);                                \
		case SPINET_ATOMIC_SWAP:                                                         \
			return __sync_lock_test_and_set(word, value);                            \
		case SPINET_ATOMIC_COMPARE_SWAP:                                                 \
			return __sync_val_compare_and_swap(word, (type)atomic->expected, value); \
		default:                                                                         \
			return __sync_fetch_and_xor(word, (READ_ONCE(*word) ^ value) &           \
								  (type)atomic->mask);           \
		}                                                                                \
	}

DEFINE_APPLY(apply_to_32_bits, uint32_t)
DEFINE_APPLY(apply_to_64_bits, uint64_t)

/* Applies run->atomic, which is sound, and leaves the old word as its `value`. Returns a status. */
GLOBAL int word_apply(uint32_t heap, uint64_t address)
{
	struct spinet_atomic *atomic = &this_run()->atomic;
	uint8_t *chunk = heap_chunk(heap, (uint32_t)(address >> CHUNK_SHIFT));

	if (address & (atomic->bytes - 1))
		return SPINET_MISALIGNED;
	if (!chunk)
		return SPINET_ABORTED;

	struct lock *lock = lock_heap_bytes(heap, address);

	OPAQUE(address); /* the masks show the verifier the alignment */
	atomic->value = atomic->bytes == 4 ?
				apply_to_32_bits(chunk + (address & (CHUNK_SIZE - 4)), atomic) :
				apply_to_64_bits(chunk + (address & (CHUNK_SIZE - 8)), atomic);
	lock_release(lock);
	return SPINET_OK;
}

/* The aligned word that a byte is in, or NULL. */
INLINE uint64_t *word_around(uint32_t heap, uint64_t address)
{
	uint8_t *chunk = heap_chunk(heap, (uint32_t)(address >> CHUNK_SHIFT));

	OPAQUE(address);
	return chunk ? (uint64_t *)(chunk + (address & (CHUNK_SIZE - 8))) : NULL;
}

/* Reads 1 to 8 bytes, at once if they are in one aligned word. False if the heap has gone. */
INLINE bool word_read(uint32_t heap, uint64_t address, uint32_t bytes, uint64_t *value)
{
	const uint64_t *first = word_around(heap, address);
	const uint64_t *last = word_around(heap, address + bytes - 1);
	const uint32_t shift = address % 8 * 8;

	if (!first || !last)
		return false;
	*value = (READ_ONCE(*first) >> shift | READ_ONCE(*last) << 1 << (63 - shift)) &
		 UINT64_MAX >> (64 - 8 * bytes);
	return true;
}

/* Writes up to 8 bytes, and no others. */
GLOBAL int word_write(uint32_t heap, uint64_t address, uint32_t bytes, uint64_t value)
{
#pragma nounroll
	for (uint32_t i = 0; i < sizeof(value) && i < bytes; i++) {
		uint8_t *byte = heap_bytes(heap, address + i, 1);

		if (byte)
			*byte = (uint8_t)(value >> 8 * i);
	}
	return 0;
}

#endif
