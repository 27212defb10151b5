/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * IEEE 754 arithmetic in integers. Every function is inlined with a constant format, so it can run
 * under a lock. What an accumulate does in a loop has a quick way, which declines the rare cases
 * and hardly branches: signs and sizes are random in real data, so the CPU would mispredict a
 * branch on them, and the verifier would follow it both ways.
 */
#ifndef SPINET_BPF_API_IEEE_H
#define SPINET_BPF_API_IEEE_H

#include <spinet/handler/float.h>

#include "../tables.h"

#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* A format is its width in bits. Numbers are passed as their bits, with zeros above. */
enum format {
	BINARY32 = 32,
	BINARY64 = 64,
};

/* The bit where a significand has its leading one while it is worked on. */
#define LEAD 62

/*
 * A magnitude. `exponent` is one less than the field of a normal number, so that adding the leading
 * one to it gives the field. A subnormal has 0 there, like the least normal number.
 */
struct unpacked {
	uint64_t significand;
	int64_t exponent;
};

INLINE uint32_t fraction_bits(const enum format format)
{
	return format == BINARY64 ? 52 : 23;
}

/* The `exponent` of 1.0. */
INLINE int64_t exponent_of_one(const enum format format)
{
	return format == BINARY64 ? 1022 : 126;
}

/* The exponent field of infinity. */
INLINE uint64_t top_field(const enum format format)
{
	return format == BINARY64 ? 2047 : 255;
}

INLINE uint64_t sign_bit(const enum format format)
{
	return 1ULL << (format - 1);
}

INLINE uint64_t least_normal(const enum format format)
{
	return 1ULL << fraction_bits(format);
}

INLINE uint64_t infinity(const enum format format)
{
	return sign_bit(format) - least_normal(format);
}

INLINE uint64_t magnitude(const enum format format, uint64_t a)
{
	return a & (sign_bit(format) - 1);
}

INLINE uint64_t exponent_field(const enum format format, uint64_t a)
{
	return (a >> fraction_bits(format)) & top_field(format);
}

INLINE bool is_nan(const enum format format, uint64_t a)
{
	return magnitude(format, a) > infinity(format);
}

INLINE bool is_normal(const enum format format, uint64_t a)
{
	return exponent_field(format, a) - 1 < top_field(format) - 1;
}

INLINE uint64_t quiet(const enum format format, uint64_t nan)
{
	return nan | least_normal(format) / 2;
}

/* The result of an operation that has a NaN for an operand, or that is invalid. */
INLINE uint64_t nan_from(const enum format format, uint64_t a, uint64_t b)
{
	if (is_nan(format, a))
		return quiet(format, a);
	return quiet(format, is_nan(format, b) ? b : sign_bit(format) | infinity(format));
}

/* All ones if the sign is set. */
INLINE uint64_t sign_mask(const enum format format, uint64_t a)
{
	return mask_if_less(a << (64 - format), 0);
}

INLINE uint64_t negate_if(uint64_t mask, uint64_t value)
{
	return (value ^ mask) - mask;
}

/* 1 unless `value`, which is under 2^63, is 0. */
INLINE uint64_t any_bit(uint64_t value)
{
	value = -value;
	OPAQUE(value);
	return value >> 63;
}

/* Whatever is shifted out leaves a 1 in the lowest bit, which is all that rounding needs of it. */
INLINE uint64_t shift_sticky(uint64_t value, uint64_t count)
{
	count = (count | mask_if_less(63, count)) & 63;

	const uint64_t kept = value >> count;

	return kept | any_bit(value - (kept << count));
}

/* Brings the leading one of a significand that is not 0 to LEAD, whatever the exponent becomes. */
INLINE void normalise(struct unpacked *number)
{
#pragma unroll
	for (uint32_t step = 32; step; step /= 2) {
		const uint64_t count =
			mask_if_less(number->significand >> (LEAD + 1 - step), 1) & step;

		number->significand <<= count;
		number->exponent -= (int64_t)count;
	}
}

/* The leading one of a subnormal is below LEAD. */
INLINE struct unpacked unpack_finite(const enum format format, uint64_t a)
{
	const uint64_t field = exponent_field(format, a);
	const uint64_t exponent = field - any_bit(field);
	const uint64_t significand = magnitude(format, a) - (exponent << fraction_bits(format));

	return (struct unpacked){ significand << (LEAD - fraction_bits(format)),
				  (int64_t)exponent };
}

