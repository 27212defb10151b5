/* A function for each receive. */
#include <spinet/handler/types.h>

#include "handlers/clerk.h"
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

static const uint64_t lengths[] = { 0, 100, 3 * SEGMENT, 300 * KIB };

static struct posted post_to(struct app *app, uint64_t size, uint64_t tag, const char *function)
{
	return post_with(app, size, RECEIVE_OPTIONS(.tag = tag, .function = function));
}

static struct posted post_request(struct app *app, uint64_t size, struct clerk_request request)
{
	return post_with(app, size,
			 RECEIVE_OPTIONS(.function = "clerk",
					 .argument = app_copy(app, &request, sizeof(request)),
					 .argument_length = sizeof(request)));
}

static void attach_mask(const char *name, const char *key)
{
	spinet_ok(1, "attach", name, fixture("mask"), "--receives", "--set", key);
}

static struct couple open_with_clerk(void)
{
	spinet_ok(1, "attach", "clerk", fixture("clerk"), "--receives");
	return couple_open();
}

static void assert_each_receive_has_its_function(void)
{
	static const char *const names[] = { NULL, "one", "two" };
	const uint64_t count = ARRAY_SIZE(names) * ARRAY_SIZE(lengths);
	const struct couple couple = couple_open();
	struct posted posted[count];

	attach_mask("one", "key=1");
	attach_mask("two", "key=2");
	for (int sends_first = 0; sends_first <= 1; sends_first++) {
		for (uint64_t i = 0; i < count && sends_first; i++)
			send_tagged(&couple, lengths[i / 3], i);
		await_pending(1, "sink", sends_first ? count : 0);
		for (uint64_t i = 0; i < count; i++)
			posted[i] = post_to(couple.receiver, lengths[i / 3], i, names[i % 3]);
		for (uint64_t i = 0; i < count && !sends_first; i++)
			send_tagged(&couple, lengths[i / 3], i);
		for (uint64_t i = 0; i < count; i++) {
			await_received(couple.receiver, posted[i], SPINET_OK);
			assert_masked_pattern(posted[i].bytes, lengths[i / 3], i, i % 3);
		}
	}
	assert_int_equal(state_number(1, "one", "segments"), 2 * (1 + 3 + 300 * KIB / SEGMENT + 1));
	assert_faults_happened();
	await_empty_tables(1);
}

TEST(test_each_receive_has_its_function_under_faults)
{
	bed_rough_pair();
	assert_each_receive_has_its_function();
}

TEST(test_each_receive_has_its_function_on_the_socket_engine)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .faults = rough_link, .engine = "socket" });
	assert_each_receive_has_its_function();
}

/* Even numbers have the receive first, and odd ones the message. */
static struct posted exchange(const struct couple *couple, uint64_t number,
			      struct clerk_request request, spinet_operation *send)
{
	const uint64_t length = lengths[number / 2];

	if (number % 2) {
		*send = send_tagged(couple, length, 0);
		await_pending(1, "sink", 1);
	}

	const struct posted posted = post_request(couple->receiver, length + 64, request);

	if (number % 2 == 0)
		*send = send_tagged(couple, length, 0);
	return posted;
}

#define EXCHANGES (2 * ARRAY_SIZE(lengths))

