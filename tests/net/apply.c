/* `spinet apply`. */
#include <signal.h>

#include "support/files.h"
#include "support/report.h"

#define KEY   "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
#define HOSTS 3

#define HEAD "pipeline: there-and-back\nstages:\n"
#define FIRST                                                                         \
	"  encrypt:\n    host: n1\n    function: chacha20\n    set:\n      key: " KEY \
	"\n    next: pass\n"
#define SECOND "  pass: {host: n1-v6, next: decrypt}\n"
#define THIRD  "  decrypt: {host: n2, function: chacha20, set: {key: " KEY "}, next: [n0/default]}\n"

static const char *directories(void)
{
	const char *all = "";

	for (uint32_t host = 0; host < HOSTS; host++)
		all = word("%s%s", all, spinet_ok(host, "directory", "show", "--json"));
	return all;
}

static void assert_changes(const char *option, const char *expected)
{
	AUTO_JSON json_t *report = parse_json(spinet_ok(0, "apply", "--json", option, "p.yaml"));
	const char *changes = "";

	for (size_t i = 0; i < json_array_size(member_at(report, "stages")); i++)
		changes = word("%s%s %s,", changes, text_at(report, word("stages %zu stage", i)),
			       text_at(report, word("stages %zu change", i)));
	assert_string_equal(changes, expected);
}

static void assert_pipeline_works(void)
{
	struct command *receiver = start_receiver(0, "copy");

	spinet_ok(0, "send", "n1", make_file(300 * KIB + 1), "--endpoint", "encrypt");
	command_expect(receiver, 0);
	assert_arrived("copy", 300 * KIB + 1);
}

static void refuse_bad_files(void)
{
	static const char *const cases[][2] = {
		{ HEAD FIRST SECOND "  decrypt: {host: nowhere.invalid}\n", "p.yaml:10: " },
		{ HEAD FIRST SECOND "  decrypt:\n    host: n2\n    function: rot13\n",
		  "p.yaml:12: " },
		{ HEAD FIRST SECOND "  decrypt:\n    host: n2\n    function: chacha20\n    set:\n"
				    "      key: " KEY "\n      colour: red\n",
		  "p.yaml:15: " },
		{ HEAD FIRST SECOND "  decrypt:\n    host: n2\n    function: chacha20\n    set:\n"
				    "      key: " KEY "zz\n",
		  "p.yaml:14: " },
		{ HEAD FIRST SECOND "  decrypt:\n    host: n2\n    next: nowhere.invalid/x\n",
		  "p.yaml:12: " },
		{ HEAD FIRST SECOND "  decrypt: {host: n2, next: encrypt}\n",
		  "p.yaml:10: next: a cycle" },
		{ HEAD FIRST SECOND "  decrypt: {host: n2, next: n1-v6/encrypt}\n",
		  "p.yaml:10: next: n1-v6/encrypt is a stage of this file" },
		{ HEAD FIRST SECOND "  decrypt: {host: localhost}\n",
		  "p.yaml:9: localhost/decrypt is a loopback address" },
		{ HEAD FIRST SECOND "  decrypt: {host: n2, function: des, set: {key=" KEY "}}\n",
		  "p.yaml:10: set: write KEY: VALUE" },
		{ HEAD FIRST SECOND "  decrypt: {host: n2, nxt: a}\n",
		  "p.yaml:10: decrypt: unknown key 'nxt'" },
		{ HEAD FIRST SECOND "  decrypt: {host: [n2]}\n",
		  "p.yaml:10: host: expected a single value" },
		{ HEAD FIRST SECOND "  decrypt: {host: n2, reply: 7}\n", "p.yaml:10: reply: '7'" },
		{ HEAD FIRST SECOND SECOND, "p.yaml:10: stages: 'pass' is on line 9 already" },
		{ HEAD FIRST SECOND, "p.yaml:9: next: no stage is named 'decrypt'" },
		{ HEAD FIRST "\tpass: {}\n", "p.yaml:9: " },
		{ HEAD FIRST SECOND THIRD "---\n" HEAD, "p.yaml:11: a second document" },
		{ "pipeline: other\nstages:\n  encrypt: {host: n1}\n",
		  "p.yaml:3: n1 has a stage 'encrypt'" },
		{ "[[[[[[[[[[[[[[[[[[[[[[[[", "nested too deeply" },
		{ "", "p.yaml:1: the file is empty" },
	};
	const char *before = directories();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_text("p.yaml", cases[i][0]);
		assert_null(strstr(spinet_fails(0, cases[i][1], "apply", "p.yaml"), KEY));
	}
	assert_string_equal(directories(), before);

	/* An application elsewhere may have a stage's name. */
	write_text("p.yaml", HEAD FIRST SECOND "  decrypt: {host: n2, next: n0/encrypt}\n");
	spinet_ok(0, "apply", "--dry-run", "p.yaml");
}

