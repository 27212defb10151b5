/* As crash_points.c, for requests that have many system calls, or that need the verifier. */
#include "support/app.h"
#include "support/crash.h"
#include "support/report.h"

static void attach_and_detach(void)
{
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");
	spinet_ok(1, "detach", "totals");
}

TEST(test_an_attachment)
{
	bed_pair();
	kill_at_each_call(attach_and_detach);
}

static void add_and_remove(void)
{
	spinet_ok(1, "library", "add", "mine", "count");
	spinet_ok(1, "library", "remove", "mine");
}

TEST(test_the_library)
{
	bed_pair();
	kill_at_each_call(add_and_remove);
}

static void bind_and_receive(void)
{
	struct app *sink = app_open(1, NULL);
	const struct couple couple = couple_between(app_open(1, NULL), sink);

	assert_succeeds(spinet_bind(sink->endpoint, "count", NULL));
	assert_message_travels(&couple, 8, 0);
}

TEST(test_a_binding_within_the_node)
{
	bed_pair();
	kill_at_each_call(bind_and_receive);
}

static void hold_and_unhold(void)
{
	assert_succeeds(spinet_hold(address_of(1, "held"), 8, NULL));
	assert_succeeds(spinet_unhold(address_of(1, "held")));
}

TEST(test_held_memory)
{
	bed_pair();
	kill_at_each_call(hold_and_unhold);
}

static void start_and_stop_a_tracer(void)
{
	SPINET_OPTIONS(spinet_tracer_options, options, .buffer = SPINET_TRACE_MIN_BUFFER,
		       .runs = true);
	struct spinet_tracer *tracer;

	assert_succeeds(spinet_tracer_open(&options, &tracer));
	assert_succeeds(spinet_tracer_stop(tracer));
	spinet_tracer_close(tracer);
}

TEST(test_a_tracer)
{
	bed_pair();
	kill_at_each_call(start_and_stop_a_tracer);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_an_attachment),
		BED_TEST(test_the_library),
		BED_TEST(test_a_binding_within_the_node),
		BED_TEST(test_held_memory),
		BED_TEST(test_a_tracer),
	};

	bed_begin("crash-points", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
