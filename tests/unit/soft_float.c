/* The runtime's floating point, as it is compiled for a process, against the CPU's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "support/numbers.h"
#include "support/rounds.h"

#define PAIRS ROUNDS(10000000)

static void check(uint32_t bits, enum spin_ieee_operation operation, struct pair pair)
{
	assert_calculated(bits, operation, pair,
			  bits == 32 ? spin_call_binary32(NULL, operation, pair.a, pair.b) :
				       spin_call_binary64(NULL, operation, pair.a, pair.b));
}

static void test_every_pair_of_special_values(void **state SPIN_UNUSED)
{
	for (uint32_t bits = 32; bits <= 64; bits += 32)
		for (uint32_t operation = 0; operation < IEEE_OPERATIONS; operation++)
			for (size_t i = 0; i < SPECIAL_PAIRS; i++)
				check(bits, operation, special_pair(bits, operation, i));
}

/* The four that round get all the pairs, and the others a tenth each. */
static void test_seeded_operands(void **state SPIN_UNUSED)
{
	for (uint32_t bits = 32; bits <= 64; bits += 32) {
		for (uint32_t operation = 0; operation < IEEE_OPERATIONS; operation++) {
			const size_t count = operation <= SPIN_IEEE_DIVIDE ? PAIRS : PAIRS / 10;
			uint64_t seed = bits + operation;

			for (size_t i = 0; i < count; i++)
				check(bits, operation, seeded_pair(bits, operation, &seed));
		}
	}
}

static bool is_tie(__float128 exact, double rounded)
{
	const __float128 other = 2 * exact - rounded;

	return isfinite(rounded) && exact != rounded && other == (double)other;
}

/* Uniform bits would almost never meet these cases, so the operands must be seen to. */
static void test_the_operands_reach_the_edges(void **state SPIN_UNUSED)
{
	for (uint32_t operation = 0; operation <= SPIN_IEEE_DIVIDE; operation++) {
		size_t ties = 0;
		size_t subnormal = 0;
		size_t overflowed = 0;
		size_t cancelled = 0;
		uint64_t seed = 1;

		for (size_t i = 0; i < 100000; i++) {
			const struct pair pair = seeded_pair(64, operation, &seed);
			const __float128 a = as_double(pair.a);
			const __float128 b = as_double(pair.b);
			const __float128 exact[] = { a + b, a - b, a * b, a / b };
			const double result = as_double(cpu_calculate(64, operation, pair));

			ties += is_tie(exact[operation], result);
			subnormal += fpclassify(result) == FP_SUBNORMAL;
			overflowed += isinf(result) && isnormal((double)a) && isnormal((double)b);
			cancelled += result != 0 && fabs(result) < fabs((double)a) * 0x1p-30;
		}
		assert_in_range(ties, 50, 50000);
		assert_in_range(subnormal, 500, 50000);
		assert_in_range(overflowed, 500, 50000);
		assert_in_range(cancelled, 500, 50000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_pair_of_special_values),
		cmocka_unit_test(test_seeded_operands),
		cmocka_unit_test(test_the_operands_reach_the_edges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
