/* What `spinet run` computes and reports. */
#include <ctype.h>
#include <glob.h>
#include <string.h>

#include <spinet/run.h>

#include "support/run_command.h"

#define LENGTH 300001

static const char *example(const char *name)
{
	static char path[4096];

	snprintf(path, sizeof(path), "%s/examples/handlers/%s", getenv("SPINET_SOURCE"), name);
	return path;
}

/* Those that leave a message as it is. */
static void test_shipped_functions(void **state)
{
	static const char *const names[] = { "accumulate", "broadcast", "count",     "deposit",
					     "echo",	   "filter",	"histogram", "pack",
					     "rendezvous", "unpack" };
	static const size_t lengths[] = { 0, 1, 1408, 1409, LENGTH };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		AUTO_FREE uint8_t *input = write_input(lengths[i]);

		for (size_t number = 0; number < ARRAY_SIZE(names); number++) {
			const char *name = names[number];
			AUTO_JSON json_t *report = run_report(0, name, "in", "-o", "out", "--seed",
							      "1", "--compiler", "/no/compiler");

			assert_int_equal(json_number_of(report, "segments"),
					 (lengths[i] + 1407) / 1408);
			expect_output(input, strcmp(name, "echo") == 0 ? 0 : lengths[i]);
		}
	}
}

static void test_histogram(void **state)
{
	static const char *const ways[] = { "--segment=1408", "--seed=7", "--segment=513" };
	AUTO_FREE uint8_t *input = write_input(LENGTH);
	int64_t bins[256] = {};

	(void)state;
	for (size_t i = 0; i < LENGTH; i++)
		bins[input[i]]++;
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		AUTO_JSON json_t *report = run_report(0, "histogram", "in", ways[i]);
		const json_t *found = json_object_get(json_object_get(report, "state"), "bins");

		for (size_t bin = 0; bin < 256; bin++)
			assert_int_equal(json_integer_value(json_array_get(found, bin)), bins[bin]);
	}
}

static void test_examples(void **state)
{
	AUTO_FREE uint8_t *input = write_input(LENGTH);
	AUTO_JSON json_t *report = run_report(0, example("totals.c"), "in");

	(void)state;
	expect_member(report, "state", "{}");
	expect_member(report, "connections",
		      "{'127.0.0.1/sender': {'messages': 1, 'bytes': 300001}}");
	expect_text(run_spinet(1, "run", example("totals.c"), "in", "--set", "longest=1K"),
		    "refused");
	expect_text(run_spinet(0, "run", example("upper.c"), "in", "-o", "out", "--shuffle"),
		    "shuffled with --seed ");
	for (size_t i = 0; i < LENGTH; i++)
		input[i] = (uint8_t)toupper(input[i]);
	expect_output(input, LENGTH);
}

static void write_appender(const char *declaration)
{
	char text[512];

	snprintf(text, sizeof(text),
		 "%s SPIN_MESSAGE_STATE(uint64_t);\n"
		 "SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
		 "	uint64_t end = spin_add(spin_message_state(ctx), payload->length);\n"
		 "	spin_trace(ctx, \"%%u\", payload->offset);\n"
		 "	return spin_deposit(ctx, end, 0, payload->length);\n"
		 "}",
		 declaration);
	write_function(text);
}

static void test_shuffle_exposes_a_reliance_on_order(void **state)
{
	AUTO_FREE uint8_t *input = write_input(LENGTH);

	(void)state;
	write_appender("");
	run_spinet(0, "run", "f.c", "in", "-o", "out");
	expect_output(input, LENGTH);

	AUTO_JSON json_t *first = run_report(0, "f.c", "in", "--seed", "1", "-o", "out");
	AUTO_JSON json_t *again = run_report(0, "f.c", "in", "--seed", "1");
	AUTO_JSON json_t *other = run_report(0, "f.c", "in", "--seed", "2");

	run_program(1, "", RUN_WORDS("cmp", "in", "out"));
	assert_true(json_number_of(first, "out_of_order") > json_number_of(first, "segments") / 2);
	assert_true(json_equal(first, again));
	assert_false(json_equal(json_object_get(first, "trace"), json_object_get(other, "trace")));

	write_appender("SPIN_IN_ORDER;");
	run_spinet(0, "run", "f.c", "in", "-o", "out", "--shuffle");
	expect_output(input, LENGTH);
}

static void test_two_segments_always_change_places(void **state)
{
	(void)state;
	free(write_input(2000));
	for (char seed[] = "0"; seed[0] <= '9'; seed[0]++)
		expect_text(run_spinet(0, "run", "count", "in", "--seed", seed),
			    ": 1 out of order");
}

