/* Every function in the tree passes this kernel's verifier with room to spare, whichever compiler
 * built it. */
#include <glob.h>
#include <string.h>

#include "support/function_refusals.h"
#include "support/function_source.h"
#include "support/verifier_cost.h"

/* With a budget the verifier walks all that it does without one, and more. */
#define BUDGET_NS 1000

static bool loads(const char *name, uint32_t budget_ns)
{
	AUTO_OPENED struct spinet_function *function = NULL;
	int error = spinet_function_open(name, NULL, &function);
	bool is_modest = true;

	for (int on_flow = 0; !error && on_flow <= 1; on_flow++) {
		const struct function_load_options how = { .on_flow = on_flow,
							   .budget_ns = budget_ns };
		AUTO_LOADED struct loaded_function loaded;
		char label[256];

		snprintf(label, sizeof(label), "%s, on %s", basename(name),
			 on_flow ? "a flow" : "connections");
		error = function_load(function, &how, &loaded);
		is_modest &= error || verifier_cost_is_modest(loaded.program, label);
	}
	if (error)
		print_error("%s: %s\n", name, spinet_error());
	return !error && is_modest;
}

static void test_shipped(void **state)
{
	size_t failures = 0;

	(void)state;
	assert_non_null(spinet_shipped_function(0));
	for (size_t i = 0; spinet_shipped_function(i); i++)
		failures += !loads(spinet_shipped_function(i), 0);
	assert_int_equal(failures, 0);
}

/* make builds the examples and tests/guest/handlers with each compiler, the shipped with the other.
 */
static void test_objects(void **state)
{
	const char *binary = getenv("SPINET");
	size_t failures = 0;
	char pattern[4096];
	glob_t found;

	(void)state;
	assert_non_null(binary);
	snprintf(pattern, sizeof(pattern), "%.*sfunctions/*.o", (int)(basename(binary) - binary),
		 binary);
	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		failures += !loads(found.gl_pathv[i], BUDGET_NS);
	globfree(&found);
	assert_int_equal(failures, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_shipped),
		cmocka_unit_test(test_objects),
		cmocka_unit_test(test_verifier_refusals),
		cmocka_unit_test(test_unbounded_loops),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
