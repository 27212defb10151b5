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
		uint64_t size, span;
		int64_t extent, lower_bound;
		uint64_t blocks;
	} cases[] = {
		{ "double", 8, 8, 8, 0, 1 },
		{ "vector(1024, 2, 8, double)", 16384, 65488, 65488, 0, 1024 },
		{ "\xef\xbb\xbf VECTOR (\r\n1024 ,2,\t8,\xc2\xa0MPI_Double )\n", 16384, 65488,
		  65488, 0, 1024 },
		{ "MPI_Type_create_hvector(4, 1, 4096, contiguous(3, float))", 48, 12300, 12300, 0,
		  4 },
		{ "hvector(2, 1, 9, double)", 16, 17, 24, 0, 2 },
		{ "vector(3, 1, -2, int32)", 12, 20, 20, -16, 3 },
		{ "hvector(3, 1, -1, byte)", 3, 3, 3, -2, 3 },
		{ "vector(0, 2, 8, double)", 0, 0, 0, 0, 0 },
		{ "struct([], [], [])", 0, 0, 0, 0, 0 },
		{ "vector(1, 1, 9223372036854775807, int)", 4, 4, 4, 0, 1 },
		{ "indexed([2, 0, 1], [0, 99, 5], int)", 12, 24, 24, 0, 2 },
		{ "struct([1, 1], [0, 8], [double, char])", 9, 9, 16, 0, 1 },
		{ "struct([1, 1], [0, 64], [resized(int, -4, 12), int])", 8, 68, 12, -4, 2 },
		{ "contiguous(3, resized(int, 0, -8))", 12, 20, 8, -16, 3 },
		{ "subarray([8, 9], [4, 3], [2, 2], MPI_ORDER_C, double)", 96, 240, 576, 0, 4 },
		{ "subarray([8, 9], [4, 3], [2, 2], Fortran, double)", 96, 160, 576, 0, 3 },
		{ "subarray([8], [0], [8], c, int)", 0, 0, 32, 0, 0 },
		{ "darray(2, 1, [7], [cyclic], [2], [2], c, int)", 12, 20, 28, 0, 2 },
		{ "darray(2, 1, [7], [MPI_DISTRIBUTE_BLOCK], [MPI_DISTRIBUTE_DFLT_DARG], [2], c, int)",
		  12, 12, 28, 0, 1 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

		if (spinet_datatype_parse(cases[i].text, &type) < 0)
			fail_msg("%s: %s", cases[i].text, spinet_error());
		if (spinet_datatype_size(type) != cases[i].size ||
		    spinet_datatype_true_extent(type) != cases[i].span ||
		    spinet_datatype_extent(type) != cases[i].extent ||
		    spinet_datatype_lower_bound(type) != cases[i].lower_bound ||
		    spinet_datatype_blocks(type) != cases[i].blocks)
			fail_msg("wrong measures of %s", cases[i].text);
	}
}

static void the_strategy_follows_the_data_not_its_spelling(void **state)
{
	static const char *const cases[][2] = {
		{ "vector(4, 3, 3, contiguous(5, byte))", "contiguous" },
		{ "struct([1, 1], [0, 4], [int, float])", "contiguous" },
		{ "hvector(5, 1, 64, vector(4, 1, 2, double))", "20 strided by 16 B of 8 B" },
		{ "indexed([1, 1], [0, 1], vector(20, 2, 4, resized(int, 0, 4)))",
		  "2 strided by 312 B of 20 strided" },
		{ "subarray([100, 100], [20, 30], [2, 2], c, byte)",
		  "20 strided by 100 B of 30 B" },
		{ "indexed_block(3, [9, 0, 4], int)", "3 indexed of 12 B" },
		{ "hindexed([1, 100], [0, 7], byte)", "a table of" },
		{ "struct([1, 1], [0, 9], [int, vector(99, 1, 2, int)])",
		  "2 mixed parts of (4 B; 99 strided by 8 B of 4 B)" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
		AUTO_FREE char *json = NULL;

		assert_int_equal(spinet_datatype_parse(cases[i][0], &type), 0);
		assert_int_equal(spinet_datatype_describe(type, &json), 0);
		if (!strstr(json, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], json);
	}
}

/* Each level has the one below twice, so a copy of it for each use would never end. */
static void a_layout_follows_the_description(void **state)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

	(void)state;
	assert_int_equal(spinet_datatype_parse("vector(1000000000, 1, 2, double)", &type), 0);
	assert_in_range(spinet_datatype_layout_size(type), 1, 256);
	spinet_datatype_free(take_pointer(&type));

	assert_int_equal(spinet_datatype_basic("byte", &type), 0);
	for (int level = 0; level < 33; level++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *inner = take_pointer(&type);
		AUTO(spinet_datatype_free) struct spinet_datatype *byte = NULL;
		const int64_t extent = spinet_datatype_extent(inner);

		assert_int_equal(spinet_datatype_basic("byte", &byte), 0);
		assert_int_equal(spinet_datatype_struct(
					 3, (const uint64_t[]){ 1, 1, 1 },
					 (const int64_t[]){ extent + 1, extent, 0 },
					 (const struct spinet_datatype *[]){ inner, byte, inner },
					 &type),
				 0);
	}
	assert_true(spinet_datatype_blocks(type) > 1ULL << 33);
	assert_in_range(spinet_datatype_layout_size(type), 1, 128 << 10);
	assert_int_equal(spinet_datatype_check(type, 0, 1), 0);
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
		{ "indexed(2, [1, 1], [0, 4], int)", EINVAL, "column 9: expected a list" },
		{ "indexed([1 1], [0, 4], int)", EINVAL, "column 12: expected ',' or ']'" },
		{ "indexed([1, 1], [0], int)", EINVAL,
		  "column 17: this list has a length of 1, but" },
		{ "struct([1], [0], [int, int])", EINVAL,
		  "column 18: this list has a length of 2" },
		{ "struct([1], [0], [4])", EINVAL, "column 19: expected a type, but found '4'" },
		{ "indexed([1], [4611686018427387904], int)", EOVERFLOW, "63 bits" },
		{ "resized(int, 1, 9223372036854775807)", EOVERFLOW, "63 bits" },
		{ "subarray([4], [2], [1], rows, int)", EINVAL, "column 25: expected an order" },
		{ "subarray([4, 4], [2, 2], [1, 3], c, int)", EINVAL,
		  "in dimension 2, 2 elements" },
		{ "subarray([], [], [], c, int)", EINVAL, "at least one dimension" },
		{ "subarray([4294967296, 4294967296], [1, 1], [0, 0], c, int)", EOVERFLOW,
		  "63 bits" },
		{ "darray(2, 2, [8], [block], [4], [2], c, int)", EINVAL, "no rank 2" },
		{ "darray(2, 0, [8], [block], [4], [0], c, int)", EINVAL, "do not multiply to 2" },
		{ "darray(2, 0, [8], [block], [3], [2], c, int)", EINVAL, "do not cover 8" },
		{ "darray(2, 0, [8], [cyclic], [0], [2], c, int)", EINVAL, "cannot be 0" },
		{ "darray(2, 0, [8], [none], [1], [2], c, int)", EINVAL, "not distributed" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct spinet_datatype *type;

		assert_int_equal(spinet_datatype_parse(cases[i].text, &type), -cases[i].error);
		if (!strstr(spinet_error(), cases[i].message))
			fail_msg("%s: %s", cases[i].text, spinet_error());
	}
}