static void test_arithmetic_is_that_of_bpf(void **state)
{
	static const char *const ways[] = { "--tag=0", "--debug" };

	(void)state;
	write_function(
		"struct results { uint64_t quotients, rests[4], shifted; int32_t wrapped, sign; };\n"
		"SPIN_ATTACHMENT_STATE(struct results);\n"
		"SPIN_PARAMETER(uint64_t, zero, 0);\n"
		"SPIN_PARAMETER(uint64_t, big, 0x1122334455);\n"
		"SPIN_PARAMETER(int32_t, top, 0x7fffffff);\n"
		"SPIN_HEADER_HANDLER(ctx, header) {\n"
		"	struct results *out = spin_attachment_state(ctx);\n"
		"	out->quotients = big / zero + (uint32_t)big / (uint32_t)zero + 7 / header->tag;\n"
		"	out->rests[0] = big % header->tag;\n"
		"	out->rests[1] = (uint32_t)big % (uint32_t)zero;\n"
		"	out->rests[2] = (uint32_t)(uint16_t)big % (uint32_t)(uint16_t)zero;\n"
		"	out->rests[3] = (uint32_t)(uint8_t)big % (uint32_t)(uint8_t)zero;\n"
		"	out->shifted = big << (zero + 65);\n"
		"	out->wrapped = top + 1;\n"
		"	out->sign = (char)top;\n"
		"	return SPIN_DEPOSIT;\n"
		"}");
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		AUTO_JSON json_t *report = run_report(0, "f.c", "/dev/null", ways[i]);

		expect_member(report, "state",
			      "{'quotients': 0, 'rests': [73588229205, 573785173, 17493, 85], "
			      "'shifted': 147176458410, 'wrapped': -2147483648, 'sign': -1}");
	}
}

static void test_report_of_what_handlers_do(void **state)
{
	(void)state;
	free(write_input(3000));
	write_function(
		"SPIN_MOST_SENDS(.header = 1, .completion = 2);\n"
		"SPIN_MOST_EVENTS(.completion = 1);\n"
		"SPIN_HEADER_HANDLER(ctx, header) {\n"
		"	struct spin_address to = { { [10] = 255, 255, 192, 0, 2, 1 }, \"far\" };\n"
		"	spin_forward(ctx, &to, header->tag + 1);\n"
		"	return SPIN_CONSUME;\n"
		"}\n"
		"SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
		"	spin_count(ctx, 3, 1);\n"
		"	spin_region_add(ctx, 1, 0, 2);\n"
		"	return payload->offset == 0 ? SPIN_DROP : SPIN_SUCCESS;\n"
		"}\n"
		"SPIN_COMPLETION_HANDLER(ctx, completion) {\n"
		"	struct spin_transfer put = { .region = 1, .length = 1, .remote_offset = 9 };\n"
		"	spin_trace(ctx, \"dropped %u\", completion->dropped);\n"
		"	spin_post_event(ctx, 5, 6);\n"
		"	spin_reply(ctx, 4, &(uint16_t){ 0x0201 });\n"
		"	return spin_put(ctx, SPIN_SENDER, &put);\n"
		"}");

	AUTO_JSON json_t *report = run_report(0, "f.c", "in", "--tag", "8", "--segment", "1K",
					      "--region", "1", "--region", "8");
	const json_t *sent = json_object_get(report, "sent");

	expect_member(report, "dropped", "1024");
	expect_member(report, "received", "false");
	expect_member(report, "trace", "['dropped 1024']");
	expect_member(report, "events", "[{'tag': 5, 'value': 6}]");
	expect_member(report, "counters", "{'3': 3}");
	expect_member(report, "regions", "['00', '0600000000000000']");
	assert_int_equal(json_array_size(sent), 3);
	expect_member(json_array_get(sent, 0), "to", "'192.0.2.1/far'");
	expect_member(json_array_get(sent, 0), "tag", "9");
	expect_member(json_array_get(sent, 1), "data", "'0102'");
	expect_json(json_incref(json_array_get(sent, 2)),
		    "{'kind': 'put', 'to': '127.0.0.1/sender', 'length': 1, 'data': '06', "
		    "'region': 0, 'offset': 9}");
}

static void test_a_get_shows_the_length_that_it_asks_for(void **state)
{
	(void)state;
	free(write_input(1));
	write_function("SPIN_MOST_SENDS(.completion = 1);\n"
		       "SPIN_COMPLETION_HANDLER(ctx, completion) {\n"
		       "	struct spin_transfer get = { .length = 20, .remote_region = 3,\n"
		       "				     .remote_offset = 9 };\n"
		       "	return spin_get(ctx, SPIN_SENDER, &get);\n"
		       "}");

	AUTO_JSON json_t *report = run_report(0, "f.c", "in", "--region", "20");

	expect_member(report, "sent",
		      "[{'kind': 'get', 'to': '127.0.0.1/sender', 'length': 20, 'data': '', "
		      "'region': 3, 'offset': 9}]");
}

