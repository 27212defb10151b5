/* Active messages, functions at the sending end, grants, and another node's directory. */
#include <signal.h>
#include <string.h>

#include "support/files.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/stages.h"

#define N1  (lab_host_address(1).ipv4_text)
#define KEY "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

enum {
	ALU_SUBTRACT = 2,
	ALU_MULTIPLY = 3
};

static spinet_operation send_active(const struct couple *couple, struct bytes input,
				    const struct spinet_active_options *active)
{
	struct app *sender = couple->sender;

	return spinet_send_active(sender->endpoint, couple->peer,
				  app_copy(sender, input.data, input.length), input.length, active,
				  NULL);
}

static void assert_ends(const struct couple *couple, struct bytes input,
			const struct spinet_active_options *active, uint32_t status)
{
	const struct spinet_event event =
		await_delivered(couple->sender, send_active(couple, input, active), status);

	assert_int_equal(event.stage, status != SPINET_OK);
}

static void assert_replies(const struct couple *couple, struct bytes input,
			   const struct spinet_active_options *active, struct bytes expected)
{
	const struct posted reply = post_tagged(couple->sender, expected.length, 0);

	assert_ends(couple, input, active, SPINET_OK);
	await_bytes(couple->sender, reply, expected);
}

static const struct bytes nothing = { (uint8_t[1]){ 0 }, 0 };

static void assert_calls(const struct couple *couple)
{
	const struct spinet_function *twice = function_with(fixture("stretch"), "times=2");
	const struct bytes input = pattern_bytes(5000, 1);
	const struct posted stored = post_tagged(couple->receiver, 16 * KIB, 0);

	assert_replies(couple, input,
		       ACTIVE_OPTIONS(.function = "stretch", .parameters = twice, .reply = true),
		       stretched(input, 2));
	assert_replies(couple, input, ACTIVE_OPTIONS(.function = "stretch", .reply = true),
		       stretched(input, 3));
	assert_ends(couple, input, ACTIVE_OPTIONS(.function = "stretch"), SPINET_OK);
	await_bytes(couple->receiver, stored, stretched(input, 3));

	/* The message's function and the entry's way; then the entry's function with other
	 * parameters. */
	set_entries(1,
		    "[{'entry': 9, 'function': 'stretch', 'set': ['times=5'], 'action': 'reply'}]");
	assert_replies(couple, input,
		       ACTIVE_OPTIONS(.function = "alu", .entry = 9, .has_entry = true), input);
	assert_replies(couple, input,
		       ACTIVE_OPTIONS(.parameters = twice, .entry = 9, .has_entry = true),
		       stretched(input, 2));

	assert_ends(couple, input, ACTIVE_OPTIONS(.entry = 8, .has_entry = true), SPINET_NO_ENTRY);
	assert_ends(couple, input, ACTIVE_OPTIONS(.function = "absent"), SPINET_NO_FUNCTION);
	assert_ends(couple, input, ACTIVE_OPTIONS(.function = "alu", .parameters = twice),
		    SPINET_BAD_PARAMETER);
	assert_ends(couple, input,
		    ACTIVE_OPTIONS(.function = "stretch", .operation = 1, .reply = true),
		    SPINET_BAD_DATA);
	assert_int_equal(send_active(couple, input, ACTIVE_OPTIONS(.a = { 0, 4 })), -EINVAL);
	assert_int_equal(
		send_active(couple, input, ACTIVE_OPTIONS(.entry = 256, .has_entry = true)),
		-EINVAL);
	assert_int_equal(
		send_active(couple, input,
			    ACTIVE_OPTIONS(.parameters = function_with(fixture("mask"), "key=1"))),
		-EINVAL);
}

