/* As crash_points.c, for requests that have many system calls, or that need the verifier. */
#include <string.h>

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

static uint64_t messages_counted_for(const struct app *app)
{
	AUTO_JSON json_t *status = node_status(1);
	json_t *row;
	size_t index;

	json_array_foreach(member_at(status, "attachments"), index, row)
		if (strcmp(text_at(row, "endpoint"), spinet_endpoint_name(app->endpoint)) == 0)
			return state_number(1, text_at(row, "name"), "messages");
	return 0;
}

static void bind_and_receive(void)
{
	struct app *sink = app_open(1, NULL);
	const struct couple couple = couple_between(app_open(1, NULL), sink);

	assert_succeeds(spinet_bind(sink->endpoint, "count", NULL));
	assert_message_travels(&couple, 8, 0);
	couple_between(sink, couple.sender); /* which waits for a bind that is served again */
	assert_int_equal(messages_counted_for(sink), 1);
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

static void trace_a_datagram(void)
{
	SPINET_OPTIONS(spinet_tracer_options, options, .buffer = SPINET_TRACE_MIN_BUFFER,
		       .runs = true);
	const struct spinet_trace_record *record;
	struct spinet_tracer *tracer;

	assert_succeeds(spinet_tracer_open(&options, &tracer));
	service_pid(1); /* which waits for a new service */
	run_ok(0, "bash", "-c", "echo >/dev/udp/n1/9000");
	assert_int_equal(spinet_tracer_next(tracer, &record, PATIENCE_NS), 1);
	assert_succeeds(spinet_tracer_stop(tracer));
	spinet_tracer_close(tracer);
}

TEST(test_a_tracer)
{
	bed_pair();
	spinet_ok(1, "attach", "totals", "count", "--udp", "9000");
	kill_at_each_call(trace_a_datagram);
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