/* More sends, peers and events than a node has room for at once. */
static void test_a_flood_is_counted(void **state)
{
	(void)state;
	free(write_input(3000 * 512));
	write_function(
		"SPIN_MOST_SENDS(.payload = 5);\n"
		"SPIN_MOST_EVENTS(.payload = 4);\n"
		"SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
		"	struct spin_address to = { .port = payload->offset / 512 % 300 + 1 };\n"
		"	for (int i = 0; i < 4; i++) {\n"
		"		spin_reply(ctx, 0, payload);\n"
		"		spin_post_event(ctx, 0, 0);\n"
		"		spin_trace(ctx, \"line\");\n"
		"	}\n"
		"	return spin_send(ctx, &to, 0, payload);\n"
		"}");

	AUTO_JSON json_t *report = run_report(0, "f.c", "in", "--segment", "512", "--seed", "3");

	expect_member(report, "omitted", "{'trace': 2000, 'events': 2000, 'sent': 5000}");
}

static void test_verdicts_end(void **state)
{
	(void)state;
	free(write_input(LENGTH));
	write_function(
		"SPIN_PARAMETER(int, verdict, 0);\n"
		"SPIN_MOST_SENDS(.header = 1);\n"
		"SPIN_HEADER_HANDLER(ctx, header) {\n"
		"	if (header->tag)\n"
		"		spin_forward(ctx, &(struct spin_address){ .endpoint = \"/\" }, 0);\n"
		"	return verdict;\n"
		"}");
	expect_text(run_spinet(0, "run", "f.c", "in", "--set", "verdict=4"), "delivered");
	expect_text(run_spinet(1, "run", "f.c", "in", "--set", "verdict=-1"), "failed the message");
	expect_text(run_spinet(1, "run", "f.c", "in", "--tag", "1"), "a forward failed");
}

static void test_output_size_and_type(void **state)
{
	(void)state;
	write_source_file("in", "abcd", 4);
	write_function("SPIN_PAYLOAD_HANDLER(ctx, payload) { return spin_deposit(ctx, 2, 0, 4); }");
	expect_text(run_spinet(1, "run", "f.c", "in"),
		    "spinet: violation in the payload handler: spin_deposit()");
	run_spinet(0, "run", "f.c", "in", "-o", "out", "--output-size", "7");
	expect_output("\0\0abcd\0", 7);
	run_spinet(0, "run", "count", "in", "-o", "out", "--output-size", "1");
	expect_output("a", 1);
	run_spinet(0, "run", "count", "in", "-o", "out", "--type", "vector(2, 2, 3, byte)");
	expect_output("ab\0cd", 5);
	expect_text(run_spinet(1, "run", "count", "in", "--type", "double"), "has 8 bytes");
	expect_text(run_spinet(1, "run", "count", "in", "--output-size", "65G"), "all that a heap");
	expect_text(run_spinet(2, "run", "count", "in", "--segment", "64"), "512 to 3072");
}

static void test_a_long_file_is_streamed(void **state)
{
	const size_t length = SPINET_RUN_WHOLE + 12345;
	AUTO_FREE uint8_t *input = write_input(length);

	(void)state;
	write_function("SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
		       "	if (payload->offset == 10000 * 1408)\n"
		       "		return SPIN_DROP;\n"
		       "	return spin_deposit(ctx, payload->offset, 0, payload->length);\n"
		       "}");

	AUTO_JSON json_t *report = run_report(0, "f.c", "in", "-o", "out", "--seed", "1");

	expect_member(report, "streamed", "true");
	expect_member(report, "dropped", "1408");
	memset(input + 10000UL * 1408, 0, 1408);
	expect_output(input, length);
}

static void test_files(void **state)
{
	glob_t found;

	(void)state;
	expect_text(run_program(0, "piped",
				RUN_WORDS(spinet_program(), "run", "count", "-", "-o", "-")),
		    "pipeddelivered: 5 bytes");
	write_source_file("in", "new", 3);
	write_source_file("out", "old", 3);
	run_spinet(1, "run", "filter", "in", "-o", "out", "--set", "longest=1");
	expect_output("old", 3);
	assert_int_equal(glob(".spinet*", 0, NULL, &found), GLOB_NOMATCH);
	assert_int_equal(link("in", "out"), 0);
	expect_text(run_spinet(1, "run", "echo", "in", "-o", "out"), "would overwrite in");
	expect_output("new", 3);
	expect_text(run_spinet(1, "run", "count", "absent"), "cannot read absent");
	expect_text(run_spinet(1, "run", "count", "in", "-o", "/dev/full"), "No space left");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_shipped_functions),
		cmocka_unit_test(test_histogram),
		cmocka_unit_test(test_examples),
		cmocka_unit_test(test_shuffle_exposes_a_reliance_on_order),
		cmocka_unit_test(test_two_segments_always_change_places),
		cmocka_unit_test(test_arithmetic_is_that_of_bpf),
		cmocka_unit_test(test_report_of_what_handlers_do),
		cmocka_unit_test(test_a_get_shows_the_length_that_it_asks_for),
		cmocka_unit_test(test_a_flood_is_counted),
		cmocka_unit_test(test_verdicts_end),
		cmocka_unit_test(test_output_size_and_type),
		cmocka_unit_test(test_a_long_file_is_streamed),
		cmocka_unit_test(test_files),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
