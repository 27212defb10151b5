/* The text form of datatypes, their measures, and what is refused. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "datatype/type.h"

static void measures_follow_mpi(void **state)
{
	static const struct {
		const char *text;
		uint64_t size, span, extent;
		int64_t lower_bound;
		uint32_t depth;
	} cases[] = {
		{ "double", 8, 8, 8, 0, 0 },
		{ "vector(1024, 2, 8, double)", 16384, 65488, 65488, 0, 1 },
		{ "\xef\xbb\xbf VECTOR (\r\n1024 ,2,\t8, MPI_Double )\n", 16384, 65488, 65488, 0,
		  1 },
		{ "MPI_Type_create_hvector(4, 1, 4096, contiguous(3, float))", 48, 12300, 12300, 0,
		  1 },
		{ "hvector(2, 1, 9, double)", 16, 17, 24, 0, 1 },
		{ "contiguous(2, hvector(2, 1, 9, double))", 32, 41, 48, 0, 2 },
		{ "vector(3, 1, -2, int32)", 12, 20, 20, -16, 1 },
		{ "vector(4, 3, 3, contiguous(5, byte))", 60, 60, 60, 0, 0 },
		{ "hvector(5, 1, 64, vector(4, 1, 2, double))", 160, 312, 312, 0, 1 },
		{ "vector(0, 2, 8, double)", 0, 0, 0, 0, 0 },
		{ "hvector(7, 2, 8, contiguous(0, int))", 0, 0, 0, 0, 0 },
		{ "vector(1, 1, 9223372036854775807, int)", 4, 4, 4, 0, 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

		if (spinet_datatype_parse(cases[i].text, &type) < 0)
			fail_msg("%s: %s", cases[i].text, spinet_error());
		assert_int_equal(spinet_datatype_size(type), cases[i].size);
		assert_int_equal(spinet_datatype_span(type), cases[i].span);
		assert_int_equal(spinet_datatype_extent(type), cases[i].extent);
		assert_int_equal(spinet_datatype_lower_bound(type), cases[i].lower_bound);
		assert_int_equal(type->depth, cases[i].depth);
	}
}

static void errors_give_position_and_cause(void **state)
{
	static const struct {
		const char *text;
		int error;
		const char *message;
	} cases[] = {
		{ "", EINVAL, "line 1, column 1: expected a type, but the text ends" },
		{ "vector(1, 2, double)", EINVAL, "column 14: expected a stride, but found 'd'" },
		{ "vector(1, 2, 3,\n  dubble)", EINVAL, "line 2, column 3: unknown type 'dubble'" },
		{ "contiguous(2, int", EINVAL, "column 18: expected ')'" },
		{ "contiguous(2.5, int)", EINVAL, "column 13: expected ','" },
		{ "int int", EINVAL, "column 5: expected nothing after the type" },
		{ "\xff", EINVAL, "found the byte 0xff" },
		{ "vector(2, -1, 3, int)", EINVAL, "column 11: a block length cannot be negative" },
		{ "contiguous(9223372036854775808, int)", EOVERFLOW, "column 12: the number" },
		{ "contiguous(2, contiguous(4611686018427387904, int))", EOVERFLOW, "column 15: " },
		{ "vector(2, 1, 4611686018427387904, int)", EOVERFLOW, "63 bits" },
		{ "hvector(2, 1, -9223372036854775808, int)", EOVERFLOW, "63 bits" },
		{ "hvector(2, 1, 9223372036854775803, int)", EOVERFLOW, "63 bits" },
		{ "contiguous(2, indexed([1], [0], int))", ENOTSUP,
		  "15: indexed is not supported" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct spinet_datatype *type;

		assert_int_equal(spinet_datatype_parse(cases[i].text, &type), -cases[i].error);
		if (!strstr(spinet_error(), cases[i].message))
			fail_msg("%s: %s", cases[i].text, spinet_error());
	}
}

static int parse_nested(const char *opening, size_t depth)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	AUTO_FREE char *text = calloc(depth + 1, strlen(opening) + 1);
	char *end = text;

	assert_non_null(text);
	for (size_t i = 0; i < depth; i++)
		end = stpcpy(end, opening);
	memset(stpcpy(end, "int"), ')', depth);
	return spinet_datatype_parse(text, &type);
}

static void depth_counts_after_merging(void **state)
{
	(void)state;
	assert_int_equal(parse_nested("vector(2, 1, 2, ", 16), 0);
	assert_int_equal(parse_nested("vector(2, 1, 2, ", 17), -E2BIG);
	assert_int_equal(parse_nested("contiguous(2, ", 30), 0);
	assert_int_equal(parse_nested("contiguous(1, ", 100000), -E2BIG);
}

static void only_types_that_can_receive_pass(void **state)
{
	static const struct {
		const char *text;
		uint64_t origin;
		int error;
	} cases[] = {
		{ "vector(4, 3, 2, int)", 0, EINVAL },
		{ "hvector(1000000000000, 1, 0, byte)", 0, EINVAL },
		{ "hvector(2, 1, 4, hvector(3, 1, 2, byte))", 0, EINVAL },
		{ "hvector(2, 1, 3, hvector(3, 1, 2, byte))", 0, 0 },
		{ "hvector(4096, 1, 8, vector(4096, 1, 4096, double))", 0, 0 },
		{ "hvector(1000, 1, 1001, hvector(1001, 1, 1000, byte))", 0, 0 },
		{ "hvector(1001, 1, 1001, hvector(1002, 1, 1000, byte))", 0, EINVAL },
		{ "vector(3, 1, -2, int)", 15, ERANGE },
		{ "vector(3, 1, -2, int)", 16, 0 },
		{ "hvector(2, 1, 68719476736, byte)", 0, ERANGE },
		{ "int", UINT64_MAX - 1, ERANGE },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

		assert_int_equal(spinet_datatype_parse(cases[i].text, &type), 0);
		if (spinet_datatype_check(type, cases[i].origin) != -cases[i].error)
			fail_msg("wrong verdict on %s", cases[i].text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(measures_follow_mpi),
		cmocka_unit_test(errors_give_position_and_cause),
		cmocka_unit_test(depth_counts_after_merging),
		cmocka_unit_test(only_types_that_can_receive_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