/* No segment is a multiple of this function's unit until its sender has been told. */
static void assert_unit_is_kept(const struct couple *couple)
{
	const struct bytes input = pattern_bytes(9000, 2);

	write_text("odd.c", "#include <spinet/handler.h>\nSPIN_UNIT(1000);\n"
			    "SPIN_PAYLOAD_HANDLER(ctx, payload)\n"
			    "{ return payload->length % 1000 ? SPIN_FAIL : SPIN_SUCCESS; }\n");
	spinet_ok(1, "library", "add", "odd", "odd.c");
	assert_replies(couple, input, ACTIVE_OPTIONS(.function = "odd", .reply = true), input);
}

/* B lies across the end of a chunk, and C at the scratchpad's end. */
static void assert_vectors(const struct couple *couple)
{
	const uint32_t length = 40000;
	const struct spinet_vector a = { 4, length };
	const struct spinet_vector b = { MIB - 1000, length };
	const struct spinet_vector c = { SPINET_DEFAULT_SCRATCHPAD - length, length };
	const struct bytes first = pattern_bytes(length, 3);
	const struct bytes second = pattern_bytes(length, 4);
	const struct bytes result = pattern_bytes(length, 0);
	uint32_t *words = (uint32_t *)result.data;

	assert_ends(couple, first, ACTIVE_OPTIONS(.c = a), SPINET_OK);
	assert_ends(couple, second, ACTIVE_OPTIONS(.c = b), SPINET_OK);
	assert_ends(couple, nothing,
		    ACTIVE_OPTIONS(.function = "alu", .operation = ALU_MULTIPLY, .a = a, .b = b,
				   .c = c),
		    SPINET_OK);
	for (uint32_t i = 0; i < length / 4; i++)
		words[i] = ((const uint32_t *)first.data)[i] * ((const uint32_t *)second.data)[i];
	assert_replies(couple, nothing, ACTIVE_OPTIONS(.a = c, .reply = true), result);

	/* A stage with vectors of its own, which takes plain messages. */
	spinet_ok(1, "directory", "set", "3", "store", "--name", "less", "--function", "alu",
		  "--operation", word("%d", ALU_SUBTRACT), "--vector-b",
		  word("%u:%u", b.offset, length), "--vector-c", word("%u:%u", a.offset, length));
	spinet_ok(0, "send", "n1", make_file(length), "--endpoint", "less");
	pattern_fill(words, length, length);
	for (uint32_t i = 0; i < length / 4; i++)
		words[i] -= ((const uint32_t *)second.data)[i];
	assert_ends(couple, nothing, ACTIVE_OPTIONS(.function = "stretch", .a = { 4, 100 }, .c = c),
		    SPINET_OK);
	assert_replies(couple, nothing, ACTIVE_OPTIONS(.a = a, .reply = true), result);
	assert_replies(couple, nothing, ACTIVE_OPTIONS(.a = { c.offset, 308 }, .reply = true),
		       stretched((struct bytes){ result.data, 100 }, 3));

	assert_ends(couple, first, ACTIVE_OPTIONS(.c = { c.offset + 1, length }),
		    SPINET_OUT_OF_BOUNDS);
	assert_ends(couple, first, ACTIVE_OPTIONS(.c = { UINT32_MAX, 2 }), SPINET_OUT_OF_BOUNDS);
	assert_ends(couple, first, ACTIVE_OPTIONS(.c = { 0, length - 1 }), SPINET_TOO_LONG);
	assert_ends(couple, nothing, ACTIVE_OPTIONS(.function = "stretch", .a = a, .c = c),
		    SPINET_TOO_LONG);
}

