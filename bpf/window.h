/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bitmaps that slide over a message's segments. Few branches, as most of this runs under a lock. */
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

INLINE uint32_t window_count(const struct window *window)
{
	return count_bits(window->low) + (window->high ? count_bits(window->high) : 0);
}

INLINE uint32_t first_gap(uint64_t low, uint64_t high)
{
	return low == UINT64_MAX ? 64 + count_low_ones(high) : count_low_ones(low);
}

INLINE bool window_has(const struct window *window, uint32_t bit)
{
	return ((bit < 64 ? window->low : window->high) >> (bit & 63)) & 1;
}

INLINE void window_flip(struct window *window, uint32_t bit)
{
	const uint64_t in_high = (bit >> 6) & 1;

	window->low ^= (in_high ^ 1) << (bit & 63);
	window->high ^= in_high << (bit & 63);
}

INLINE void window_slide(struct window *window, uint32_t bits)
{
	if (bits >= 64) {
		window->low = bits < WIRE_SPAN ? window->high >> (bits & 63) : 0;
		window->high = 0;
		return;
	}
	window->low = window->low >> bits | window->high << 1 << (63 - bits);
	window->high >>= bits;
}

INLINE void window_remove(struct window *window, const struct window *other)
{
	window->low &= ~other->low;
	window->high &= ~other->high;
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