/* For a finite number that is not 0. */
INLINE struct unpacked unpack_normalised(const enum format format, uint64_t a)
{
	struct unpacked number = unpack_finite(format, a);

	normalise(&number);
	return number;
}

INLINE struct unpacked unpack_normal(const enum format format, uint64_t a)
{
	uint64_t fraction = a << (64 - fraction_bits(format));

	OPAQUE(fraction); /* two shifts are cheaper than one and a mask of 64 bits */
	return (struct unpacked){ fraction >> (64 - LEAD) | 1ULL << LEAD,
				  (int64_t)exponent_field(format, a) - 1 };
}

/* For an exponent in range. A carry out of the significand raises the exponent by itself. */
INLINE uint64_t round_off(const enum format format, struct unpacked number)
{
	const uint32_t extra = LEAD - fraction_bits(format);
	const uint64_t is_odd = (number.significand >> extra) & 1;
	const uint64_t rounded = (number.significand + (1ULL << (extra - 1)) - 1 + is_odd) >> extra;

	return ((uint64_t)number.exponent << fraction_bits(format)) + rounded;
}

/* For a normalised number of any size. */
INLINE uint64_t round_to_format(const enum format format, struct unpacked number)
{
	if (number.exponent < 0) {
		number.significand = shift_sticky(number.significand, (uint64_t)-number.exponent);
		number.exponent = 0;
	}

	const uint64_t bits = round_off(format, number);

	return MIN(bits, infinity(format));
}

/* ---- Sums ---- */

/* What turns `a` into the one of larger magnitude, and `b` into the other, by exclusive-or. */
INLINE uint64_t ordering_swap(const enum format format, uint64_t a, uint64_t b)
{
	return mask_if_less(magnitude(format, a), magnitude(format, b)) & (a ^ b);
}

/* The sum of two magnitudes, or their difference if `differ` is all ones. It is not normalised. */
INLINE struct unpacked add_unpacked(struct unpacked large, struct unpacked small, uint64_t differ)
{
	const uint64_t aligned =
		shift_sticky(small.significand / 2, (uint64_t)(large.exponent - small.exponent));

	return (struct unpacked){ large.significand / 2 + negate_if(differ, aligned),
				  large.exponent + 1 };
}

/* By a significand's top four bits, a digit each: how far its leading one is below LEAD. */
#define SHORT_SHIFTS 0x11112230U

/*
 * For zeros, and where the larger is far enough from both ends of the range. Then nothing overflows
 * or underflows, and a subnormal is too small to matter even if it is read as a normal number.
 */
INLINE bool add_quickly(const enum format format, uint64_t a, uint64_t b, uint64_t *result)
{
	const uint64_t least_field = fraction_bits(format) + 5;
	const uint64_t swap = ordering_swap(format, a, b);
	const uint64_t large = a ^ swap;

	if (RARELY(exponent_field(format, large) - least_field >=
		   top_field(format) - 1 - least_field)) {
		*result = a & b;
		return !magnitude(format, large);
	}

	struct unpacked sum =
		add_unpacked(unpack_normal(format, large), unpack_normal(format, b ^ swap),
			     sign_mask(format, a ^ b));
	const uint64_t top = sum.significand >> (LEAD - 3);

	if (RARELY(!top)) {
		*result = 0;
		if (!sum.significand)
			return true;
		normalise(&sum);
	} else {
		const uint64_t count = ((uint64_t)SHORT_SHIFTS >> (4 * top)) & 3;

		sum.significand <<= count;
		sum.exponent -= (int64_t)count;
	}
	*result = (large & sign_bit(format)) | round_off(format, sum);
	return true;
}

INLINE uint64_t add_any(const enum format format, uint64_t a, uint64_t b)
{
	const uint64_t swap = ordering_swap(format, a, b);
	const uint64_t large = a ^ swap;

	if (magnitude(format, large) >= infinity(format))
		return is_nan(format, large) || (a ^ b) == sign_bit(format) ?
			       nan_from(format, a, b) :
			       large;

	struct unpacked sum =
		add_unpacked(unpack_finite(format, large), unpack_finite(format, b ^ swap),
			     sign_mask(format, a ^ b));

	if (!sum.significand)
		return a & b & sign_bit(format);
	normalise(&sum);
	return (large & sign_bit(format)) | round_to_format(format, sum);
}

INLINE uint64_t ieee_add(const enum format format, uint64_t a, uint64_t b)
{
	uint64_t result;

	return add_quickly(format, a, b, &result) ? result : add_any(format, a, b);
}

