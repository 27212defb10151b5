/* More first loads at once than the verifier has threads. */
#include <string.h>

#include "support/app.h"
#include "support/command.h"
#include "support/library.h"

static bool is_loading(void)
{
	return strstr(spinet_ok(1, "library", "show"), "loading");
}

/* The last is still in the verifier's queue when the slot goes, and must be loaded only once. */
TEST(test_a_crowd_of_faults_under_the_policy_socket)
{
	static const char *const names[] = { "alu", "chacha20", "compress", "broadcast", "count" };
	struct couple couples[ARRAY_SIZE(names)];
	spinet_operation sends[ARRAY_SIZE(names)];

	bed_needs_xdp(1, "it is the socket engine already");
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	spinet_ok(0, "load", LAB_INTERFACE, "--engine", bed_engine(0).text);
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", bed_engine(1).text, "--slots", "1",
		  "--when-full", "socket");

	struct app *receiver = app_open(1, "sink");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		couples[i] = couple_between(app_open(0, NULL), receiver);
		post_tagged(receiver, KIB, i);
	}

	const pid_t service = service_pid(1);

	stop_process(service);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sends[i] = send_with(&couples[i], 64, SEND_OPTIONS(.tag = i, .function = names[i]));
	let_things_settle();
	continue_process(service);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		await_event(couples[i].sender, SPINET_EVENT_DELIVERED, sends[i]);
	assert_eventually(!is_loading());
	assert_residence(1, "count", "socket");
	assert_int_equal(state_number(1, "count", "bytes"), 64);
	assert_int_equal(resident_count(1), 1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_crowd_of_faults_under_the_policy_socket),
	};

	bed_begin("library-long", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
