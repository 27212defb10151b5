/* Every function in the tree passes this kernel's verifier, whichever compiler built it. */
#include <glob.h>

#include "support/function_refusals.h"
#include "support/function_source.h"

static bool loads(const char *name, const char *compiler)
{
	SPINET_OPTIONS(spinet_function_options, options, .compiler = compiler);
	AUTO_OPENED struct spinet_function *function = NULL;
	int error = spinet_function_open(name, &options, &function);

	for (int on_flow = 0; !error && on_flow <= 1; on_flow++) {
		const struct function_load_options how = { .on_flow = on_flow };
		AUTO_LOADED struct loaded_function *loaded = NULL;

		error = function_load(function, &how, &loaded);
	}
	if (error)
		print_error("%s (%s): %s\n", name, compiler ? compiler : "shipped", spinet_error());
	return !error;
}

static void test_shipped(void **state)
{
	size_t failures = 0;

	(void)state;
	assert_non_null(spinet_shipped_function(0));
	for (size_t i = 0; spinet_shipped_function(i); i++)
		failures += !loads(spinet_shipped_function(i), NULL);
	assert_int_equal(failures, 0);
}

static void test_sources(void **state)
{
	const char *tree = getenv("SPINET_SOURCE");
	size_t failures = 0;
	char pattern[4096];
	glob_t found;

	(void)state;
	assert_non_null(tree);
	snprintf(pattern, sizeof(pattern), "%s/{tests/guest/,examples/,}handlers/*.c", tree);
	assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
	for (const char *const *compiler = tested_compilers; *compiler; compiler++)
		for (size_t i = 0; i < found.gl_pathc; i++)
			failures += !loads(found.gl_pathv[i], *compiler);
	globfree(&found);
	assert_int_equal(failures, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_shipped),
		cmocka_unit_test(test_sources),
		cmocka_unit_test(test_verifier_refusals),
		cmocka_unit_test(test_unbounded_loops),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
