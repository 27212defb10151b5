/* Attaching, swapping and detaching, while messages move. */
#include "internal/function_cleanup.h"
#include "support/app.h"
#include "support/files.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/sockets.h"

static void attach_mask(const char *name, uint8_t key, const char *from)
{
	SPINET_OPTIONS(spinet_attach_options, options, .endpoint = "sink", .from = from);
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	ENTER_HOST(1);

	if (!file_exists("mask.o"))
		spinet_ok(NO_HOST, "build", fixture("mask"), "-o", "mask.o");
	assert_succeeds(spinet_function_open("./mask.o", NULL, &function));
	assert_succeeds(spinet_function_set(function, word("key=%u", key)));
	assert_succeeds(spinet_attach(name, function, &options));
}

/* Gives the key that the whole message was masked with. */
static uint8_t await_masked(struct app *app, struct posted posted)
{
	const struct spinet_event event = await_received(app, posted, SPINET_OK);
	const uint8_t key = posted.bytes[0] ^ pattern_byte(event.tag, 0);

	assert_masked_pattern(posted.bytes, event.length, event.tag, key);
	return key;
}

static uint8_t key_on(const struct couple *couple)
{
	const struct posted posted = post_tagged(couple->receiver, SEGMENT, 0);

	await_delivered(couple->sender, send_tagged(couple, SEGMENT, 0), SPINET_OK);
	return await_masked(couple->receiver, posted);
}

static uint8_t key_on_held(const struct held *held)
{
	release_held(held);
	return await_masked(held->couple.receiver, held->posted);
}

TEST(test_a_message_keeps_the_function_that_it_began_with)
{
	struct held plain, first, second;
	struct couple couple;

	bed_pair();
	couple = couple_open();
	plain = hold_message(&couple);
	attach_mask("mask", 1, NULL);
	first = hold_message(&couple);
	attach_mask("mask", 2, NULL);
	assert_int_equal(key_on(&couple), 2);
	assert_int_equal(key_on_held(&first), 1);
	assert_int_equal(state_number(1, "mask", "segments"), HELD_LENGTH / SEGMENT + 2);

	second = hold_message(&couple);
	spinet_ok(1, "detach", "mask");
	assert_int_equal(key_on(&couple), 0);
	attach_mask("other", 3, NULL);
	assert_int_equal(key_on_held(&second), 2);
	assert_int_equal(key_on_held(&plain), 0);
	assert_int_equal(state_number(1, "other", "segments"), 0);
	assert_int_equal(status_number(1, "counters function_faults"), 0);
}

static void send_until_told_to_stop(void)
{
	const struct couple couple = couple_open();
	uint8_t *data = app_pattern(couple.sender, 100 * SEGMENT, 0);
	struct posted posted = { .bytes = app_buffer(couple.receiver, 100 * SEGMENT) };
	uint64_t messages = 0;

	for (; !file_exists("stop"); messages++) {
		const spinet_operation send = spinet_send(couple.sender->endpoint, couple.peer,
							  data, 100 * SEGMENT, NULL);

		posted.operation = spinet_receive(couple.receiver->endpoint, posted.bytes,
						  100 * SEGMENT, NULL);
		await_masked(couple.receiver, posted);
		await_event(couple.sender, SPINET_EVENT_SENT, send);
		await_delivered(couple.sender, send, SPINET_OK);
	}
	dprintf(STDOUT_FILENO, "%llu", (unsigned long long)messages);
}

static void await_another_message(void)
{
	const uint64_t before = status_number(1, "counters messages_completed");

	assert_eventually(status_number(1, "counters messages_completed") > before);
}

TEST(test_swaps_under_traffic_keep_the_state)
{
	struct command *traffic;
	uint64_t messages;

	bed_pair();
	attach_mask("mask", 1, NULL);
	traffic = command_fork(0, send_until_told_to_stop);
	for (uint8_t key = 2; key < 20; key++) {
		await_another_message();
		attach_mask("mask", key, NULL);
	}
	write_text("stop", "");
	messages = strtoull(command_expect(traffic, 0), NULL, 10);
	assert_int_equal(state_number(1, "mask", "segments"), 100 * messages);
}

TEST(test_detaches_under_traffic_lose_nothing)
{
	struct command *traffic;

	bed_pair();
	traffic = command_fork(0, send_until_told_to_stop);
	for (uint8_t key = 1; key < 12; key++) {
		attach_mask("mask", key, NULL);
		await_another_message();
		spinet_ok(1, "detach", "mask");
	}
	write_text("stop", "");
	command_expect(traffic, 0);
	assert_int_equal(status_number(1, "counters function_faults"), 0);
}

