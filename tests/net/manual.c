/* The samples of the README and of each page in docs/: tests/manual/run. */
#include <glob.h>
#include <string.h>

#include "support/command.h"

static void test_page(void **state)
{
	run_ok(NO_HOST, in_source("tests/manual/run"), *state);
}

int main(int argc, char **argv)
{
	glob_t pages = {};

	bed_begin("manual", argc > 1 ? argv[1] : NULL);
	if (chdir(getenv("SPINET_SOURCE")) < 0 || glob("README.md", 0, NULL, &pages) ||
	    glob("docs/*.md", GLOB_APPEND, NULL, &pages))
		return EXIT_FAILURE;

	struct CMUnitTest tests[pages.gl_pathc];

	for (size_t i = 0; i < pages.gl_pathc; i++)
		tests[i] = (struct CMUnitTest){ pages.gl_pathv[i], test_page, bed_setup,
						bed_teardown, pages.gl_pathv[i] };
	return cmocka_run_group_tests_name("manual", tests, NULL, NULL);
}
