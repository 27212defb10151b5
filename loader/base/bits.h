/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sets of up to 32 small numbers, with a bit for each. */
#ifndef SPINET_BASE_BITS_H
#define SPINET_BASE_BITS_H

#include <stdint.h>

/* In rising order. The set is read once. */
#define each_bit(index, set)                       \
	for (uint32_t index##_left = (set), index; \
	     ((index) = first_bit(index##_left), index##_left); index##_left &= index##_left - 1)

/* 31 for the empty set. */
static inline uint32_t first_bit(uint32_t set)
{
	return (uint32_t)__builtin_ctz(set | 1U << 31);
}

static inline uint32_t count_bits(uint32_t set)
{
	return (uint32_t)__builtin_popcount(set);
}

#endif