TEST(test_state_begins_anew_with_another_layout)
{
	struct couple couple;

	bed_pair();
	couple = couple_open();
	attach_mask("rule", 1, NULL);
	key_on(&couple);
	spinet_ok(1, "attach", "rule", "count", "--endpoint", "sink");
	assert_int_equal(state_number(1, "rule", "messages"), 0);
	assert_int_equal(key_on(&couple), 0);
	assert_contains(spinet_ok(1, "state", "rule"), "1408");
	spinet_ok(1, "detach", "rule");
	spinet_fails(1, "rule", "state", "rule");
	spinet_fails(1, "rule", "detach", "rule");
	spinet_ok(1, "attach", "rule", "count", "--endpoint", "sink");
	assert_int_equal(state_number(1, "rule", "bytes"), 0);
}

TEST(test_the_most_specific_source_wins)
{
	struct couple named, same_host, other_host;

	bed_switch(3);
	named = couple_open();
	other_host = couple_between(app_open(2, "source"), named.receiver);
	attach_mask("one", 1, address_of(0, "source"));
	assert_int_equal(key_on(&other_host), 0);
	attach_mask("all", 3, NULL);
	attach_mask("host", 2, lab_host_address(0).ipv4_text);
	same_host = couple_between(app_open(0, "another"), named.receiver);
	assert_int_equal(key_on(&named), 1);
	assert_int_equal(key_on(&same_host), 2);
	assert_int_equal(key_on(&other_host), 3);

	spinet_ok(1, "detach", "one");
	assert_int_equal(key_on(&named), 2);
	named = couple_between(named.sender, app_open(1, "elsewhere"));
	assert_int_equal(key_on(&named), 0);
}

static void assert_attach_fails(const char *function, const char *setting, const char *reason)
{
	struct command *attach =
		setting ? start_spinet(1, "attach", "mask", function, "--endpoint", "sink", "--set",
				       setting) :
			  start_spinet(1, "attach", "mask", function, "--endpoint", "sink");
	const char *output = command_expect(attach, setting ? 2 : 1);

	assert_contains(output, reason);
	assert_in_range(count_lines(output), 1, 10);
}

TEST(test_a_failed_attach_leaves_what_was_there)
{
	struct couple couple;

	bed_pair();
	couple = couple_open();
	attach_mask("mask", 7, NULL);
	key_on(&couple);
	assert_attach_fails(fixture("misspelt"), NULL, "misspelt.c:6");
	if (bed_has_xdp(1)) /* it is the verifier that refuses this one */
		assert_attach_fails(fixture("unbounded"), NULL, "unbounded.c:11");
	assert_attach_fails("absent.c", NULL, "absent.c");
	assert_attach_fails("./mask.o", "kye=1", "key");
	assert_attach_fails("./mask.o", "key=256", "255");
	spinet_fails(1, "n9", "attach", "mask", "count", "--endpoint", "sink", "--from", "n9");
	command_fails(command_start(1, WORDS(UNPRIVILEGED, public_binary(), "detach", "mask")),
		      "root");
	command_fails(command_start(1, WORDS(UNPRIVILEGED, public_binary(), "attach", "mask",
					     "count", "--endpoint", "sink")),
		      "root");
	assert_int_equal(key_on(&couple), 7);
	assert_int_equal(state_number(1, "mask", "segments"), 2);
	assert_int_equal(status_list_length(1, "attachments"), 1);
}

TEST(test_a_swap_to_a_flow_takes_no_message_with_it)
{
	bed_pair();

	const struct couple couple = couple_open();
	AUTO_CLOSE int client = udp_client(0, 0, 1, 9000);

	attach_mask("rule", 1, NULL);

	const struct held held = hold_message(&couple);

	spinet_ok(1, "attach", "rule", "count", "--udp", "9000");
	socket_send_pattern(client, 10, 0);
	assert_int_equal(key_on(&couple), 0);
	assert_int_equal(key_on_held(&held), 1);
	assert_eventually(state_number(1, "rule", "bytes") == 10);

	spinet_ok(1, "attach", "rule", "count", "--receives");

	const struct posted named =
		post_with(couple.receiver, 8, RECEIVE_OPTIONS(.function = "rule"));

	await_receives(1, "sink", 1);
	spinet_ok(1, "attach", "rule", "count", "--udp", "9000");
	await_delivered(couple.sender, send_tagged(&couple, 8, 0), SPINET_NO_FUNCTION);
	await_received(couple.receiver, named, SPINET_NO_FUNCTION);
	await_empty_tables(1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_message_keeps_the_function_that_it_began_with),
		BED_TEST(test_swaps_under_traffic_keep_the_state),
		BED_TEST(test_detaches_under_traffic_lose_nothing),
		BED_TEST(test_state_begins_anew_with_another_layout),
		BED_TEST(test_the_most_specific_source_wins),
		BED_TEST(test_a_failed_attach_leaves_what_was_there),
		BED_TEST(test_a_swap_to_a_flow_takes_no_message_with_it),
	};

	bed_begin("attachments", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