/* The receiver sees the sender itself, and the order of its messages. */
static void assert_sending_end(const struct couple *couple)
{
	static const uint64_t lengths[] = { 300 * KIB, 0, 700 };
	struct spinet_endpoint *endpoint = couple->sender->endpoint;
	const spinet_peer sender = app_connect(couple->receiver, 0, "source");
	spinet_operation sends[ARRAY_SIZE(lengths)];

	assert_succeeds(
		spinet_bind_sending(endpoint, couple->peer, ACTIVE_OPTIONS(.function = "stretch")));
	for (uint64_t tag = 0; tag < ARRAY_SIZE(lengths); tag++)
		sends[tag] = send_tagged(couple, lengths[tag], tag);
	for (uint64_t tag = 0; tag < ARRAY_SIZE(lengths); tag++) {
		await_bytes(couple->receiver,
			    post_with(couple->receiver, MIB,
				      RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG, .from = sender)),
			    stretched(pattern_bytes(lengths[tag], tag), 3));
		assert_int_equal(await_delivered(couple->sender, sends[tag], SPINET_OK).peer,
				 couple->peer);
	}
	post_tagged(couple->receiver, 1, 0);
	assert_int_equal(
		await_delivered(couple->sender, send_tagged(couple, 9, 0), SPINET_TOO_LONG).stage,
		1);
	assert_succeeds(
		spinet_bind_sending(endpoint, couple->peer, ACTIVE_OPTIONS(.function = "absent")));
	assert_int_equal(
		await_delivered(couple->sender, send_tagged(couple, 9, 0), SPINET_NO_FUNCTION)
			.stage,
		0);
	assert_succeeds(spinet_bind_sending(endpoint, couple->peer, NULL));
	assert_message_travels(couple, 9, 0);
}

/* What a function on the sender makes, a stage on the receiver unmakes. */
static void assert_commands_meet(void)
{
	spinet_ok(0, "directory", "set", "4", "store", "--host", "n1", "--name", "default",
		  "--function", "decompress");

	struct command *receiver = start_receiver(1, "copy");

	spinet_ok(0, "send", "n1", make_file(MIB), "--through", "compress");
	command_expect(receiver, 0);
	assert_arrived("copy", MIB);
	spinet_fails(0, "chacha20, on this node: the function cannot work with these parameters",
		     "send", "n1", make_file(1), "--through", "chacha20", "--set", "key=01");
}

/* The first stage is on the origin's own node, which knows the origin only as itself. */
static void assert_reply_finds_local_origin(struct app *origin)
{
	struct couple couple = { .sender = origin };
	const struct bytes input = pattern_bytes(100, 5);

	set_entries(0, "[{'name': 'out', 'action': 'forward', 'targets': ['n1/turn']}]");
	set_entries(1, "[{'name': 'turn', 'action': 'reply'}]");
	assert_succeeds(spinet_connect(origin->endpoint, "127.0.0.1/out", &couple.peer));
	assert_replies(&couple, input, NULL, input);
}

TEST(test_active_messages_under_faults)
{
	bed_rough_pair();
	for (uint32_t host = 0; host < 2; host++)
		spinet_ok(host, "library", "add", "stretch", fixture("stretch"));

	const struct couple couple = couple_open();

	assert_vectors(&couple);
	assert_sending_end(&couple);
	assert_calls(&couple);
	assert_unit_is_kept(&couple);
	assert_commands_meet();
	assert_reply_finds_local_origin(couple.sender);
	assert_faults_happened();
}

static json_t *directory_of(uint32_t host, const char *node)
{
	AUTO_FREE char *report = NULL;
	ENTER_HOST(host);

	assert_succeeds(spinet_directory_read(node, &report));
	assert_null(strstr(report, "0a0b0c"));
	return parse_json(report);
}

static uint64_t revision_of(uint32_t host)
{
	AUTO_JSON json_t *directory = directory_of(host, NULL);

	return number_at(directory, "revision");
}

static void assert_change_reports(const char *entries, struct spinet_change_options options,
				  int error, const char *expected)
{
	AUTO_FREE char *report = NULL;

	options.size = sizeof(options);
	assert_int_equal(try_entries(0, N1, entries, &options, &report), error);
	assert_string_equal(report ? report : "", expected);
}

#define CIPHER(key)                                                                   \
	"{'name': 'lock', 'pipeline': 'p', 'function': 'chacha20', 'set': ['key=" key \
	"'], 'action': 'reply'}"
#define OTHER_KEY "ff0102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

