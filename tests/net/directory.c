/* The directory: where a function's output goes. n1's function masks each byte with 1. */
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define LENGTH (MIB + 77)

static struct couple set_up(void)
{
	spinet_ok(1, "attach", "first", fixture("mask"), "--endpoint", "sink", "--set", "key=1",
		  "--forward", "255");
	return couple_open();
}

static void assert_output_reaches(const struct couple *couple, struct app *const *apps,
				  size_t count, uint8_t key)
{
	static const uint64_t lengths[] = { 0, 100, LENGTH };
	struct posted posted[4];

	for (uint64_t tag = 0; tag < ARRAY_SIZE(lengths); tag++) {
		for (size_t i = 0; i < count; i++)
			posted[i] = post_tagged(apps[i], lengths[tag], tag);
		await_delivered(couple->sender, send_tagged(couple, lengths[tag], tag), SPINET_OK);
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(await_received(apps[i], posted[i], SPINET_OK).length,
					 lengths[tag]);
			assert_masked_pattern(posted[i].bytes, lengths[tag], tag, key);
		}
	}
}

TEST(test_an_entry_is_empty_then_stores_then_is_cleared)
{
	struct couple couple;

	bed_pair();
	couple = set_up();
	await_delivered(couple.sender, send_tagged(&couple, 10, 0), SPINET_NO_ENTRY);
	spinet_ok(1, "directory", "set", "255", "store");
	assert_output_reaches(&couple, &couple.receiver, 1, 1);
	spinet_ok(1, "directory", "clear", "255");
	await_delivered(couple.sender, send_tagged(&couple, LENGTH, 0), SPINET_NO_ENTRY);
}

TEST(test_forwarding_to_many_under_faults)
{
	struct couple couple;
	struct app *apps[4];

	bed_rough_switch(4);
	couple = set_up();
	apps[0] = app_open(2, "a");
	apps[1] = app_open(3, "b");
	apps[2] = app_open(3, "c");
	apps[3] = app_open(1, "d");
	spinet_ok(1, "directory", "set", "255", "forward", "n2/a,n3/b,n3-v6/c,n1/d");
	post_with(couple.receiver, LENGTH, RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG));
	assert_output_reaches(&couple, apps, ARRAY_SIZE(apps), 1);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
	assert_faults_happened();
}

TEST(test_recycling_through_another_attachment)
{
	struct couple couple;
	struct app *second;

	bed_pair();
	couple = set_up();
	second = app_open(1, "second");
	spinet_ok(1, "attach", "second", fixture("mask"), "--endpoint", "second", "--set", "key=2",
		  "--forward", "0");
	spinet_ok(1, "directory", "set", "255", "recycle", "second");
	spinet_ok(1, "directory", "set", "0", "forward", "n0/source");
	assert_output_reaches(&couple, &couple.sender, 1, 1 ^ 2);
	assert_no_event(second, SPINET_EVENT_RECEIVED);

	spinet_ok(1, "detach", "second");
	assert_int_not_equal(
		await_event(couple.sender, SPINET_EVENT_DELIVERED, send_tagged(&couple, 10, 0))
			.status,
		SPINET_OK);
}

TEST(test_a_change_applies_from_the_next_message)
{
	struct couple couple;
	struct held held;

	bed_pair();
	couple = set_up();
	spinet_ok(1, "directory", "set", "255", "store");
	held = hold_message(&couple);
	spinet_ok(1, "directory", "set", "255", "forward", "n0/source");
	assert_output_reaches(&couple, &couple.sender, 1, 1);
	release_held(&held);
	await_received(couple.receiver, held.posted, SPINET_OK);
	assert_masked_pattern(held.posted.bytes, HELD_LENGTH, HELD_TAG, 1);
}

static void assert_loop_dies_out(const struct couple *couple, uint64_t length)
{
	const uint64_t before = status_number(0, "drops loop") + status_number(1, "drops loop");
	const spinet_operation send = send_tagged(couple, length, 0);

	assert_int_not_equal(await_event(couple->sender, SPINET_EVENT_DELIVERED, send).status,
			     SPINET_OK);
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
	assert_int_equal(status_number(0, "drops loop") + status_number(1, "drops loop"),
			 before + 1);
}

TEST(test_loops_die_out_and_are_counted)
{
	struct couple couple;

	bed_pair();
	couple = set_up();
	spinet_ok(1, "directory", "set", "255", "recycle", "first");
	assert_loop_dies_out(&couple, 10);
	assert_loop_dies_out(&couple, LENGTH);

	spinet_ok(0, "attach", "back", "count", "--endpoint", "relay", "--forward", "1");
	spinet_ok(0, "directory", "set", "1", "forward", "n1/sink");
	spinet_ok(1, "directory", "set", "255", "forward", "n0/relay");
	assert_loop_dies_out(&couple, 10);
	assert_loop_dies_out(&couple, LENGTH);
}

TEST(test_what_is_shown_and_what_is_refused)
{
	const char *const peers[] = { "10.77.0.1/a", "10.77.0.1/b" };
	AUTO_JSON json_t *entries = NULL;

	bed_pair();
	ENTER_HOST(1);

	assert_succeeds(spinet_directory_store(NULL, 1));
	assert_succeeds(spinet_directory_recycle(NULL, 2, "later"));
	assert_succeeds(spinet_directory_forward(NULL, 3, peers, 2));
	assert_succeeds(spinet_directory_store(NULL, 4));
	assert_succeeds(spinet_directory_clear(NULL, 4));
	assert_true(spinet_directory_store(NULL, SPINET_DIRECTORY_ENTRIES) < 0);
	assert_true(spinet_directory_forward(NULL, 3, peers, 0) < 0);
	spinet_fails(1, "n9", "directory", "set", "3", "forward", "n0,n9");

	entries = parse_json(spinet_ok(1, "directory", "show", "--json"));
	assert_int_equal(json_array_size(entries), 3);
	assert_string_equal(text_at(entries, "0 action"), "store");
	assert_string_equal(text_at(entries, "1 action"), "recycle");
	assert_string_equal(text_at(entries, "1 targets 0"), "later");
	assert_int_equal(number_at(entries, "2 entry"), 3);
	assert_string_equal(text_at(entries, "2 targets 1"), peers[1]);
}

TEST(test_a_message_between_two_echoes_dies_out)
{
	struct couple couple;

	bed_pair();
	spinet_ok(0, "attach", "echo", "echo", "--endpoint", "source");
	spinet_ok(1, "attach", "echo", "echo", "--endpoint", "sink");
	couple = couple_open();
	assert_loop_dies_out(&couple, 10);
	assert_loop_dies_out(&couple, LENGTH);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_an_entry_is_empty_then_stores_then_is_cleared),
		BED_TEST(test_forwarding_to_many_under_faults),
		BED_TEST(test_recycling_through_another_attachment),
		BED_TEST(test_a_change_applies_from_the_next_message),
		BED_TEST(test_loops_die_out_and_are_counted),
		BED_TEST(test_what_is_shown_and_what_is_refused),
		BED_TEST(test_a_message_between_two_echoes_dies_out),
	};

	bed_begin("directory", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
