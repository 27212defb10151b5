/* Parameters, declarations, and state by field name. */
#include <string.h>

#include "function/private.h"
#include "support/function_source.h"

#define PARAMETERS                                                                       \
	"enum mode { SLOW = -1, FAST = 4 }; SPIN_PARAMETER(enum mode, mode, SLOW); "     \
	"SPIN_PARAMETER(uint8_t, u8, 1); SPIN_PARAMETER(int16_t, s16, -2); "             \
	"SPIN_PARAMETER(uint64_t, u64, 0); SPIN_PARAMETER(int64_t, s64, 0); "            \
	"SPIN_PARAMETER(bool, on, true); SPIN_ARRAY_PARAMETER(char, name, 4, \"abc\"); " \
	"SPIN_ARRAY_PARAMETER(uint8_t, key, 3, { 1 }); SPIN_ARRAY_PARAMETER(int, list, 2, {});"

static const char *const accepted[][2] = {
	{ "u8=255", "255" },
	{ "u8=0xfE", "254" },
	{ "u8=010", "10" },
	{ "s16=-32K", "-32768" },
	{ "s16=32767", "32767" },
	{ "u64=3G", "3221225472" },
	{ "u64=18446744073709551615", "'18446744073709551615'" },
	{ "s64=-9223372036854775808", "-9223372036854775808" },
	{ "on=false", "false" },
	{ "on=1", "true" },
	{ "mode=FAST", "'FAST'" },
	{ "mode=slow", "'SLOW'" },
	{ "name=a=cd", "'a=cd'" },
	{ "name=", "''" },
	{ "key=0xA1b2c3", "'a1b2c3'" },
	{ "key=ff", "'ff0000'" },
	{ "list=-1,2K", "[-1, 2048]" },
};

static const char *const refused[][2] = {
	{ "u8=256", "from 0 to 255" },
	{ "u8=-1", "from 0 to 255" },
	{ "u8=", "an integer" },
	{ "u8=0x", "an integer" },
	{ "u8= 1", "an integer" },
	{ "u8=1.5", "an integer" },
	{ "s16=32K", "from -32768 to 32767" },
	{ "u64=1KB", "an integer" },
	{ "u64=18446744073709551616", "an integer" },
	{ "u64=17179869184G", "an integer" },
	{ "on=2", "true or false" },
	{ "mode=4", "one of SLOW, FAST" },
	{ "name=abcde", "up to 4 bytes" },
	{ "name=\xff", "not UTF-8" },
	{ "key=abc", "hexadecimal" },
	{ "key=01020304", "up to 3 bytes" },
	{ "key=01zz", "hexadecimal" },
	{ "list=1,2,3", "up to 2 values" },
	{ "list=1,x", "an integer" },
	{ "u=1", "it has mode, u8, s16, u64, s64, on, name, key, list" },
	{ "u8", "KEY=VALUE" },
};

static void expect_parameter(struct spinet_function *function, const char *const row[2])
{
	AUTO_FREE char *name = strndup(row[0], strcspn(row[0], "="));
	json_t *values;

	if (spinet_function_set(function, row[0]) < 0)
		fail_msg("%s", spinet_error());
	values = function_parameters(function);
	expect_json(json_incref(json_object_get(values, name)), row[1]);
	json_decref(values);
}

static void test_parameters(void **state)
{
	(void)state;
	for (const char *const *compiler = tested_compilers; *compiler; compiler++) {
		AUTO_OPENED struct spinet_function *function = NULL;

		assert_int_equal(open_handler(*compiler, PARAMETERS, "return 0;", &function), 0);
		for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
			expect_function_error(spinet_function_set(function, refused[i][0]),
					      "f.c: ", refused[i][1]);
		expect_json(function_parameters(function),
			    "{'mode': 'SLOW', 'u8': 1, 's16': -2, 'u64': 0, 's64': 0, 'on': true, "
			    "'name': 'abc', 'key': '010000', 'list': [0, 0]}");
		for (size_t i = 0; i < ARRAY_SIZE(accepted); i++)
			expect_parameter(function, accepted[i]);
		assert_int_equal(json_array_size(function_assignments(function)),
				 ARRAY_SIZE(accepted));
	}
}

