/* What `spinet check` says of a function's time. A function that waits for the clock is the oracle.
 */
#include <string.h>

#include "support/command.h"
#include "support/files.h"
#include "support/report.h"

#define SLOW_NS 100000

#define check(...) parse_json(spinet_ok(NO_HOST, "check", "--json", __VA_ARGS__))

/* On a busy machine no upper bound holds. */
static void assert_takes(json_t *part, uint64_t bytes, uint64_t ns)
{
	const uint64_t total = number_at(part, "total_ns");

	assert_int_equal(number_at(part, "bytes"), bytes);
	assert_in_range(number_at(part, "handler_ns"), ns, total);
	assert_int_equal(number_at(part, "per_second"), SECOND_NS / total);
}

static void assert_times_the_dawdler(const char *engine)
{
	AUTO_JSON json_t *report = check(fixture("dawdler"), "--engine", engine, "--set",
					 word("ns=%d", SLOW_NS), "--set", "always=true");

	assert_takes(member_at(report, "timing segment"), SEGMENT, SLOW_NS);
	assert_takes(member_at(report, "timing message"), 64, 3 * (uint64_t)SLOW_NS);
}

TEST(test_in_the_kernel)
{
	assert_times_the_dawdler("native");
}

TEST(test_in_a_process)
{
	assert_times_the_dawdler("socket");
	assert_contains(run_ok(NO_HOST, UNPRIVILEGED, public_binary(), "check", "echo", "--engine",
			       "socket"),
			"one core holds");
}

TEST(test_a_function_that_sends_is_timed)
{
	const char *text = spinet_ok(NO_HOST, "check", "echo");

	assert_contains(text, "segment of 1408 bytes: ");
	assert_contains(text, "message of 64 bytes: ");
	assert_null(strstr(spinet_ok(NO_HOST, "check", "echo", "--no-timing"), "bytes: "));
}

TEST(test_a_function_that_fails_the_samples_is_still_sound)
{
	AUTO_JSON json_t *some = check("filter", "--set", "shortest=100");
	AUTO_JSON json_t *none = check(fixture("careless"), "--set", "mistake=early_deposit");

	assert_true(json_is_null(member_at(some, "timing message")));
	assert_true(number_at(some, "timing segment total_ns") > 0);
	assert_null(json_object_get(none, "timing"));
	assert_contains(text_at(none, "timing_error"), "violation in the header handler");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_in_the_kernel),
		BED_TEST(test_in_a_process),
		BED_TEST(test_a_function_that_sends_is_timed),
		BED_TEST(test_a_function_that_fails_the_samples_is_still_sound),
	};

	bed_begin("timing", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
