/* A successor whose heap takes longer to make than its peers are kept waiting. */
#include <signal.h>
#include <string.h>

#include "support/app.h"
#include "support/command.h"
#include "support/report.h"

static void be_the_sink(void)
{
	app_open(1, "sink");
	pause();
}

static void succeed_it(void)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = "sink", .heap_size = 6144 * MIB);
	struct spinet_endpoint *endpoint;

	puts("opening");
	assert_succeeds(spinet_endpoint_open(&options, &endpoint));
	assert_succeeds(spinet_receive(endpoint, spinet_alloc(endpoint, MIB), MIB, NULL));
	pause();
}

TEST(test_messages_wait_while_a_large_heap_is_made)
{
	bed_pair();

	const pid_t service = service_pid(1);
	struct command *sink = command_fork(1, be_the_sink);
	struct couple couple = { .sender = app_open(0, "source") };

	assert_eventually(endpoint_number(1, "sink", "pid"));
	couple.peer = app_connect(couple.sender, 1, "sink");

	const spinet_operation pending = send_tagged(&couple, MIB, 0);

	await_pending(1, "sink", 1);
	stop_process(service);
	command_kill(sink, SIGKILL);
	sink = command_fork(1, succeed_it);
	assert_eventually(strstr(command_output(sink), "opening"));
	continue_process(service);
	await_delivered(couple.sender, pending, SPINET_OK);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_messages_wait_while_a_large_heap_is_made),
	};

	bed_begin("restarts", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