static void test_short_lists_leave_only_choices(void **state)
{
	AUTO_OPENED struct spinet_function *function =
		must_open_handler("enum a { A = 1 }; SPIN_ARRAY_PARAMETER(enum a, a, 2, { A, A }); "
				  "enum b { B, C }; SPIN_ARRAY_PARAMETER(enum b, b, 2, { C, C });",
				  "return 0;");

	(void)state;
	expect_function_error(spinet_function_set(function, "a=A"), "f.c: ", "all 2 values");
	expect_parameter(function, (const char *[]){ "a=A,A", "['A', 'A']" });
	expect_parameter(function, (const char *[]){ "b=C", "['C', 'B']" });
}

static void test_call_parameters_and_secrets(void **state)
{
	static const char declarations[] =
		"struct c { SPIN_SECRET(4) key; SPIN_BYTES(3) salt; uint16_t rounds; }; "
		"SPIN_CALL_PARAMETERS(struct c, { .rounds = 20 }); SPIN_PARAMETER(int, fixed, 0);";
	static const uint8_t expected[20] = { 2, 0, 0, 0,    0xc0, 0xde, 0, 0, 1,
					      0, 0, 0, 0xff, 0,	   0,	 0, 7 };
	size_t size;

	(void)state;
	for (const char *const *compiler = tested_compilers; *compiler; compiler++) {
		AUTO_OPENED struct spinet_function *function = NULL;

		assert_int_equal(open_handler(*compiler, declarations, "return 0;", &function), 0);
		expect_json(function_parameters(function),
			    "{'key': '', 'salt': '', 'rounds': 20, 'fixed': 0}");
		expect_function_error(spinet_function_set(function, "key=c0dec0dec0"),
				      "f.c: ", "up to 4 bytes");
		assert_null(strstr(spinet_error(), "c0de"));
		expect_parameter(function, (const char *[]){ "key=11223344", "'(secret)'" });
		expect_parameter(function, (const char *[]){ "key=c0de", "'(secret)'" });
		expect_parameter(function, (const char *[]){ "salt=ff", "'ff'" });
		expect_parameter(function, (const char *[]){ "rounds=7", "7" });
		assert_memory_equal(function_call_parameters(function, &size), expected,
				    sizeof(expected));
		assert_false(function_sets_constants(function));
		expect_parameter(function, (const char *[]){ "fixed=1", "1" });
		assert_true(function_sets_constants(function));
	}
}

static void test_call_parameters_that_cannot_be_set(void **state)
{
	static const char *const rows[][2] = {
		{ "SPIN_CALL_PARAMETERS(int, 0);", "takes a struct" },
		{ "struct c { int a : 3; }; SPIN_CALL_PARAMETERS(struct c, {});",
		  "parameter a has a type" },
		{ "struct c { int a; }; SPIN_CALL_PARAMETERS(struct c, {}); SPIN_PARAMETER(int, a, 0);",
		  "two parameters are named a" },
	};
	struct spinet_function *function;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		expect_function_error(open_handler(NULL, rows[i][0], "return 0;", &function),
				      "f.c:2", rows[i][1]);
}

static void test_description(void **state)
{
	AUTO_OPENED struct spinet_function *function = must_open_handler(
		"SPIN_READS_PAYLOAD; SPIN_IN_ORDER; SPIN_UNIT(64); SPIN_MOST_SENDS(.payload = 2); "
		"SPIN_MOST_EVENTS(.payload = 3); SPIN_MESSAGE_STATE(uint32_t); "
		"struct s { char name[2][3]; }; SPIN_ATTACHMENT_STATE(struct s); "
		"enum e { A, B }; SPIN_PARAMETER(enum e, e, B);",
		"return 0;");
	AUTO_FREE char *text = NULL;

	(void)state;
	assert_int_equal(spinet_function_describe(function, &text), 0);
	expect_json(json_loads(text, 0, NULL),
		    "{'name': 'f.c', 'api': 1, "
		    "'handlers': {'payload': {'stack': 32, 'sends': 2, 'events': 3}}, "
		    "'payload': 'reads', 'in_order': true, 'unit': 64, "
		    "'parameters': {'e': {'type': 'enum', 'value': 'B', 'choices': ['A', 'B']}}, "
		    "'state': {'message': {'size': 4, 'fields': {'value': 'uint32_t'}}, "
		    "'attachment': {'size': 6, 'fields': {'name': 'char[2][3]'}}}}");
}