TEST(test_a_pipelines_life)
{
	bed_switch(HOSTS);

	const char *empty = directories();

	write_text("p.yaml", HEAD FIRST SECOND THIRD);
	assert_changes("--dry-run", "decrypt added,encrypt added,pass added,");
	assert_string_equal(directories(), empty);
	assert_changes("--", "decrypt added,encrypt added,pass added,");
	assert_pipeline_works();

	const char *whole = directories();

	run_ok(NO_HOST, "sed", "-i", "s/$/\r/; 1s/^/\xef\xbb\xbf/", "p.yaml");
	assert_changes("--", "decrypt unchanged,encrypt unchanged,pass unchanged,");
	assert_string_equal(directories(), whole);
	refuse_bad_files();

	write_text("p.yaml", HEAD FIRST SECOND THIRD);
	run_ok(NO_HOST, "sed", "-i", "/^  pass/d; s/next: pass/next: decrypt/", "p.yaml");
	assert_changes("--", "decrypt unchanged,pass removed,encrypt changed,");
	assert_pipeline_works();

	assert_changes("--delete", "encrypt removed,decrypt removed,");
	assert_changes("--delete", "");
	assert_null(strstr(directories(), "crypt"));
}

/* Stages s1 to sCOUNT, on n1 and n0 by turns. */
static void write_chain(uint32_t count, const char *end)
{
	const char *text = HEAD;

	for (uint32_t i = 1; i <= count; i++)
		text = word("%s  s%u: {host: n%u, %s}\n", text, i, i % 2,
			    i < count ? word("next: s%u", i + 1) : end);
	write_text("p.yaml", text);
}

TEST(test_as_many_stages_as_a_message_can_pass)
{
	bed_pair();
	write_chain(18, "reply: false");
	spinet_fails(0, "17 stages in a row", "apply", "p.yaml");
	write_chain(17, "next: n0/default");
	spinet_fails(0, "17 stages in a row", "apply", "p.yaml");
	write_chain(17, "reply: true");
	spinet_fails(0, "17 stages in a row", "apply", "p.yaml");
	write_chain(17, "reply: false");
	spinet_ok(0, "apply", "p.yaml");

	struct command *receiver = start_spinet(1, "recv", "copy", "--endpoint", "s17");

	spinet_ok(0, "send", "n1", make_file(5000), "--endpoint", "s1");
	command_expect(receiver, 0);
	assert_arrived("copy", 5000);
}

static bool is_calling_n2(void)
{
	AUTO_JSON json_t *status = parse_json(spinet_ok(0, "status", "--json"));
	json_t *connection;
	size_t i;

	json_array_foreach(member_at(status, "connections"), i, connection)
		if (strcmp(text_at(connection, "state"), "connecting") == 0 &&
		    strstr(text_at(connection, "peer"), lab_host_address(2).ipv4_text))
			return true;
	return false;
}

/* n1 is checked first and changed last. While n2 holds everything up, another changes n1. */
TEST(test_all_or_nothing)
{
	bed_switch(HOSTS);
	write_text("p.yaml",
		   HEAD "  a: {host: n1, next: b}\n  b: {host: n2, next: c}\n  c: {host: n0}\n");
	spinet_ok(0, "directory", "show", "--host", "n2");

	const pid_t service = service_pid(2);

	stop_process(service);

	struct command *apply = start_spinet(0, "apply", "p.yaml");

	assert_eventually(is_calling_n2());
	spinet_ok(1, "directory", "set", "7", "store");
	continue_process(service);
	command_fails(apply, "p.yaml:3: ");
	assert_null(strstr(directories(), "there-and-back"));
}

TEST(test_the_picture)
{
	write_text("p.yaml", HEAD FIRST SECOND THIRD "  odd: {host: 'a\"b\\', reply: true}\n");

	const char *picture = spinet_ok(NO_HOST, "apply", "--dot", "p.yaml");

	assert_null(strstr(picture, KEY));
	write_text("p.dot", picture);
	picture = run_ok(NO_HOST, "dot", "-Tplain", "p.dot");
	assert_contains(picture, "edge encrypt pass ");
	assert_contains(picture, "edge decrypt \"n0/default\" ");
	assert_contains(picture, "edge odd \"the origin\" ");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_pipelines_life),
		BED_TEST(test_as_many_stages_as_a_message_can_pass),
		BED_TEST(test_all_or_nothing),
		BED_TEST(test_the_picture),
	};

	bed_begin("apply", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("apply", tests, NULL, NULL);
}
