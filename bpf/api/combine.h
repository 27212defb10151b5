/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How an accumulate changes one piece of its target: a word of integers, or one number. */
#ifndef SPINET_BPF_API_COMBINE_H
#define SPINET_BPF_API_COMBINE_H

#include <spinet/element.h>

#include "../frame.h"
#include "ieee.h"

/* Each has a loop to be verified, so operators and elements share one where that costs little. */
/* clang-format off */
#define EACH_INTEGER_METHOD(X) \
	X(SUM_64) X(SUM_OF_LANES) X(EXTREME_OF_LANES) X(BITWISE) \
	X(PRODUCT_8) X(PRODUCT_16) X(PRODUCT_32) X(PRODUCT_64)
/* clang-format on */

#define METHOD_NUMBER(name) METHOD_##name,

enum method {
	EACH_INTEGER_METHOD(METHOD_NUMBER) METHOD_REAL_SUM,
	METHOD_REAL_PRODUCT,
	METHOD_REAL_EXTREME,
	METHOD_COMPLEX_PRODUCT,
};

INLINE bool is_for_integers(enum method method)
{
	return method < METHOD_REAL_SUM;
}

/* ---- Integers: the elements in a word are its lanes ---- */

/* The top bits are left out of the sum, so that no carry leaves its lane. */
INLINE uint64_t sum_of_lanes(const struct lanes *lanes, uint64_t a, uint64_t b)
{
	return ((a & ~lanes->tops) + (b & ~lanes->tops)) ^ ((a ^ b) & lanes->tops);
}

/*
 * Where two lanes' top bits differ, they decide. Elsewhere the borrow of the lower bits does, which
 * the top bit that is set for it keeps in its lane.
 */
INLINE uint64_t extreme_of_lanes(const struct lanes *lanes, uint64_t a, uint64_t b)
{
	const uint64_t differ = a ^ b;
	const uint64_t by_rest = (a | lanes->tops) - (b & ~lanes->tops);
	const uint64_t is_no_less = by_rest ^ (differ & (by_rest ^ a ^ lanes->is_signed));
	const uint64_t takes_b = (is_no_less ^ lanes->wants_max) & lanes->tops;

	return a ^ (differ & (takes_b | (takes_b - (takes_b >> lanes->top_bit))));
}

INLINE uint64_t bitwise(const struct lanes *lanes, uint64_t a, uint64_t b)
{
	return (a & b & lanes->if_both) | ((a ^ b) & lanes->if_one);
}

INLINE uint64_t load_number(const uint8_t *place, const uint32_t bits)
{
	if (bits == 8)
		return *place;
	if (bits == 16)
		return *(const quarter_word_t *)place;
	return bits == 32 ? *(const half_word_t *)place : *(const word_t *)place;
}

/* One store, so that the application never reads half of a number. */
INLINE void store_number(uint8_t *place, const uint32_t bits, uint64_t value)
{
	if (bits == 8)
		*(volatile uint8_t *)place = (uint8_t)value;
	else if (bits == 16)
		*(volatile quarter_word_t *)place = (uint16_t)value;
	else if (bits == 32)
		*(volatile half_word_t *)place = (uint32_t)value;
	else
		*(volatile word_t *)place = value;
}

INLINE void multiply_lanes(uint8_t *target, const uint8_t *operand, const uint32_t bits)
{
#pragma unroll
	for (uint32_t at = 0; at < sizeof(word_t); at += bits / 8)
		store_number(target + at, bits,
			     load_number(target + at, bits) * load_number(operand + at, bits));
}

INLINE void combine_integers(const enum method method, const struct lanes *lanes, uint8_t *target,
			     const uint8_t *operand)
{
	if (method >= METHOD_PRODUCT_8)
		return multiply_lanes(target, operand, 8U << (method - METHOD_PRODUCT_8));

	const uint64_t a = load_number(target, 64);
	const uint64_t b = load_number(operand, 64);

	store_number(target, 64,
		     method == METHOD_SUM_64	       ? a + b :
		     method == METHOD_SUM_OF_LANES     ? sum_of_lanes(lanes, a, b) :
		     method == METHOD_EXTREME_OF_LANES ? extreme_of_lanes(lanes, a, b) :
							 bitwise(lanes, a, b));
}

/* ---- Floating point. The target is the first operand. ---- */

/*
 * The terms are ac, bd, ad and bc. They pass through the run, so that the verifier does not follow
 * each way through one step into all the ways through the next.
 */
INLINE void multiply_complex(const enum format format, volatile uint64_t *terms, uint8_t *target,
			     const uint8_t *operand)
{
	const uint64_t size = format / 8;

#pragma nounroll
	for (uint64_t i = 0; i < 4; i++)
		terms[i] = ieee_multiply(format, load_number(target + i % 2 * size, format),
					 load_number(operand + (i ^ i / 2) % 2 * size, format));
	terms[1] = subtrahend(format, terms[1]);
#pragma nounroll
	for (uint64_t i = 0; i < 2; i++)
		store_number(target + i * size, format,
			     ieee_add(format, terms[2 * i], terms[2 * i + 1]));
}

/* False, with nothing changed, for a rare case. */
INLINE bool combine_quickly(const enum method method, const enum format format, uint64_t wants_max,
			    uint8_t *target, const uint8_t *operand)
{
	const uint64_t a = load_number(target, format);
	const uint64_t b = load_number(operand, format);
	uint64_t result;
	const bool is_done =
		method == METHOD_REAL_SUM     ? add_quickly(format, a, b, &result) :
		method == METHOD_REAL_PRODUCT ? multiply_quickly(format, a, b, &result) :
						choose_quickly(format, a, b, wants_max, &result);

	if (RARELY(!is_done))
		return false;
	store_number(target, format, result);
	return true;
}

INLINE void combine_any(enum method method, const enum format format, uint64_t wants_max,
			uint8_t *target, const uint8_t *operand)
{
	const uint64_t a = load_number(target, format);
	const uint64_t b = load_number(operand, format);

	if (method == METHOD_REAL_SUM)
		store_number(target, format, add_any(format, a, b));
	else if (method == METHOD_REAL_PRODUCT)
		store_number(target, format, multiply_any(format, a, b));
	else
		store_number(target, format, ieee_extreme(format, a, b, wants_max));
}

#endif
