/* What each handler may return, and what the completion handler learns. */
#include "net/handlers/requests.h"
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define SEGMENTS 40
#define LENGTH	 (SEGMENTS * SEGMENT)

#define REQUEST(...) (&(const struct verdict_request){ __VA_ARGS__ })

static struct couple set_up(void)
{
	bed_pair();
	spinet_ok(1, "attach", "judge", fixture("verdicts"), "--endpoint", "sink");
	return couple_open();
}

static uint64_t noted(const char *field)
{
	return state_number(1, "judge", field);
}

static void deliver(const struct couple *couple, const struct verdict_request *request,
		    uint32_t status)
{
	await_delivered(couple->sender, send_request(couple, LENGTH, request), status);
}

TEST(test_header_verdicts)
{
	const struct couple couple = set_up();
	const struct posted posted = post_tagged(couple.receiver, LENGTH, 0);

	deliver(&couple, REQUEST(.header = SPIN_DROP), SPINET_REFUSED);
	deliver(&couple, REQUEST(.header = SPIN_FAIL), SPINET_HANDLER_FAILED);
	assert_int_equal(noted("payloads"), 0);

	deliver(&couple, REQUEST(.header = SPIN_CONSUME), SPINET_OK);
	assert_int_equal(noted("completions"), 1);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
	assert_filled(posted.bytes, LENGTH, UNTOUCHED);
	assert_int_equal(noted("payloads"), SEGMENTS);

	deliver(&couple, REQUEST(.header = SPIN_DEPOSIT), SPINET_OK);
	await_message(couple.receiver, posted, LENGTH, 0);
	assert_int_equal(noted("payloads"), SEGMENTS);
	assert_int_equal(noted("completions"), 1);
}

TEST(test_matching_by_the_handlers_own_tag)
{
	const struct couple couple = set_up();
	struct posted posted = post_tagged(couple.receiver, LENGTH, 8);
	spinet_operation send;

	await_receives(1, "sink", 1);
	deliver(&couple, REQUEST(.matches = true, .tag = 9), SPINET_NO_RECEIVE);
	deliver(&couple, REQUEST(.matches = true, .tag = 8, .header = SPIN_DROP), SPINET_OK);
	await_message(couple.receiver, posted, LENGTH, 0);
	assert_int_equal(noted("flow_controlled"), 0);

	send = send_request(&couple, LENGTH,
			    REQUEST(.matches = true, .tag = 9, .header = SPIN_PENDING));
	await_pending(1, "sink", 1);
	posted = post_tagged(couple.receiver, LENGTH, 9);
	await_message(couple.receiver, posted, LENGTH, 0);
	await_delivered(couple.sender, send, SPINET_OK);
	assert_int_equal(noted("flow_controlled"), 1);
}

TEST(test_a_dropped_segment_is_counted)
{
	const struct couple couple = set_up();
	const struct posted posted = post_tagged(couple.receiver, LENGTH, 0);

	deliver(&couple, REQUEST(.payload = SPIN_DROP), SPINET_OK);
	assert_int_equal(await_received(couple.receiver, posted, SPINET_OK).value, SEGMENT);
	assert_int_equal(noted("dropped"), SEGMENT);
	assert_filled(posted.bytes, SEGMENT, UNTOUCHED);
	for (uint64_t i = SEGMENT; i < LENGTH; i++)
		assert_int_equal(posted.bytes[i], pattern_byte(0, i));
}

TEST(test_a_failing_handler_fails_both_ends)
{
	const struct couple couple = set_up();
	struct posted posted = post_tagged(couple.receiver, LENGTH, 0);

	deliver(&couple, REQUEST(.payload = SPIN_FAIL), SPINET_HANDLER_FAILED);
	await_received(couple.receiver, posted, SPINET_HANDLER_FAILED);
	assert_int_equal(noted("status"), SPINET_HANDLER_FAILED);
	assert_int_equal(noted("completions"), 1);

	posted = post_tagged(couple.receiver, LENGTH, 0);
	deliver(&couple, REQUEST(.completion = SPIN_FAIL), SPINET_HANDLER_FAILED);
	await_received(couple.receiver, posted, SPINET_HANDLER_FAILED);
	assert_message_travels(&couple, LENGTH, 1);
	assert_int_equal(noted("completions"), 3);
}

TEST(test_the_completion_handler_learns_of_an_abort)
{
	const struct couple couple = set_up();
	struct held held = hold_message(&couple);

	assert_int_equal(noted("completions"), 0);
	assert_succeeds(spinet_cancel(couple.sender->endpoint, held.send));
	await_held_failure(&held, SPINET_CANCELLED, SPINET_ABORTED);
	assert_int_equal(noted("status"), SPINET_ABORTED);
	assert_int_equal(noted("completions"), 1);

	hold_message(&couple);
	app_close(couple.sender);
	await_nothing_in_flight(1);
	assert_int_not_equal(noted("status"), SPINET_OK);
	assert_int_equal(noted("completions"), 2);
}

TEST(test_the_shipped_filter_on_a_connection)
{
	struct couple couple;
	struct posted posted;

	bed_pair();
	spinet_ok(1, "attach", "gate", "filter", "--endpoint", "sink", "--set", "shortest=10",
		  "--set", "mask=0xff", "--set", word("value=%u", pattern_byte(1, 0)));
	couple = couple_open();
	await_delivered(couple.sender, send_tagged(&couple, 9, 1), SPINET_REFUSED);
	assert_message_travels(&couple, LENGTH, 1);
	posted = post_tagged(couple.receiver, LENGTH, 2);
	await_delivered(couple.sender, send_tagged(&couple, LENGTH, 2), SPINET_HANDLER_FAILED);
	await_received(couple.receiver, posted, SPINET_HANDLER_FAILED);
	assert_filled(posted.bytes, LENGTH, UNTOUCHED);
	assert_int_equal(state_number(1, "gate", "passed"), 1);
	assert_int_equal(state_number(1, "gate", "dropped"), 2);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_header_verdicts),
		BED_TEST(test_matching_by_the_handlers_own_tag),
		BED_TEST(test_a_dropped_segment_is_counted),
		BED_TEST(test_a_failing_handler_fails_both_ends),
		BED_TEST(test_the_completion_handler_learns_of_an_abort),
		BED_TEST(test_the_shipped_filter_on_a_connection),
	};

	bed_begin("handler_verdicts", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
