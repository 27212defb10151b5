#include "support/numbers.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include <cmocka.h>

struct format {
	uint32_t bits;
	uint32_t fraction;
	int64_t bias;
	int64_t top; /* the exponent of infinity */
};

static const struct format *format_of(uint32_t bits)
{
	static const struct format formats[] = { { 32, 23, 127, 255 }, { 64, 52, 1023, 2047 } };

	return &formats[bits / 64];
}

static uint64_t low_ones(uint32_t count)
{
	return count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

static uint64_t compose(const struct format *format, uint64_t sign, int64_t exponent,
			uint64_t fraction)
{
	return (sign & 1) << (format->bits - 1) |
	       (uint64_t)MIN(MAX(exponent, 0), format->top) << format->fraction |
	       (fraction & low_ones(format->fraction));
}

/* ---- Operands ---- */

/* One multiplication of 128 bits, folded. */
uint64_t seeded_word(uint64_t *seed)
{
	*seed += 0x9e3779b97f4a7c15;

	const unsigned __int128 product = (unsigned __int128)*seed * (*seed ^ 0xd1b54a32d192ed03);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* Runs of zeros make exact results and ties, and runs of ones long carries. */
static uint64_t seeded_digits(uint32_t width, uint64_t *seed)
{
	const uint64_t choice = seeded_word(seed);
	const uint64_t word = seeded_word(seed);
	const uint64_t tail = low_ones((uint16_t)(choice >> 16) * (width + 1) >> 16);
	const uint64_t bit = 1ULL << ((uint16_t)(choice >> 32) * width >> 16);
	const uint64_t kinds[] = { word,	word,	    word & ~tail, word | tail,
				   word & tail, tail ^ bit, ~tail ^ bit,  bit & word };

	return kinds[choice % 8] & low_ones(width);
}

static int64_t seeded_spread(int64_t most, uint64_t *seed)
{
	return ((uint32_t)seeded_word(seed) * (2 * most + 1) >> 32) - most;
}

static int64_t seeded_exponent(const struct format *format, uint64_t *seed)
{
	const int64_t near = seeded_spread(format->fraction, seed);
	const int64_t kinds[] = { format->bias + seeded_spread(format->bias + 1, seed),
				  format->bias + near, near / 4, format->top - 2 + near / 16 };

	return kinds[seeded_word(seed) % 4];
}

/* One that makes the result cancel, lie near overflow or underflow, or just round. */
static int64_t second_exponent(const struct format *format, enum spin_ieee_operation operation,
			       int64_t first, uint64_t *seed)
{
	const int64_t near = seeded_spread(format->fraction + 4, seed);
	const int64_t results[] = { near, format->top + near / 16, format->bias + near, near / 16 };
	const int64_t others[] = { first, first + near / 16, first + near,
				   seeded_exponent(format, seed) };
	const uint64_t choice = seeded_word(seed) % 4;

	if (operation == SPIN_IEEE_MULTIPLY)
		return results[choice] - first + format->bias;
	return operation == SPIN_IEEE_DIVIDE ? first - results[choice] + format->bias :
					       others[choice];
}

static int64_t first_exponent(const struct format *format, enum spin_ieee_operation operation,
			      uint64_t *seed)
{
	if (operation < SPIN_IEEE_TO_INT || seeded_word(seed) % 4 == 0)
		return seeded_exponent(format, seed);
	return operation == SPIN_IEEE_TO_OTHER_WIDTH ? format->bias + seeded_spread(155, seed) :
						       format->bias + 32 + seeded_spread(35, seed);
}

static bool takes_integer(enum spin_ieee_operation operation)
{
	return operation == SPIN_IEEE_FROM_INT || operation == SPIN_IEEE_FROM_UINT;
}

struct pair seeded_pair(uint32_t bits, enum spin_ieee_operation operation, uint64_t *seed)
{
	const struct format *format = format_of(bits);
	const uint64_t choice = seeded_word(seed);

	if (takes_integer(operation))
		return (struct pair){ (seeded_digits(64, seed) >> (choice >> 58)) ^ -(choice & 1),
				      0 };

	const int64_t exponent = first_exponent(format, operation, seed);
	const uint64_t fraction = seeded_digits(format->fraction, seed);
	const uint64_t other = seeded_digits(format->fraction, seed) ^ (choice & 12 ? 0 : fraction);

	return (struct pair){ compose(format, choice, exponent, fraction),
			      compose(format, choice >> 1,
				      second_exponent(format, operation, exponent, seed), other) };
}

/* Zeros, subnormals, the limits of both widths and of integers, infinities, and NaNs of each kind.
 */
static uint64_t special_value(const struct format *format, size_t index)
{
	const int64_t one = format->bias;
	const int64_t digits = format->fraction;
	const int64_t exponents[16] = { 0,
					1,
					2,
					one - 150,
					one - 127,
					one - digits - 1,
					one - 1,
					one,
					one + 1,
					one + digits,
					one + 62,
					one + 63,
					one + 64,
					one + 127,
					format->top - 1,
					format->top };
	const uint64_t half = 1ULL << (digits - 1);
	const uint64_t fractions[8] = { 0,     1,	 half - 1,
					half,  half + 1, ~0ULL << digits * 28 / 52,
					~1ULL, ~0ULL };

	return compose(format, index, exponents[index / 2 % 16], fractions[index / 32]);
}

/* The special integers are the sums and differences of two powers of two, give or take one. */
struct pair special_pair(uint32_t bits, enum spin_ieee_operation operation, size_t index)
{
	const uint64_t first = 1ULL << index % 64;
	const uint64_t second = 1ULL << index / 64 % 64;
	const uint64_t sum = (index & 4096 ? first - second : first + second) + index / 16384 - 2;

	if (takes_integer(operation))
		return (struct pair){ index & 8192 ? -sum : sum, 0 };
	return (struct pair){ special_value(format_of(bits), index % SPECIAL_VALUES),
			      special_value(format_of(bits), index / SPECIAL_VALUES) };
}

/* ---- The CPU's answers ---- */

static bool is_nan(const struct format *format, uint64_t a)
{
	return (a & low_ones(format->bits - 1)) > compose(format, 0, format->top, 0);
}

/* C leaves open which of two NaNs comes out, and CPUs differ in the sign of a new one. */
static uint64_t by_nan_rule(const struct format *format, struct pair pair, uint64_t result)
{
	const uint64_t quiet = 1ULL << (format->fraction - 1);

	if (is_nan(format, pair.a) && is_nan(format, pair.b))
		return pair.a | quiet;
#ifndef __x86_64__
	if (is_nan(format, result) && !is_nan(format, pair.a) && !is_nan(format, pair.b))
		return compose(format, 1, format->top, quiet);
#endif
	return result;
}

static uint64_t cpu_compare(double a, double b)
{
	return (a < b) * SPIN_LESS | (a == b) * SPIN_EQUAL | (a > b) * SPIN_GREATER |
	       isunordered(a, b) * SPIN_UNORDERED;
}

static uint64_t cpu_to_int(double a)
{
	if (isnan(a))
		return 0;
	return (uint64_t)(a >= 0x1p63 ? INT64_MAX : a < -0x1p63 ? INT64_MIN : (int64_t)a);
}

static uint64_t cpu_to_uint(double a)
{
	return a >= 0x1p64 ? UINT64_MAX : a > 0 ? (uint64_t)a : 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parts of names. */
#define DEFINE_CPU(type, suffix, other)                                                  \
	static uint64_t cpu_##type(enum spin_ieee_operation operation, struct pair pair) \
	{                                                                                \
		const type a = as_##type(pair.a);                                        \
		const type b = as_##type(pair.b);                                        \
                                                                                         \
		switch (operation) {                                                     \
		case SPIN_IEEE_ADD:                                                      \
			return spin_##type##_to_bits(a + b);                             \
		case SPIN_IEEE_SUBTRACT:                                                 \
			return spin_##type##_to_bits(a - b);                             \
		case SPIN_IEEE_MULTIPLY:                                                 \
			return spin_##type##_to_bits(a * b);                             \
		case SPIN_IEEE_DIVIDE:                                                   \
			return spin_##type##_to_bits(a / b);                             \
		case SPIN_IEEE_MIN:                                                      \
			return spin_##type##_to_bits(fminimum_num##suffix(a, b));        \
		case SPIN_IEEE_MAX:                                                      \
			return spin_##type##_to_bits(fmaximum_num##suffix(a, b));        \
		case SPIN_IEEE_COMPARE:                                                  \
			return cpu_compare(a, b);                                        \
		case SPIN_IEEE_FROM_INT:                                                 \
			return spin_##type##_to_bits((type)(int64_t)pair.a);             \
		case SPIN_IEEE_FROM_UINT:                                                \
			return spin_##type##_to_bits((type)pair.a);                      \
		case SPIN_IEEE_TO_INT:                                                   \
			return cpu_to_int(a);                                            \
		case SPIN_IEEE_TO_UINT:                                                  \
			return cpu_to_uint(a);                                           \
		default:                                                                 \
			return spin_##other##_to_bits((other)a);                         \
		}                                                                        \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_CPU(float, f, double)
DEFINE_CPU(double, , float)

uint64_t cpu_calculate(uint32_t bits, enum spin_ieee_operation operation, struct pair pair)
{
	const uint64_t result =
		bits == 32 ? cpu_float(operation, pair) : cpu_double(operation, pair);

	return operation <= SPIN_IEEE_MAX ? by_nan_rule(format_of(bits), pair, result) : result;
}

void assert_calculated(uint32_t bits, enum spin_ieee_operation operation, struct pair pair,
		       uint64_t result)
{
	const uint64_t expected = cpu_calculate(bits, operation, pair);

	if (result != expected)
		fail_msg("binary%u operation %u on %#" PRIx64 " and %#" PRIx64 " gives %#" PRIx64
			 ", and the CPU %#" PRIx64,
			 bits, operation, pair.a, pair.b, result, expected);
}

/* ---- Accumulates ---- */

static bool is_complex(struct spinet_combination how)
{
	return how.element >= SPINET_FLOAT_COMPLEX;
}

/* Of an element, or of each part of a complex one. */
static uint32_t size_of_number(struct spinet_combination how)
{
	return spinet_element_size(how.element) / (is_complex(how) ? 2 : 1);
}

static enum spin_ieee_operation ieee_operation(struct spinet_combination how)
{
	static const enum spin_ieee_operation operations[] = { SPIN_IEEE_ADD, SPIN_IEEE_MULTIPLY,
							       SPIN_IEEE_MIN, SPIN_IEEE_MAX };

	return operations[how.operation];
}

static uint64_t number_at(const void *bytes, size_t at, uint32_t size)
{
	uint64_t number = 0;

	memcpy(&number, (const uint8_t *)bytes + at, size);
	return number;
}

static struct pair seeded_integers(uint32_t bits, uint64_t *seed)
{
	const uint64_t a = seeded_digits(bits, seed);

	return (struct pair){ a, seeded_digits(bits, seed) ^ (seeded_word(seed) % 2 ? a : 0) };
}

void seeded_elements(struct spinet_combination how, void *target, void *operands, size_t length,
		     uint64_t seed)
{
	const uint32_t size = size_of_number(how);

	for (size_t at = 0; at < length; at += size) {
		/* Near exponents, so that a complex product's terms round and cancel in their sum.
		 */
		const bool is_tame = is_complex(how) && at / 64 % 2;
		struct pair pair = how.element <= SPINET_INT64 ?
					   seeded_integers(8 * size, &seed) :
					   seeded_pair(8 * size, ieee_operation(how), &seed);

		if (is_tame) {
			const struct format *format = format_of(8 * size);

			pair.a = compose(format, pair.a >> 3, format->bias, pair.a);
			pair.b = compose(format, pair.b >> 3, format->bias, pair.b);
		}
		memcpy((uint8_t *)target + at, &pair.a, size);
		memcpy((uint8_t *)operands + at, &pair.b, size);
	}
}

static uint64_t cpu_integers(struct spinet_combination how, struct pair pair)
{
	const uint32_t unused = 64 - 8 * size_of_number(how);
	const bool is_less = how.element >= SPINET_INT8 ?
				     (int64_t)(pair.a << unused) < (int64_t)(pair.b << unused) :
				     pair.a < pair.b;
	const uint64_t results[] = {
		[SPINET_SUM] = pair.a + pair.b,		  [SPINET_PRODUCT] = pair.a * pair.b,
		[SPINET_MIN] = is_less ? pair.a : pair.b, [SPINET_MAX] = is_less ? pair.b : pair.a,
		[SPINET_AND] = pair.a & pair.b,		  [SPINET_OR] = pair.a | pair.b,
		[SPINET_XOR] = pair.a ^ pair.b,
	};

	return results[how.operation];
}

static uint64_t cpu_product(uint32_t size, uint64_t a, uint64_t b)
{
	return cpu_calculate(8 * size, SPIN_IEEE_MULTIPLY, (struct pair){ a, b });
}

static void cpu_complex_product(uint32_t size, uint8_t *target, const uint8_t *operand)
{
	const uint64_t a = number_at(target, 0, size);
	const uint64_t b = number_at(target, size, size);
	const uint64_t c = number_at(operand, 0, size);
	const uint64_t d = number_at(operand, size, size);
	const struct pair reals = { cpu_product(size, a, c), cpu_product(size, b, d) };
	const struct pair imaginaries = { cpu_product(size, a, d), cpu_product(size, b, c) };

	memcpy(target, &(uint64_t){ cpu_calculate(8 * size, SPIN_IEEE_SUBTRACT, reals) }, size);
	memcpy(target + size, &(uint64_t){ cpu_calculate(8 * size, SPIN_IEEE_ADD, imaginaries) },
	       size);
}

static void cpu_combine(struct spinet_combination how, uint8_t *target, const uint8_t *operand)
{
	const uint32_t size = size_of_number(how);

	if (is_complex(how) && how.operation == SPINET_PRODUCT)
		return cpu_complex_product(size, target, operand);
	for (size_t at = 0; at < spinet_element_size(how.element); at += size) {
		const struct pair pair = { number_at(target, at, size),
					   number_at(operand, at, size) };
		const uint64_t result = how.element <= SPINET_INT64 ?
						cpu_integers(how, pair) :
						cpu_calculate(8 * size, ieee_operation(how), pair);

		memcpy(target + at, &result, size);
	}
}

void cpu_accumulate(struct spinet_combination how, void *target, const void *operands,
		    size_t length)
{
	for (size_t at = 0; at < length; at += spinet_element_size(how.element))
		cpu_combine(how, (uint8_t *)target + at, (const uint8_t *)operands + at);
}

void assert_accumulated(struct spinet_combination how, const void *bytes, const void *expected,
			size_t length)
{
	for (size_t at = 0; at < length; at++)
		if (number_at(bytes, at, 1) != number_at(expected, at, 1))
			fail_msg("operator %u on element %u: byte %zu of %zu is %#" PRIx64
				 ", and the CPU's %#" PRIx64,
				 how.operation, how.element, at, length, number_at(bytes, at, 1),
				 number_at(expected, at, 1));
}