static struct shape *shape_of(const char *compiler, const char *fields)
{
	AUTO_OPENED struct spinet_function *function = NULL;
	char declarations[1024];

	snprintf(declarations, sizeof(declarations),
		 "struct s { %s }; SPIN_MESSAGE_STATE(struct s);", fields);
	if (open_handler(compiler, declarations, "return 0;", &function) < 0)
		fail_msg("%s", spinet_error());
	return shape_from_btf(function->object.btf, function->state_types[STATE_MESSAGE]);
}

/* The same fields for this compiler and for the BPF one. */
#define QUOTED(...)  #__VA_ARGS__
#define TEXT_OF(...) QUOTED(__VA_ARGS__)
/* clang-format off */
#define FIELDS                                                                      \
	uint64_t huge; int8_t small; bool flag; enum { RED, GREEN } color, odd;     \
	int32_t low : 3; uint32_t : 2; uint32_t high : 9; char text[4]; char bad[3]; \
	union { uint16_t both; uint8_t halves[2]; }; struct { int x; } points[2]; double ratio;
/* clang-format on */

static void test_state_as_json(void **state)
{
	const struct {
		FIELDS
	} value = {
		.huge = UINT64_MAX,
		.small = -3,
		.flag = true,
		.color = GREEN,
		.odd = 9,
		.low = -2,
		.high = 300,
		.text = { 'f', 'u', 'l', 'l' },
		.bad = "a\xc3",
		.halves = { 1, 1 },
		.points = { { 5 }, { -6 } },
		.ratio = 0.5,
	};

	(void)state;
	for (const char *const *compiler = tested_compilers; *compiler; compiler++) {
		AUTO(shape_free) struct shape *shape = shape_of(*compiler, TEXT_OF(FIELDS));

		assert_int_equal(shape->size, sizeof(value));
		expect_json(shape_value(shape, &value),
			    "{'huge': '18446744073709551615', 'small': -3, 'flag': true, "
			    "'color': 'GREEN', 'odd': 9, 'low': -2, 'high': 300, 'text': 'full', "
			    "'bad': 'a\xef\xbf\xbd', 'both': 257, 'halves': [1, 1], "
			    "'points': [{'x': 5}, {'x': -6}], 'ratio': 0.5}");
	}
}

static bool is_same_layout(const char *first, const char *second)
{
	AUTO(shape_free) struct shape *one = shape_of(tested_compilers[0], first);
	AUTO(shape_free) struct shape *other = shape_of(tested_compilers[1], second);

	return shape_equal(one, other);
}

static void test_state_hides_secrets(void **state)
{
	static const uint32_t words[] = { 4, 0xc0dec0de, 5 };
	AUTO(shape_free) struct shape *shape = shape_of(NULL, "SPIN_SECRET(4) key; int uses;");

	(void)state;
	expect_json(shape_value(shape, words), "{'key': '(secret)', 'uses': 5}");
}

static void test_layouts(void **state)
{
	(void)state;
	assert_true(is_same_layout(TEXT_OF(FIELDS), TEXT_OF(FIELDS)));
	assert_true(is_same_layout("uint32_t a;", "volatile unsigned int a;"));
	assert_true(is_same_layout("enum { A = -1 } a;", "enum { A = -1, B } a;"));
	assert_false(is_same_layout("int a, b;", "int b, a;"));
	assert_false(is_same_layout("int a;", "unsigned int a;"));
	assert_false(is_same_layout("int a : 3;", "int a : 4;"));
	assert_false(is_same_layout("uint32_t a[2];", "uint16_t a[4];"));
	assert_false(is_same_layout("struct { int x; } a;", "struct { int y; } a;"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_parameters),
		cmocka_unit_test(test_short_lists_leave_only_choices),
		cmocka_unit_test(test_call_parameters_and_secrets),
		cmocka_unit_test(test_call_parameters_that_cannot_be_set),
		cmocka_unit_test(test_description),
		cmocka_unit_test(test_state_as_json),
		cmocka_unit_test(test_state_hides_secrets),
		cmocka_unit_test(test_layouts),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
