/* Snapshots: of this release, of earlier ones, and damaged. */
#include <glob.h>
#include <signal.h>

#include "base/conduit.h"
#include "node/request.h"
#include "support/app.h"
#include "support/files.h"
#include "support/library.h"
#include "support/report.h"

static void let_n0_in(void)
{
	write_text("secret", "a secret for tests alone\n");
	run_ok(NO_HOST, "chmod", "600", "secret");
	spinet_ok(0, "unload");
	spinet_ok(0, "load", LAB_INTERFACE, "--secret", "secret");
}

/* What n0 gets back when it sends the text to that stage. */
static const char *through(const char *stage, const char *text)
{
	struct command *receiver = start_spinet(0, "recv", "back", "--endpoint", "plain");

	write_text("text", text);
	spinet_ok(0, "send", "n1", "text", "--endpoint", stage);
	command_expect(receiver, 0);
	return run_ok(NO_HOST, "od", "-An", "-tx1", "back");
}

static void assert_set_up(void)
{
	AUTO_JSON json_t *status = node_status(1);

	assert_int_equal(number_at(status, "slots"), 9);
	assert_int_equal(number_at(status, "scratchpad"), MIB);
	assert_int_equal(number_at(status, "trust admin_group"), 4242);
	assert_int_equal(number_at(status, "trust quota"), 1024 * MIB);
	assert_string_equal(text_at(status, "grants call 1"), "192.0.2.0/24");
	assert_int_equal(json_array_size(member_at(status, "attachments")), 4);
	assert_int_equal(number_at(status, "attachments 1 budget_ns"), SECOND_NS);
	assert_int_equal(number_at(status, "attachments 3 udp"), 7);
	assert_contains(spinet_ok(1, "library", "show"), "for-jobs");

	assert_string_equal(through("loud", "ab"), " 41 42\n");
	/* FIPS 81's example. */
	assert_string_equal(through("hide", "Now is t"), " 3f a4 0e 8a 98 4d 48 15\n");
	spinet_fails(0, "refused", "send", "n1", make_file(11), "--endpoint", "short");
}

static void set_up(void)
{
	bed_pair();
	run_ok(1, in_source("tests/frozen/set-up"), bed.binary, "--engine", bed_engine(1).text);
	let_n0_in();
}

TEST(test_an_upgrade_keeps_the_set_up)
{
	set_up();
	assert_file_travels(0, 1, "n1", 5000);

	const pid_t old = service_pid(1);
	struct command *receiver = start_receiver(1, "copy");
	const char *refusal = command_expect(start_spinet(1, "upgrade"), 1);

	assert_contains(refusal, word("the endpoint default of process %d", command_pid(receiver)));
	assert_int_equal(service_pid(1), old);

	command_fails(
		command_start(1, WORDS("env", "TMPDIR=kept", bed.binary, "upgrade", "--force")),
		"set TMPDIR");
	run_ok(NO_HOST, "mkdir", "kept");
	run_ok(1, "env", "PATH=/no/compiler", "TMPDIR=kept", bed.binary, "upgrade", "--force");
	assert_int_equal(count_entries("kept"), 0);
	command_expect(receiver, 1);
	assert_int_not_equal(service_pid(1), old);
	assert_set_up();
	assert_file_travels(0, 1, "n1", 700);
	assert_int_equal(state_number(1, "tally", "bytes"), 5700);

	spinet_ok(1, "save", "saved");
	assert_file_travels(0, 1, "n1", 30);
	spinet_ok(1, "restore", "saved");
	assert_int_equal(state_number(1, "tally", "bytes"), 5730);
	app_open(1, NULL);
	assert_contains(command_expect(start_spinet(1, "upgrade"), 1), "the endpoint ~");
}

TEST(test_a_library_function_keeps_its_state_and_an_entry_its_absent_function)
{
	bed_pair();
	spinet_ok(1, "library", "add", "tally", "count");
	spinet_ok(1, "library", "add", "gone", "deposit");
	spinet_ok(1, "directory", "set", "1", "store", "--function", "gone");
	spinet_ok(1, "library", "remove", "gone");

	const struct couple couple = couple_open();

	pass_through(&couple, 30, 0, "tally", NULL, SPINET_OK);
	spinet_ok(1, "save", "saved");
	spinet_ok(1, "directory", "clear", "1");
	spinet_ok(1, "restore", "saved");
	assert_int_equal(state_number(1, "tally", "bytes"), 30);
	assert_contains(spinet_ok(1, "directory", "show"), "gone");

	spinet_ok(1, "library", "add", "tally", "deposit");
	spinet_ok(1, "restore", "saved");
	assert_int_equal(state_number(1, "tally", "bytes"), 0);
}