TEST(test_verdicts_and_the_argument)
{
	static const struct {
		int32_t verdict;
		uint32_t status;
		bool goes_on;
	} cases[] = {
		{ SPIN_PROCESS_DATA, SPINET_OK, true }, { SPIN_CONSUME, SPINET_OK, true },
		{ SPIN_PENDING, SPINET_OK, true },	{ SPIN_DEPOSIT, SPINET_OK, false },
		{ SPIN_DROP, SPINET_REFUSED, false },	{ SPIN_FAIL, SPINET_HANDLER_FAILED, false },
	};
	uint64_t completions = 0;
	spinet_operation send;

	bed_pair();

	const struct couple couple = open_with_clerk();

	for (size_t i = 0; i < ARRAY_SIZE(cases) * EXCHANGES; i++) {
		const uint32_t status = cases[i / EXCHANGES].status;
		const uint64_t length = status ? 0 : lengths[i % EXCHANGES / 2];
		const uint64_t shift = cases[i / EXCHANGES].goes_on ? 5 : 0;
		const struct clerk_request request = { cases[i / EXCHANGES].verdict, .shift = 5 };
		const struct posted posted = exchange(&couple, i % EXCHANGES, request, &send);

		await_received(couple.receiver, posted, status);
		await_delivered(couple.sender, send, status);
		assert_filled(posted.bytes, shift, UNTOUCHED);
		assert_pattern(posted.bytes + shift, length, 0);
		assert_filled(posted.bytes + shift + length, 64 - shift, UNTOUCHED);
		completions += cases[i / EXCHANGES].goes_on;
	}
	assert_int_equal(state_number(1, "clerk", "headers"), ARRAY_SIZE(cases) * EXCHANGES);
	assert_int_equal(state_number(1, "clerk", "completions"), completions);
	assert_int_equal(state_number(1, "clerk", "early_segments"), 0);
	await_received(couple.receiver,
		       exchange(&couple, 3, (struct clerk_request){ .shift = 65 }, &send),
		       SPINET_VIOLATION);
	await_empty_tables(1);
}

TEST(test_its_header_handler_replies_and_forwards_under_faults)
{
	spinet_operation send;

	bed_rough_pair();

	const struct couple couple = open_with_clerk();

	for (uint64_t i = 0; i < 2 * EXCHANGES; i++) {
		const uint64_t length = lengths[i / 4];
		const struct clerk_request request = { .replies = i % 2, .forwards = !(i % 2) };
		const struct posted answer = post_tagged(couple.sender, length + 8, 0);

		await_message(couple.receiver, exchange(&couple, i / 2, request, &send), length, 0);
		await_delivered(couple.sender, send, SPINET_OK);
		if (request.forwards) {
			await_message(couple.sender, answer, length, 0);
		} else {
			await_received(couple.sender, answer, SPINET_OK);
			assert_memory_equal(answer.bytes, &length, sizeof(length));
		}
	}
	assert_int_equal(state_number(1, "clerk", "headers"), 2 * EXCHANGES);
	assert_faults_happened();
	await_empty_tables(1);
}

TEST(test_a_receive_gets_the_function_that_is_there_when_it_matches)
{
	bed_pair();

	const struct couple couple = couple_open();
	struct app *sink = couple.receiver;

	spinet_fails(1, "library", "attach", "unpack", fixture("mask"), "--receives");
	spinet_fails(1, "must divide 64", "attach", "f", fixture("digest"), "--receives");
	attach_mask("f", "key=1");

	const struct posted begun = post_to(sink, MIB, 0, "f");
	const struct posted swapped = post_to(sink, 100, 1, "f");
	const struct posted orphan = post_to(sink, 100, 2, "f");
	const spinet_operation slow = send_with(&couple, MIB, SEND_OPTIONS(.ring = MIB));

	await_receives(1, "sink", 2);
	attach_mask("f", "key=2");
	send_tagged(&couple, 100, 1);
	await_received(sink, swapped, SPINET_OK);
	assert_masked_pattern(swapped.bytes, 100, 1, 2);
	spinet_ok(1, "detach", "f");
	await_delivered(couple.sender, send_tagged(&couple, 100, 2), SPINET_NO_FUNCTION);
	await_received(sink, orphan, SPINET_NO_FUNCTION);
	assert_filled(orphan.bytes, 100, UNTOUCHED);
	let_things_settle();
	assert_succeeds(spinet_advance(couple.sender->endpoint, slow, MIB));
	await_received(sink, begun, SPINET_OK);
	assert_masked_pattern(begun.bytes, MIB, 0, 1);

	/* An attachment of another kind is not for receives to name. */
	spinet_ok(1, "attach", "f", "count", "--endpoint", "other");
	await_received(sink, post_to(sink, 100, 3, "f"), SPINET_NO_FUNCTION);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_each_receive_has_its_function_under_faults),
		BED_TEST(test_each_receive_has_its_function_on_the_socket_engine),
		BED_TEST(test_verdicts_and_the_argument),
		BED_TEST(test_its_header_handler_replies_and_forwards_under_faults),
		BED_TEST(test_a_receive_gets_the_function_that_is_there_when_it_matches),
	};

	bed_begin("receive_functions", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
