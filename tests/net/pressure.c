/* More at once than a node has room for: senders are held back, and nothing is lost. */
#include "support/app.h"
#include "support/command.h"
#include "support/report.h"

TEST(test_many_hosts_send_to_one)
{
	enum {
		SENDERS = 8
	};
	struct couple couples[SENDERS];
	spinet_operation sends[SENDERS];
	struct posted posted[SENDERS];
	struct app *sink;

	bed_switch(SENDERS + 1);
	sink = app_open(SENDERS, "sink");
	for (uint32_t i = 0; i < SENDERS; i++) {
		couples[i] = couple_between(app_open(i, "source"), sink);
		sends[i] = send_tagged(&couples[i], 6 * MIB, i);
	}
	await_pending(SENDERS, "sink", SENDERS);
	for (uint32_t i = 0; i < SENDERS; i++)
		posted[i] = post_tagged(sink, 6 * MIB, i);
	for (uint32_t i = 0; i < SENDERS; i++) {
		await_message(sink, posted[i], 6 * MIB, i);
		await_delivered(couples[i].sender, sends[i], SPINET_OK);
	}
}

TEST(test_more_pending_messages_than_an_endpoint_lists)
{
	enum {
		SENDERS = 3,
		EACH = 800
	};
	struct app *sink;

	bed_pair();
	sink = app_open(1, "sink");
	for (uint32_t i = 0; i < SENDERS; i++) {
		const struct couple couple = couple_between(app_open(0, NULL), sink);

		for (uint64_t number = 0; number < EACH; number++)
			send_tagged(&couple, 16, number * SENDERS + i);
	}
	assert_eventually(status_number(1, "counters not_now") > 0);
	assert_true(endpoint_number(1, "sink", "pending") < SENDERS * EACH);

	uint64_t next[SENDERS] = {};

	for (uint32_t i = 0; i < SENDERS * EACH; i++) {
		const struct posted posted =
			post_with(sink, 16, RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG));
		const uint64_t tag = await_received(sink, posted, SPINET_OK).tag;

		assert_int_equal(tag / SENDERS, next[tag % SENDERS]++);
	}
	await_nothing_in_flight(0);
}

static void assert_many_echoes_return(void)
{
	const struct couple couple = couple_open();
	spinet_operation sends[80];
	struct posted answers[ARRAY_SIZE(sends)];

	spinet_ok(1, "attach", "echo", "echo", "--endpoint", "sink");
	for (uint64_t i = 0; i < ARRAY_SIZE(sends); i++)
		sends[i] = send_tagged(&couple, 300 * KIB, i);
	/* No answer has a receive yet, so each keeps its ring until there is none left. */
	let_things_settle();
	assert_in_range(endpoint_number(0, "source", "pending"), 0, ARRAY_SIZE(sends) - 1);
	for (uint64_t i = 0; i < ARRAY_SIZE(sends); i++)
		answers[i] = post_tagged(couple.sender, 300 * KIB, i);
	for (uint64_t i = 0; i < ARRAY_SIZE(sends); i++) {
		await_message(couple.sender, answers[i], 300 * KIB, i);
		await_delivered(couple.sender, sends[i], SPINET_OK);
	}
}

TEST(test_more_forwards_than_a_node_has_rings)
{
	bed_pair();
	assert_many_echoes_return();
}

TEST(test_more_forwards_than_a_node_has_rings_under_faults)
{
	bed_rough_pair();
	assert_many_echoes_return();
	assert_faults_happened();
}

TEST(test_applications_come_and_go)
{
	struct app *sink;

	bed_rough_pair();
	sink = app_open(1, "sink");
	for (uint64_t i = 0; i < 40; i++) {
		const struct couple couple = couple_between(app_open(0, "source"), sink);

		assert_message_travels(&couple, 20 * SEGMENT, i);
		app_close(couple.sender);
	}
	await_nothing_in_flight(1);
	assert_faults_happened();
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_many_hosts_send_to_one),
		BED_TEST(test_more_pending_messages_than_an_endpoint_lists),
		BED_TEST(test_more_forwards_than_a_node_has_rings),
		BED_TEST(test_more_forwards_than_a_node_has_rings_under_faults),
		BED_TEST(test_applications_come_and_go),
	};

	bed_begin("pressure", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
