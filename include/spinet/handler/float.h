/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Floating point for handlers. Include <spinet/handler.h>, not this.
 *
 * BPF can hold, copy and negate a float or a double, and takes constants, but has no arithmetic.
 * These calls do it in integers, as IEEE 754 says: to nearest with ties to even, with subnormals,
 * signed zeros and infinities, and with no flags or traps.
 *
 * NaNs are as on x86-64. The result is the first operand that is a NaN, made quiet. An invalid
 * operation, such as 0 / 0, gives the quiet NaN with the sign set and no payload.
 */
#ifndef SPINET_HANDLER_FLOAT_H
#define SPINET_HANDLER_FLOAT_H

#include <stdint.h>

#include <spinet/handler/abi.h>

/* A bit each, so that `order & (SPIN_LESS | SPIN_EQUAL)` is C's <=. */
enum spin_ordering {
	SPIN_LESS = 1,
	SPIN_EQUAL = 2,
	SPIN_GREATER = 4,
	SPIN_UNORDERED = 8, /* one of them is a NaN */
};

/* ---- The bits of a number, and the number with these bits ---- */

SPIN_INLINE uint32_t spin_float_to_bits(float a)
{
	return (union spin_binary32){ .number = a }.bits;
}

SPIN_INLINE uint64_t spin_double_to_bits(double a)
{
	return (union spin_binary64){ .number = a }.bits;
}

SPIN_INLINE float spin_float_from_bits(uint32_t bits)
{
	return (union spin_binary32){ .bits = bits }.number;
}

SPIN_INLINE double spin_double_from_bits(uint64_t bits)
{
	return (union spin_binary64){ .bits = bits }.number;
}

/* ---- Doubles ---- */

SPIN_INLINE double spin_double_add(const struct spin_context *ctx, double a, double b)
{
	return spin_double_from_bits(SPIN_ON_DOUBLES(ctx, ADD, a, b));
}

SPIN_INLINE double spin_double_subtract(const struct spin_context *ctx, double a, double b)
{
	return spin_double_from_bits(SPIN_ON_DOUBLES(ctx, SUBTRACT, a, b));
}

SPIN_INLINE double spin_double_multiply(const struct spin_context *ctx, double a, double b)
{
	return spin_double_from_bits(SPIN_ON_DOUBLES(ctx, MULTIPLY, a, b));
}

SPIN_INLINE double spin_double_divide(const struct spin_context *ctx, double a, double b)
{
	return spin_double_from_bits(SPIN_ON_DOUBLES(ctx, DIVIDE, a, b));
}

/* IEEE 754's minimumNumber and maximumNumber: -0 is below +0, and any number beats a NaN. */
SPIN_INLINE double spin_double_min(const struct spin_context *ctx, double a, double b)
{
	return spin_double_from_bits(SPIN_ON_DOUBLES(ctx, MIN, a, b));
}

SPIN_INLINE double spin_double_max(const struct spin_context *ctx, double a, double b)
{
	return spin_double_from_bits(SPIN_ON_DOUBLES(ctx, MAX, a, b));
}

/* How `a` stands to `b`. The two zeros are equal. */
SPIN_INLINE enum spin_ordering spin_double_compare(const struct spin_context *ctx, double a,
						   double b)
{
	return (enum spin_ordering)SPIN_ON_DOUBLES(ctx, COMPARE, a, b);
}

SPIN_INLINE double spin_double_from_int(const struct spin_context *ctx, int64_t a)
{
	return spin_double_from_bits(
		spin_call_binary64(ctx->frame, SPIN_IEEE_FROM_INT, (uint64_t)a, 0));
}

SPIN_INLINE double spin_double_from_uint(const struct spin_context *ctx, uint64_t a)
{
	return spin_double_from_bits(spin_call_binary64(ctx->frame, SPIN_IEEE_FROM_UINT, a, 0));
}

/* Towards zero, as a cast does. Out of range gives the nearest limit, and a NaN gives 0. */
SPIN_INLINE int64_t spin_double_to_int(const struct spin_context *ctx, double a)
{
	return (int64_t)SPIN_ON_DOUBLES(ctx, TO_INT, a, 0);
}

SPIN_INLINE uint64_t spin_double_to_uint(const struct spin_context *ctx, double a)
{
	return SPIN_ON_DOUBLES(ctx, TO_UINT, a, 0);
}

/* A NaN keeps its sign and the top of its payload, here and in spin_float_to_double(). */
SPIN_INLINE float spin_double_to_float(const struct spin_context *ctx, double a)
{
	return spin_float_from_bits((uint32_t)SPIN_ON_DOUBLES(ctx, TO_OTHER_WIDTH, a, 0));
}

/* ---- The same for floats ---- */

