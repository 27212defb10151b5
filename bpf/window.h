/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bitmaps of a message's segments. Few branches, as most of this runs under a lock. */
#ifndef SPINET_BPF_WINDOW_H
#define SPINET_BPF_WINDOW_H

#include "tables.h"

INLINE uint32_t count_bits(uint64_t word)
{
	word -= (word >> 1) & 0x5555555555555555ULL;
	word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL);
	word = (word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fULL;
	return (uint32_t)((word * 0x0101010101010101ULL) >> 56);
}

/* The number of ones before the lowest zero. */
INLINE uint32_t count_low_ones(uint64_t word)
{
	uint64_t next = word + 1;

	OPAQUE(next); /* or the compiler makes it an instruction that BPF lacks */
	return count_bits(word & ~next);
}

/* The lowest `count` bits, for 1 to 64. */
INLINE uint64_t low_bits(uint32_t count)
{
	return UINT64_MAX >> ((64 - count) & 63);
}

INLINE uint64_t segment_bit(uint32_t segment)
{
	return 1ULL << (segment % 64);
}

/* The first segment of the word after this one's. */
INLINE uint32_t next_word(uint32_t segment)
{
	return (segment | 63) + 1;
}

/* One past the last segment that a ring of words holds, if `base` is in its oldest. */
INLINE uint32_t span_end(uint32_t base)
{
	return base / 64 * 64 + WIRE_SPAN;
}

INLINE uint32_t segments_in(uint64_t length, uint32_t segment_size)
{
	return (uint32_t)((length + segment_size - 1) / segment_size);
}

/* The segments that lie wholly within the first `bytes` of a message. */
INLINE uint32_t segments_within(uint64_t bytes, uint64_t length, uint32_t segment_size)
{
	return bytes >= length ? segments_in(length, segment_size) :
				 (uint32_t)(bytes / segment_size);
}

/* The bytes before a segment. */
INLINE uint64_t bytes_before(uint32_t segment, uint64_t length, uint32_t segment_size)
{
	const uint64_t bytes = (uint64_t)segment * segment_size;

	return MIN(bytes, length);
}

#endif
