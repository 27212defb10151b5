/* What each handler may return, and what the completion handler learns. */
#include "net/handlers/requests.h"
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define SEGMENTS 40
#define LENGTH	 (SEGMENTS * SEGMENT)

#define REQUEST(...) (&(const struct verdict_request){ __VA_ARGS__ })

static struct channel set_up(void)
{
	bed_pair();
	spinet_ok(1, "attach", "judge", fixture("verdicts"), "--endpoint", "sink");
	return channel_open();
}

static uint64_t noted(const char *field)
{
	return state_number(1, "judge", field);
}

static void deliver(const struct channel *channel, const struct verdict_request *request,
		    uint32_t status)
{
	await_delivered(channel->sender, send_request(channel, LENGTH, request), status);
}

TEST(test_header_verdicts)
{
	const struct channel channel = set_up();
	const struct posted posted = post_tagged(channel.receiver, LENGTH, 0);

	deliver(&channel, REQUEST(.header = SPIN_DROP), SPINET_REFUSED);
	deliver(&channel, REQUEST(.header = SPIN_FAIL), SPINET_HANDLER_FAILED);
	assert_int_equal(noted("payloads"), 0);

	deliver(&channel, REQUEST(.header = SPIN_CONSUME), SPINET_OK);
	assert_int_equal(noted("completions"), 1);
	assert_no_event(channel.receiver, SPINET_EVENT_RECEIVED);
	assert_filled(posted.bytes, LENGTH, UNTOUCHED);
	assert_int_equal(noted("payloads"), SEGMENTS);

	deliver(&channel, REQUEST(.header = SPIN_DEPOSIT), SPINET_OK);
	await_message(channel.receiver, posted, LENGTH, 0);
	assert_int_equal(noted("payloads"), SEGMENTS);
	assert_int_equal(noted("completions"), 1);
}

TEST(test_matching_by_the_handlers_own_tag)
{
	const struct channel channel = set_up();
	struct posted posted = post_tagged(channel.receiver, LENGTH, 8);
	spinet_operation send;

	deliver(&channel, REQUEST(.matches = true, .tag = 9), SPINET_NO_RECEIVE);
	deliver(&channel, REQUEST(.matches = true, .tag = 8, .header = SPIN_DROP), SPINET_OK);
	await_message(channel.receiver, posted, LENGTH, 0);
	assert_int_equal(noted("flow_controlled"), 0);

	send = send_request(&channel, LENGTH,
			    REQUEST(.matches = true, .tag = 9, .header = SPIN_PENDING));
	await_pending(1, "sink", 1);
	posted = post_tagged(channel.receiver, LENGTH, 9);
	await_message(channel.receiver, posted, LENGTH, 0);
	await_delivered(channel.sender, send, SPINET_OK);
	assert_int_equal(noted("flow_controlled"), 1);
}

TEST(test_a_dropped_segment_is_counted)
{
	const struct channel channel = set_up();
	const struct posted posted = post_tagged(channel.receiver, LENGTH, 0);

	deliver(&channel, REQUEST(.payload = SPIN_DROP), SPINET_OK);
	assert_int_equal(await_received(channel.receiver, posted, SPINET_OK).value, SEGMENT);
	assert_int_equal(noted("dropped"), SEGMENT);
	assert_filled(posted.bytes, SEGMENT, UNTOUCHED);
	for (uint64_t i = SEGMENT; i < LENGTH; i++)
		assert_int_equal(posted.bytes[i], pattern_byte(0, i));
}

TEST(test_a_failing_handler_fails_both_ends)
{
	const struct channel channel = set_up();
	struct posted posted = post_tagged(channel.receiver, LENGTH, 0);

	deliver(&channel, REQUEST(.payload = SPIN_FAIL), SPINET_HANDLER_FAILED);
	await_received(channel.receiver, posted, SPINET_HANDLER_FAILED);
	assert_int_equal(noted("status"), SPINET_HANDLER_FAILED);
	assert_int_equal(noted("completions"), 1);

	posted = post_tagged(channel.receiver, LENGTH, 0);
	deliver(&channel, REQUEST(.completion = SPIN_FAIL), SPINET_HANDLER_FAILED);
	await_received(channel.receiver, posted, SPINET_HANDLER_FAILED);
	assert_message_travels(&channel, LENGTH, 1);
	assert_int_equal(noted("completions"), 3);
}

TEST(test_the_completion_handler_learns_of_an_abort)
{
	const struct channel channel = set_up();
	struct held held = hold_message(&channel);

	assert_int_equal(noted("completions"), 0);
	assert_succeeds(spinet_cancel(channel.sender->endpoint, held.send));
	await_held_failure(&held, SPINET_CANCELLED, SPINET_ABORTED);
	assert_int_equal(noted("status"), SPINET_ABORTED);
	assert_int_equal(noted("completions"), 1);

	hold_message(&channel);
	app_close(channel.sender);
	await_nothing_in_flight(1);
	assert_int_not_equal(noted("status"), SPINET_OK);
	assert_int_equal(noted("completions"), 2);
}

TEST(test_the_shipped_filter_on_a_connection)
{
	struct channel channel;
	struct posted posted;

	bed_pair();
	spinet_ok(1, "attach", "gate", "filter", "--endpoint", "sink", "--set", "shortest=10",
		  "--set", "mask=0xff", "--set", word("value=%u", pattern_byte(1, 0)));
	channel = channel_open();
	await_delivered(channel.sender, send_tagged(&channel, 9, 1), SPINET_REFUSED);
	assert_message_travels(&channel, LENGTH, 1);
	posted = post_tagged(channel.receiver, LENGTH, 2);
	await_delivered(channel.sender, send_tagged(&channel, LENGTH, 2), SPINET_HANDLER_FAILED);
	await_received(channel.receiver, posted, SPINET_HANDLER_FAILED);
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