/* What is added to subtract `a`. A NaN keeps its sign. */
INLINE uint64_t subtrahend(const enum format format, uint64_t a)
{
	return a ^ (~mask_if_less(infinity(format), magnitude(format, a)) & sign_bit(format));
}

/* ---- Products and quotients ---- */

/* Of two normalised significands. Its leading one is at LEAD or just below. */
INLINE uint64_t significand_product(const enum format format, uint64_t a, uint64_t b)
{
	if (format == BINARY32)
		return (a >> 31) * (b >> 32);
	a >>= LEAD - 52;
	b >>= LEAD - 52;

	const uint64_t low = (uint64_t)(uint32_t)a * (uint32_t)b;
	const uint64_t middle = (a >> 32) * (uint32_t)b + (b >> 32) * (uint32_t)a + (low >> 32);
	const uint64_t high = (a >> 32) * (b >> 32);

	/* The 106 bits of the product, less the last 43. */
	return ((high << 21) + (middle >> 11)) | any_bit((middle & 0x7ff) | (uint32_t)low);
}

/* The same of a quotient: long division, by as many bits a step as a remainder has room for. */
INLINE uint64_t significand_quotient(const enum format format, uint64_t a, uint64_t b)
{
	const uint32_t step_bits = 63 - fraction_bits(format);
	const uint32_t steps = format == BINARY64 ? 5 : 1;
	const uint64_t divisor = b >> (LEAD - fraction_bits(format));
	uint64_t remainder = a >> (LEAD - fraction_bits(format));
	uint64_t quotient = 0;

#pragma unroll
	for (uint32_t step = 0; step < steps; step++) {
		remainder <<= step_bits;
		quotient = (quotient << step_bits) + remainder / divisor;
		remainder %= divisor;
	}
	return quotient << (LEAD - steps * step_bits) | any_bit(remainder);
}

/* For a significand whose leading one is at LEAD or just below. */
INLINE struct unpacked normalised_by_one(uint64_t significand, int64_t exponent)
{
	const uint64_t count = (significand >> LEAD) ^ 1;

	return (struct unpacked){ significand << count, exponent - (int64_t)count };
}

INLINE struct unpacked multiply_unpacked(const enum format format, struct unpacked a,
					 struct unpacked b)
{
	return normalised_by_one(significand_product(format, a.significand, b.significand),
				 a.exponent + b.exponent - exponent_of_one(format) + 1);
}

/* For a zero and a finite number, and for normal numbers whose product is in range. */
INLINE bool multiply_quickly(const enum format format, uint64_t a, uint64_t b, uint64_t *result)
{
	*result = (a ^ b) & sign_bit(format);
	if (RARELY(!is_normal(format, a) || !is_normal(format, b)))
		return (!magnitude(format, a) || !magnitude(format, b)) &&
		       magnitude(format, a | b) < infinity(format);

	const struct unpacked product =
		multiply_unpacked(format, unpack_normal(format, a), unpack_normal(format, b));

	*result |= round_off(format, product);
	return (uint64_t)product.exponent < top_field(format) - 1;
}

INLINE uint64_t multiply_any(const enum format format, uint64_t a, uint64_t b)
{
	const uint64_t sign = (a ^ b) & sign_bit(format);
	const uint64_t swap = ordering_swap(format, a, b);
	const uint64_t large = magnitude(format, a ^ swap);
	const uint64_t small = magnitude(format, b ^ swap);

	if (large >= infinity(format))
		return large > infinity(format) || !small ? nan_from(format, a, b) : sign | large;
	if (!small || large < least_normal(format))
		return sign;
	return sign |
	       round_to_format(format, multiply_unpacked(format, unpack_normal(format, large),
							 unpack_normalised(format, small)));
}

INLINE uint64_t ieee_multiply(const enum format format, uint64_t a, uint64_t b)
{
	uint64_t result;

	return multiply_quickly(format, a, b, &result) ? result : multiply_any(format, a, b);
}

