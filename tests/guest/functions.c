/* Every function in the tree passes this kernel's verifier with room to spare, whichever compiler
 * built it. */
#include <glob.h>
#include <string.h>

#include "support/function_refusals.h"
#include "support/function_source.h"
#include "support/verifier_cost.h"

/* With a budget the verifier walks all that it does without one, and more. */
#define BUDGET_NS 1000

static bool loads_as(const char *name, struct function_load_options how)
{
	AUTO_OPENED struct spinet_function *function = NULL;
	AUTO_LOADED struct loaded_function loaded = { -1, { -1, -1, -1 } };
	char label[256];

	snprintf(label, sizeof(label), "%s, on %s", basename(name),
		 how.on_flow ? "a flow" : "connections");
	if (spinet_function_open(name, NULL, &function) == 0 &&
	    function_load(function, &how, &loaded) == 0)
		return verifier_cost_is_modest(loaded.program, label);
	print_error("%s: %s\n", label, spinet_error());
	return false;
}

static void test_shipped(void **state)
{
	size_t failures = 0;

	(void)state;
	assert_non_null(spinet_shipped_function(0));
	for (size_t i = 0; spinet_shipped_function(i); i++) {
		failures += !loads_as(spinet_shipped_function(i), (struct function_load_options){});
		failures += !loads_as(spinet_shipped_function(i),
				      (struct function_load_options){ .on_flow = true });
	}
	assert_int_equal(failures, 0);
}

/* make builds the examples and tests/guest/handlers with each compiler, the shipped with the other.
 */
static void assert_objects_load(const char *names, bool on_flow)
{
	const struct function_load_options how = { .on_flow = on_flow, .budget_ns = BUDGET_NS };
	const char *binary = getenv("SPINET");
	size_t failures = 0;
	char pattern[4096];
	glob_t found;

	assert_non_null(binary);
	snprintf(pattern, sizeof(pattern), "%.*sfunctions/%s.o", (int)(basename(binary) - binary),
		 binary, names);
	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		failures += !loads_as(found.gl_pathv[i], how);
	globfree(&found);
	assert_int_equal(failures, 0);
}

/* The part of the next that CI has time for. */
static void test_every_call(void **state)
{
	(void)state;
	assert_objects_load("clang-14-tests-guest-*", false);
}

static void test_objects(void **state)
{
	(void)state;
	assert_objects_load("*", false);
	assert_objects_load("*", true);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_shipped),		cmocka_unit_test(test_every_call),
		cmocka_unit_test(test_objects),		cmocka_unit_test(test_verifier_refusals),
		cmocka_unit_test(test_unbounded_loops),
	};

	cmocka_set_test_filter(count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