static void assert_changes_and_undoing(void)
{
	static const struct spinet_change_options plain = { 0 };
	ENTER_HOST(0);

	assert_change_reports("[" CIPHER(KEY) "]", (struct spinet_change_options){ .check = true },
			      0, "{\"revision\":1,\"changed\":[true]}");
	assert_change_reports("[" CIPHER(KEY) ", {'name': 'none', 'action': 'clear'}]",
			      (struct spinet_change_options){ .revision = 1 }, 0,
			      "{\"revision\":2,\"changed\":[true,false]}");
	assert_change_reports("[" CIPHER(OTHER_KEY) "]",
			      (struct spinet_change_options){ .revision = 1 }, -ESTALE, "");
	assert_change_reports("[" CIPHER(OTHER_KEY) "]", plain, 0,
			      "{\"revision\":3,\"changed\":[true]}");
	assert_int_equal(spinet_directory_undo(N1, 2), -ESTALE);
	assert_succeeds(spinet_directory_undo(N1, 3));
	assert_change_reports("[" CIPHER(KEY) "]", plain, 0,
			      "{\"revision\":4,\"changed\":[false]}");

	AUTO_JSON json_t *there = directory_of(0, lab_host_address(1).ipv6_text);
	AUTO_JSON json_t *at_home = directory_of(1, N1);
	AUTO_JSON json_t *here = directory_of(0, NULL);

	assert_true(json_equal(there, at_home));
	assert_string_not_equal(text_at(there, "node"), text_at(here, "node"));
	assert_string_equal(text_at(there, "entries 0 pipeline"), "p");
	assert_null(strstr(spinet_ok(1, "state", "lock"), "0a0b0c"));
	assert_null(strstr(spinet_ok(1, "status", "--json"), "0a0b0c"));
}

static void assert_bad_entries_change_nothing(void)
{
	static const struct {
		const char *entry;
		const char *reason;
	} cases[] = {
		{ "7", "JSON object" },
		{ "{'action': 'store'}", "a number or a name" },
		{ "{'entry': 256, 'action': 'store'}", "0 to 255" },
		{ "{'entry': 1, 'action': 'store'}", "set twice" },
		{ "{'entry': 2, 'name': 'lock', 'action': 'store'}", "already has the name" },
		{ "{'entry': '2', 'action': 'store'}", "is a number" },
		{ "{'entry': 2, 'action': 'keep'}", "store, recycle" },
		{ "{'entry': 2, 'action': 'store', 'colour': 1}", "no key \"colour\"" },
		{ "{'entry': 2, 'action': 'reply', 'targets': ['n0']}", "no targets" },
		{ "{'entry': 2, 'action': 'forward', 'targets': [3]}", "names no host" },
		{ "{'name': 'a b', 'action': 'store'}", "no name for a stage" },
		{ "{'entry': 2, 'action': 'store', 'function': 'absent'}", "no function absent" },
		{ "{'entry': 2, 'action': 'store', 'function': 'alu', 'set': ['x=1']}",
		  "no parameter" },
		{ "{'entry': 2, 'action': 'store', 'set': ['x=1']}", "need a function" },
		{ "{'entry': 2, 'action': 'store', 'b': {'offset': 4194304, 'length': 1}}",
		  "scratchpad" },
		{ "{'entry': 2, 'action': 'reply', 'c': {'length': 1}}", "stores its output" },
	};
	const uint64_t revision = revision_of(1);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *report = NULL;

		assert_true(
			try_entries(1, NULL,
				    word("[{'entry': 1, 'action': 'store'}, %s]", cases[i].entry),
				    NULL, &report) < 0);
		assert_contains(spinet_error(), cases[i].reason);
		assert_string_equal(report, "{\"index\":1}");
	}
	assert_int_equal(try_entries(1, NULL, "[{", NULL, NULL), -EINVAL);
	assert_int_equal(revision_of(1), revision);
}