SPIN_INLINE float spin_float_add(const struct spin_context *ctx, float a, float b)
{
	return spin_float_from_bits((uint32_t)SPIN_ON_FLOATS(ctx, ADD, a, b));
}

SPIN_INLINE float spin_float_subtract(const struct spin_context *ctx, float a, float b)
{
	return spin_float_from_bits((uint32_t)SPIN_ON_FLOATS(ctx, SUBTRACT, a, b));
}

SPIN_INLINE float spin_float_multiply(const struct spin_context *ctx, float a, float b)
{
	return spin_float_from_bits((uint32_t)SPIN_ON_FLOATS(ctx, MULTIPLY, a, b));
}

SPIN_INLINE float spin_float_divide(const struct spin_context *ctx, float a, float b)
{
	return spin_float_from_bits((uint32_t)SPIN_ON_FLOATS(ctx, DIVIDE, a, b));
}

SPIN_INLINE float spin_float_min(const struct spin_context *ctx, float a, float b)
{
	return spin_float_from_bits((uint32_t)SPIN_ON_FLOATS(ctx, MIN, a, b));
}

SPIN_INLINE float spin_float_max(const struct spin_context *ctx, float a, float b)
{
	return spin_float_from_bits((uint32_t)SPIN_ON_FLOATS(ctx, MAX, a, b));
}

SPIN_INLINE enum spin_ordering spin_float_compare(const struct spin_context *ctx, float a, float b)
{
	return (enum spin_ordering)SPIN_ON_FLOATS(ctx, COMPARE, a, b);
}

SPIN_INLINE float spin_float_from_int(const struct spin_context *ctx, int64_t a)
{
	return spin_float_from_bits(
		(uint32_t)spin_call_binary32(ctx->frame, SPIN_IEEE_FROM_INT, (uint64_t)a, 0));
}

SPIN_INLINE float spin_float_from_uint(const struct spin_context *ctx, uint64_t a)
{
	return spin_float_from_bits(
		(uint32_t)spin_call_binary32(ctx->frame, SPIN_IEEE_FROM_UINT, a, 0));
}

SPIN_INLINE int64_t spin_float_to_int(const struct spin_context *ctx, float a)
{
	return (int64_t)SPIN_ON_FLOATS(ctx, TO_INT, a, 0);
}

SPIN_INLINE uint64_t spin_float_to_uint(const struct spin_context *ctx, float a)
{
	return SPIN_ON_FLOATS(ctx, TO_UINT, a, 0);
}

SPIN_INLINE double spin_float_to_double(const struct spin_context *ctx, float a)
{
	return spin_double_from_bits(SPIN_ON_FLOATS(ctx, TO_OTHER_WIDTH, a, 0));
}

/*
 * ---- Complex numbers ----
 * A product is (ac - bd) + (ad + bc)i, with each of the six steps rounded. As in Fortran, and
 * unlike in C, no infinity is recovered from a result whose parts are both NaN.
 */

struct spin_double_complex {
	double real;
	double imaginary;
};

struct spin_float_complex {
	float real;
	float imaginary;
};

SPIN_INLINE struct spin_double_complex spin_double_complex_add(const struct spin_context *ctx,
							       struct spin_double_complex a,
							       struct spin_double_complex b)
{
	return (struct spin_double_complex){ spin_double_add(ctx, a.real, b.real),
					     spin_double_add(ctx, a.imaginary, b.imaginary) };
}

SPIN_INLINE struct spin_double_complex spin_double_complex_multiply(const struct spin_context *ctx,
								    struct spin_double_complex a,
								    struct spin_double_complex b)
{
	return (struct spin_double_complex){
		spin_double_subtract(ctx, spin_double_multiply(ctx, a.real, b.real),
				     spin_double_multiply(ctx, a.imaginary, b.imaginary)),
		spin_double_add(ctx, spin_double_multiply(ctx, a.real, b.imaginary),
				spin_double_multiply(ctx, a.imaginary, b.real)),
	};
}

SPIN_INLINE struct spin_float_complex spin_float_complex_add(const struct spin_context *ctx,
							     struct spin_float_complex a,
							     struct spin_float_complex b)
{
	return (struct spin_float_complex){ spin_float_add(ctx, a.real, b.real),
					    spin_float_add(ctx, a.imaginary, b.imaginary) };
}

SPIN_INLINE struct spin_float_complex spin_float_complex_multiply(const struct spin_context *ctx,
								  struct spin_float_complex a,
								  struct spin_float_complex b)
{
	return (struct spin_float_complex){
		spin_float_subtract(ctx, spin_float_multiply(ctx, a.real, b.real),
				    spin_float_multiply(ctx, a.imaginary, b.imaginary)),
		spin_float_add(ctx, spin_float_multiply(ctx, a.real, b.imaginary),
			       spin_float_multiply(ctx, a.imaginary, b.real)),
	};
}

#endif
