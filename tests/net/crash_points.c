/* A client does not notice when the service is killed at any system call of its requests. */
#include "support/app.h"
#include "support/crash.h"
#include "support/report.h"

/* A peer takes the second of two for a restart, and closes the first. */
static void assert_no_twin_connections(void)
{
	AUTO_JSON json_t *status = node_status(1);
	AUTO_JSON json_t *seen = json_object();
	json_t *row;
	size_t index;

	json_array_foreach(member_at(status, "connections"), index, row) {
		const char *ends = word("%s %s", text_at(row, "endpoint"), text_at(row, "peer"));

		assert_null(json_object_get(seen, ends));
		json_object_set(seen, ends, row);
	}
}

static void send_between(uint32_t from, uint32_t to)
{
	struct app *sink = app_open(to, "sink");
	const struct couple couple = couple_between(app_open(from, NULL), sink);

	assert_message_travels(&couple, 8, 0);
	assert_no_twin_connections();
	app_close(couple.sender);
	app_close(sink);
}

static void call_a_peer(void)
{
	send_between(1, 0);
}

static void answer_a_peer(void)
{
	send_between(0, 1);
}

TEST(test_a_caller)
{
	bed_pair();
	kill_at_each_call(call_a_peer);
}

TEST(test_a_callee)
{
	bed_pair();
	kill_at_each_call(answer_a_peer);
}

static void reserve_and_release(void)
{
	AUTO_FREE char *usage = NULL;

	assert_succeeds(spinet_job_reserve("job", 1, NULL));
	assert_succeeds(spinet_job_release("job", &usage));
	assert_contains(usage, "slot_ms");
}

static uint64_t revision_in(const char *report)
{
	AUTO_JSON json_t *parsed = parse_json(report);

	return number_at(parsed, "revision");
}

static void change_and_undo(void)
{
	SPINET_OPTIONS(spinet_change_options, options);
	AUTO_FREE char *before = NULL;
	AUTO_FREE char *change = NULL;

	assert_succeeds(spinet_directory_read(NULL, &before));
	options.revision = revision_in(before);
	assert_succeeds(spinet_directory_change(NULL, "[{\"entry\": 7, \"action\": \"store\"}]",
						&options, &change));
	assert_contains(change, "true");
	assert_succeeds(spinet_directory_undo(NULL, revision_in(change)));
}

static void grant_and_revoke(void)
{
	spinet_ok(1, "grant", "call", "n0");
	spinet_ok(1, "revoke", "call", "n0");
}

TEST(test_managers)
{
	bed_pair();
	kill_at_each_call(reserve_and_release);
	kill_at_each_call(change_and_undo);
	kill_at_each_call(grant_and_revoke);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_caller),
		BED_TEST(test_a_callee),
		BED_TEST(test_managers),
	};

	bed_begin("crash-points", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