static void assert_standby_carries_on(const struct couple *couple)
{
	const struct bytes input = pattern_bytes(8, 6);
	const struct spinet_vector place = { 0, 8 };
	const uint64_t revision = revision_of(1);

	assert_ends(couple, input, ACTIVE_OPTIONS(.c = place), SPINET_OK);
	assert_int_equal(kill(service_pid(1), SIGKILL), 0);
	assert_eventually(status_number(1, "service restarts") == 1);
	assert_contains(spinet_ok(0, "directory", "show", "--host", "n1"), "chacha20");
	assert_int_equal(revision_of(1), revision);
	assert_replies(couple, nothing, ACTIVE_OPTIONS(.a = place, .reply = true), input);
}

/* The connection is open throughout, and a stage needs no grant. */
static void assert_grants_decide(const struct couple *couple)
{
	const struct bytes input = pattern_bytes(8, 7);
	const struct spinet_active_options *const calls[] = {
		ACTIVE_OPTIONS(.function = "alu", .reply = true),
		ACTIVE_OPTIONS(.entry = 255, .has_entry = true),
		ACTIVE_OPTIONS(.c = { 0, 8 }),
		ACTIVE_OPTIONS(.operation = 1),
	};

	command_fails(command_start(0, WORDS(UNPRIVILEGED, public_binary(), "directory", "clear",
					     "1", "--host", "n1")),
		      "needs root");
	command_fails(command_start(1, WORDS(UNPRIVILEGED, public_binary(), "grant", "call", "n0")),
		      "needs root");
	spinet_ok(1, "revoke", "directory", "10.77.0.0/24");
	spinet_fails(0, "not granted", "directory", "clear", "255", "--host", "n1");
	spinet_ok(1, "revoke", "call", "10.77.0.0/24", "fd77::/64");
	spinet_ok(1, "grant", "call", "10.77.0.2/31", "::/0");
	spinet_fails(0, "not granted", "directory", "show", "--host", "n1");
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		assert_ends(couple, input, calls[i], SPINET_NOT_GRANTED);
	set_entries(1, "[{'name': 'sink', 'function': 'alu', 'action': 'reply'}]");
	assert_replies(couple, input, NULL, input);
	assert_succeeds(spinet_bind(couple->receiver->endpoint, "deposit", NULL));
	assert_replies(couple, input, NULL, input);

	spinet_fails(1, "no such grant", "revoke", "call", "::/0", "n0");
	command_expect(start_spinet(1, "grant", "all", "n0"), 2);
	command_expect(start_spinet(1, "grant", "call", "n0/33"), 2);
	spinet_ok(1, "grant", "call", "n0");
	assert_contains(spinet_ok(1, "grant"), "call: ");
	assert_replies(couple, input, calls[0], input);
}

static void assert_new_node_grants_nothing(void)
{
	spinet_ok(1, "unload");
	spinet_ok(1, "load", LAB_INTERFACE, "--scratchpad", "1K", "--engine", bed_engine(1).text);

	const struct couple couple = couple_between(app_open(0, "again"), app_open(1, "sink"));
	const struct bytes input = pattern_bytes(8, 8);

	assert_ends(&couple, input, ACTIVE_OPTIONS(.c = { 0, 8 }), SPINET_NOT_GRANTED);
	spinet_fails(0, "not granted", "directory", "show", "--host", "n1");
	spinet_ok(1, "grant", "call", "n0");
	assert_ends(&couple, input, ACTIVE_OPTIONS(.c = { KIB - 8, 8 }), SPINET_OK);
	assert_ends(&couple, input, ACTIVE_OPTIONS(.c = { KIB - 7, 8 }), SPINET_OUT_OF_BOUNDS);
}

TEST(test_management_and_grants)
{
	bed_pair();

	const struct couple couple = couple_open();

	assert_changes_and_undoing();
	assert_bad_entries_change_nothing();
	assert_standby_carries_on(&couple);
	assert_grants_decide(&couple);
	assert_new_node_grants_nothing();
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_active_messages_under_faults),
		BED_TEST(test_management_and_grants),
	};

	bed_begin("active", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
