/* Handlers that tell the application, or whoever reads the trace. */
#include "support/app.h"
#include "support/command.h"
#include "support/report.h"

/* More than an event queue holds. */
#define SEGMENTS 20000

/* The herald counts its runs in region 0. */
static struct couple set_up(const char *parameter, volatile uint64_t **runs)
{
	struct couple couple;

	bed_pair();
	spinet_ok(1, "attach", "herald", fixture("herald"), "--endpoint", "sink", "--set",
		  parameter);
	couple = couple_open();
	*runs = (uint64_t *)app_region(couple.receiver, 0, 8, SPINET_READ | SPINET_WRITE);
	**runs = 0;
	return couple;
}

TEST(test_a_full_queue_holds_the_sender_back_and_loses_nothing)
{
	static bool seen[SEGMENTS];
	volatile uint64_t *runs;
	const struct couple couple = set_up("counter=255", &runs);
	const uint64_t began = now_ns();
	const spinet_operation send = send_tagged(&couple, SEGMENTS * SEGMENT, 0);

	assert_eventually(status_number(1, "counters not_now") > 0);
	assert_no_event(couple.sender, SPINET_EVENT_DELIVERED);
	assert_in_range(*runs, 1, SEGMENTS - 1);
	for (size_t i = 0; i < SEGMENTS; i++) {
		const struct spinet_event event =
			await_event(couple.receiver, SPINET_EVENT_HANDLER, 0);

		assert_in_range(event.tag / SEGMENT, 0, SEGMENTS - 1);
		assert_false(seen[event.tag / SEGMENT]);
		seen[event.tag / SEGMENT] = true;
		assert_in_range(event.value, began, now_ns());
	}
	await_delivered(couple.sender, send, SPINET_OK);
	assert_no_event(couple.receiver, SPINET_EVENT_HANDLER);
	assert_int_equal(*runs, SEGMENTS);
	assert_int_equal(spinet_counter(couple.receiver->endpoint, 255), SEGMENTS * SEGMENT);
}

static void assert_violates(const char *parameter)
{
	volatile uint64_t *runs;
	const struct couple couple = set_up(parameter, &runs);

	await_delivered(couple.sender, send_tagged(&couple, 1, 0), SPINET_VIOLATION);
	assert_no_event(couple.receiver, SPINET_EVENT_HANDLER);
}

TEST(test_more_events_than_declared)
{
	assert_violates("boasts=true");
}

TEST(test_a_counter_that_does_not_exist)
{
	assert_violates("counter=256");
}

TEST(test_telling_no_application_does_nothing)
{
	struct couple couple;

	bed_pair();
	couple.sender = app_open(0, "source");
	spinet_ok(1, "attach", "bell", fixture("bell"), "--endpoint", "nobody");
	couple.peer = app_connect(couple.sender, 1, "nobody");
	await_delivered(couple.sender, send_tagged(&couple, 10, 0), SPINET_OK);
	assert_int_equal(spinet_counter(app_open(1, "nobody")->endpoint, 1), 0);
}

TEST(test_the_trace_keeps_the_newest_lines)
{
	volatile uint64_t *runs;
	const struct couple couple = set_up("counter=1", &runs);
	const uint64_t began = now_ns();
	AUTO_JSON json_t *lines = NULL;
	json_t *last;

	for (uint64_t tag = 0; tag <= 0x1ab; tag++)
		await_delivered(couple.sender, send_tagged(&couple, 42, tag), SPINET_OK);
	lines = parse_json(spinet_ok(1, "trace", "--recent", "--json"));
	last = json_array_get(lines, json_array_size(lines) - 1);
	assert_string_equal(text_at(last, "text"), "length 42, tag 1ab, minus -7");
	assert_string_equal(text_at(last, "attachment"), "herald");
	assert_in_range(number_at(last, "time_ns"), began, now_ns());
	assert_contains(spinet_ok(1, "trace", "--recent"), "tag 1aa");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_full_queue_holds_the_sender_back_and_loses_nothing),
		BED_TEST(test_more_events_than_declared),
		BED_TEST(test_a_counter_that_does_not_exist),
		BED_TEST(test_telling_no_application_does_nothing),
		BED_TEST(test_the_trace_keeps_the_newest_lines),
	};

	bed_begin("handler_events", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