/* Its functions were compiled by that release, and between them make every call of its API. */
TEST(test_each_release_is_restored)
{
	glob_t found = {};

	bed_pair();
	bed_needs_xdp(1, "the snapshots name the engine native");
	let_n0_in();
	assert_int_equal(glob(in_source("tests/frozen/node-*.json.gz"), 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		spinet_ok(1, "unload");
		run_ok(1, "sh", "-c", "gzip -dc \"$1\" | \"$0\" restore -", bed.binary,
		       found.gl_pathv[i]);
		assert_set_up();
	}
	globfree(&found);
}

static void restore_changed(const char *change, const char *reason)
{
	run_ok(NO_HOST, "sh", "-c", "sed \"$0\" saved >changed", change);
	spinet_fails(1, reason, "restore", "changed");
}

TEST(test_damaged_snapshots)
{
	bed_pair();
	spinet_ok(1, "attach", "first", "count", "--endpoint", "one");
	spinet_ok(1, "attach", "second", "count", "--endpoint", "two");
	spinet_ok(1, "save", "saved");
	assert_string_equal(run_ok(NO_HOST, "stat", "-c", "%a", "saved"), "600\n");
	spinet_fails(1, "not a regular file", "save", "/dev/null");
	spinet_ok(1, "unload");

	restore_changed("s/\"format\":1/\"format\":999/", "later release");
	restore_changed("s/\"grants\"/\"grunts\"/", "not a node's snapshot");
	restore_changed("s/}$//", "not JSON");
	restore_changed("s/\"object\":\"/&!/", "the attachment first: its name or its object");
	restore_changed("s/\"eth0\"/\"eth9\"/", "eth9: no such interface");
	restore_changed("s/\"port\":7746/\"port\":70000/", "not 70000");
	spinet_fails(1, "not loaded", "status");

	restore_changed("s/\"state\":\"/&AAAA/",
			"the attachment first: the saved state is damaged");
	assert_int_equal(status_list_length(1, "attachments"), 1);
	restore_changed("s/\"endpoint\":\"one\"/\"udp\":65543/", "not 65543");
	run_ok(NO_HOST, "sed", "-i", "s/^/\xef\xbb\xbf/; s/$/\r/", "saved");
	spinet_ok(1, "restore", "saved");
	assert_int_equal(status_list_length(1, "attachments"), 2);
}

TEST(test_root_does_not_adopt_a_users_node)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	run_ok(1, UNPRIVILEGED, public_binary(), "load", LAB_INTERFACE);
	spinet_fails(1, "belongs to user 65534", "upgrade");
	run_ok(1, UNPRIVILEGED, "env", "TMPDIR=.", public_binary(), "upgrade");
	assert_int_equal(status_number(1, "trust owner"), 65534);
	spinet_ok(1, "unload");
}

TEST(test_no_peer_connects_until_all_is_restored)
{
	AUTO_JSON json_t *load = json_pack("{ss s[s] sb}", "op", "load", "interfaces",
					   LAB_INTERFACE, "restoring", true);

	bed_pair();
	spinet_ok(1, "unload");

	ENTER_HOST(1);

	assert_succeeds(node_request_load(load, NULL));
	command_expect(start_spinet(0, "send", "n1", make_file(1), "--timeout", "300ms"), 1);
	assert_int_equal(status_list_length(1, "connections"), 0);
	assert_succeeds(node_request(json_pack("{ss}", "op", "restored"), NULL));
	assert_file_travels(0, 1, "n1", 1);
	spinet_ok(1, "unload");
}

/* Gives the service's errno, or 0. */
static int64_t ask_as_another_release(const char *op)
{
	ENTER_HOST(1);
	AUTO_CLOSE int conduit = conduit_connect();
	AUTO_LETTER struct letter request = { .body = json_pack("{ss si si}", "op", op, "id", 1,
								"protocol", CONDUIT_PROTOCOL + 1) };
	AUTO_LETTER struct letter reply = {};

	assert_int_equal(conduit_send(conduit, &request), 0);
	assert_eventually(conduit_receive(conduit, true, &reply) == 0);
	return json_number_of(reply.body, "errno");
}

TEST(test_another_release_can_replace_the_node)
{
	bed_pair();

	const pid_t service = service_pid(1);

	assert_int_equal(ask_as_another_release("status"), EPROTO);
	assert_int_equal(ask_as_another_release("save"), 0);
	assert_int_equal(ask_as_another_release("pid"), 0);
	assert_int_equal(ask_as_another_release("unload"), 0);
	assert_eventually(process_has_ended(service));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_an_upgrade_keeps_the_set_up),
		BED_TEST(test_a_library_function_keeps_its_state_and_an_entry_its_absent_function),
		BED_TEST(test_each_release_is_restored),
		BED_TEST(test_damaged_snapshots),
		BED_TEST(test_root_does_not_adopt_a_users_node),
		BED_TEST(test_no_peer_connects_until_all_is_restored),
		BED_TEST(test_another_release_can_replace_the_node),
	};

	bed_begin("upgrades", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("upgrades", tests, NULL, NULL);
}