INLINE uint64_t ieee_divide(const enum format format, uint64_t a, uint64_t b)
{
	const uint64_t sign = (a ^ b) & sign_bit(format);
	const uint64_t dividend = magnitude(format, a);
	const uint64_t divisor = magnitude(format, b);
	struct unpacked x = unpack_normal(format, a);
	struct unpacked y = unpack_normal(format, b);

	if (RARELY(!is_normal(format, a) || !is_normal(format, b))) {
		if (is_nan(format, a) || is_nan(format, b))
			return nan_from(format, a, b);
		if (dividend == infinity(format) || !divisor)
			return dividend == divisor ? nan_from(format, a, b) :
						     sign | infinity(format);
		if (divisor == infinity(format) || !dividend)
			return sign;
		x = unpack_normalised(format, a);
		y = unpack_normalised(format, b);
	}

	const uint64_t quotient = significand_quotient(format, x.significand, y.significand);
	const int64_t exponent = x.exponent - y.exponent + exponent_of_one(format);

	return sign | round_to_format(format, normalised_by_one(quotient, exponent));
}

/* ---- Order ---- */

/* All ones if `a` is below `b`, with -0 below +0. Either answer may come if they are the same. */
INLINE uint64_t mask_if_below(const enum format format, uint64_t a, uint64_t b)
{
	return sign_mask(format, a ^ (~(a ^ b) & (a - b)));
}

/* The smaller of two numbers, or the larger if `wants_max` is all ones. */
INLINE bool choose_quickly(const enum format format, uint64_t a, uint64_t b, uint64_t wants_max,
			   uint64_t *result)
{
	*result = b ^ ((a ^ b) & (mask_if_below(format, a, b) ^ wants_max));
	return !is_nan(format, a) && !is_nan(format, b);
}

INLINE uint64_t ieee_extreme(const enum format format, uint64_t a, uint64_t b, uint64_t wants_max)
{
	uint64_t result;

	if (choose_quickly(format, a, b, wants_max, &result))
		return result;
	if (!is_nan(format, a))
		return a;
	return is_nan(format, b) ? quiet(format, a) : b;
}

INLINE uint64_t ieee_compare(const enum format format, uint64_t a, uint64_t b)
{
	if (RARELY(is_nan(format, a) || is_nan(format, b)))
		return SPIN_UNORDERED;
	if (a == b || !magnitude(format, a | b))
		return SPIN_EQUAL;
	return SPIN_GREATER ^ (mask_if_below(format, a, b) & (SPIN_GREATER ^ SPIN_LESS));
}

/* ---- Conversions ---- */

INLINE uint64_t ieee_from_uint(const enum format format, uint64_t a)
{
	const uint64_t excess = a >> 63;
	struct unpacked number = { a >> excess | (a & excess),
				   exponent_of_one(format) + LEAD + (int64_t)excess };

	if (!a)
		return 0;
	normalise(&number);
	return round_to_format(format, number);
}

INLINE uint64_t ieee_from_int(const enum format format, uint64_t a)
{
	const uint64_t is_negative = sign_mask(BINARY64, a);

	return (is_negative & sign_bit(format)) | ieee_from_uint(format, negate_if(is_negative, a));
}

/* The whole part of the magnitude, or `limit` if that is less; 0 for a NaN. */
INLINE uint64_t whole_part(const enum format format, uint64_t a, uint64_t limit)
{
	const struct unpacked number = unpack_normal(format, a);
	const int64_t power = number.exponent - exponent_of_one(format);

	if (power < 0 || is_nan(format, a))
		return 0;
	return power > 63 ? limit : MIN(number.significand << 1 >> (63 - power), limit);
}

INLINE uint64_t ieee_to_uint(const enum format format, uint64_t a)
{
	return whole_part(format, a, ~sign_mask(format, a));
}

INLINE uint64_t ieee_to_int(const enum format format, uint64_t a)
{
	const uint64_t is_negative = sign_mask(format, a);

	return negate_if(is_negative, whole_part(format, a, (uint64_t)INT64_MAX - is_negative));
}

INLINE uint64_t ieee_convert(const enum format from, const enum format to, uint64_t a)
{
	const uint64_t sign = sign_mask(from, a) & sign_bit(to);
	const uint64_t fraction = a << (64 - fraction_bits(from)) >> (64 - fraction_bits(to));
	struct unpacked number = unpack_normal(from, a);

	if (RARELY(!is_normal(from, a))) {
		if (magnitude(from, a) >= infinity(from))
			return sign | infinity(to) | (is_nan(from, a) ? quiet(to, fraction) : 0);
		if (!magnitude(from, a))
			return sign;
		number = unpack_normalised(from, a);
	}
	number.exponent += exponent_of_one(to) - exponent_of_one(from);
	return sign | round_to_format(to, number);
}

#endif