static int parse_nested(const char *opening, const char *closing, size_t depth)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	AUTO_FREE char *text = calloc(depth + 1, strlen(opening) + strlen(closing));
	char *end = text;

	assert_non_null(text);
	for (size_t i = 0; i < depth; i++)
		end = stpcpy(end, opening);
	end = stpcpy(end, "int");
	for (size_t i = 0; i < depth; i++)
		end = stpcpy(end, closing);
	return spinet_datatype_parse(text, &type);
}

static void nesting_has_limits(void **state)
{
	(void)state;
	assert_int_equal(parse_nested("vector(2, 1, 2, ", ")", 32), 0);
	assert_int_equal(parse_nested("struct([1, 1], [0, 9], [int, ", "])", 80), 0);
	assert_int_equal(parse_nested("struct([1, 1], [0, 9], [int, ", "])", 90), -E2BIG);
	assert_non_null(strstr(spinet_error(), "nests too deep"));
	assert_int_equal(parse_nested("dup(", ")", 256), 0);
	assert_int_equal(parse_nested("contiguous(1, ", ")", 100000), -E2BIG);
}

/* So many columns interleave that the search gives way to the bitmap. */
static void many_columns_are_checked_exactly(void **state)
{
	enum {
		COLUMNS = 20000
	};
	AUTO(spinet_datatype_free) struct spinet_datatype *column = NULL;
	static int64_t places[COLUMNS];

	(void)state;
	assert_int_equal(spinet_datatype_parse("hvector(5, 1, 160000, double)", &column), 0);
	for (int64_t i = 0; i < COLUMNS; i++)
		places[i] = i * 7 % COLUMNS * 8;
	for (int overlaps = 0; overlaps <= 1; overlaps++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

		places[COLUMNS - 1] += overlaps;
		assert_int_equal(spinet_datatype_hindexed_block(COLUMNS, 1, places, column, &type),
				 0);
		assert_int_equal(spinet_datatype_check(type, 0, 1), overlaps ? -EINVAL : 0);
	}
}

static void only_types_that_can_receive_pass(void **state)
{
	static const struct {
		const char *text;
		int64_t origin;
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
		{ "int", INT64_MAX, ERANGE },
		{ "hindexed([1], [4096], int)", -4096, 0 },
		/* No walk over the blocks of these would end in time. */
		{ "hvector(1000000000, 1, 8, hvector(2, 1, 8000000000, double))", 0, 0 },
		{ "hvector(1000000001, 1, 8, hvector(2, 1, 8000000000, double))", 0, EINVAL },
		{ "struct([1, 1], [0, 1], [vector(4000000000, 1, 4, byte), "
		  "vector(3000000000, 1, 6, byte)])",
		  0, 0 },
		{ "struct([1, 1], [0, 15999999996], [vector(4000000000, 1, 4, byte), "
		  "vector(3000000000, 1, 6, byte)])",
		  0, EINVAL },
		{ "contiguous(1000000000, resized(hindexed([1, 1, 1], [0, 9000000000, 4000000000], "
		  "int), 0, 4))",
		  0, 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

		assert_int_equal(spinet_datatype_parse(cases[i].text, &type), 0);
		if (spinet_datatype_check(type, cases[i].origin, 1) != -cases[i].error)
			fail_msg("wrong verdict on %s", cases[i].text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(measures_follow_mpi),
		cmocka_unit_test(errors_give_position_and_cause),
		cmocka_unit_test(the_strategy_follows_the_data_not_its_spelling),
		cmocka_unit_test(a_layout_follows_the_description),
		cmocka_unit_test(nesting_has_limits),
		cmocka_unit_test(many_columns_are_checked_exactly),
		cmocka_unit_test(only_types_that_can_receive_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
