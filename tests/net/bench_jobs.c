/* `spinet bench jobs`: its rows and its picture, never the figures. */
#include "support/report.h"
#include "support/schedulers.h"

TEST(test_the_experiment)
{
	AUTO_JSON json_t *rows = parse_json(
		spinet_ok(NO_HOST, "bench", "jobs", "--quick", "--json", "--timeline", "jobs.svg"));

	assert_int_equal(json_array_size(rows), 2);
	assert_true(json_number_value(member_at(rows, "0 spinet")) >
		    json_number_value(member_at(rows, "1 spinet")));
	assert_true(has_said("jobs.svg", ">8</text>\n</svg>\n"));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_the_experiment),
	};

	if (!schedulers_begin("bench-jobs", count > 1 ? arguments[1] : NULL))
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
