/* Messages move while applications, and even the node services, are stopped. */
#include <signal.h>

#include "support/app.h"
#include "support/files.h"
#include "support/pattern.h"
#include "support/report.h"

#define LENGTH (12 * MIB)
#define HOSTS  5

static void await_completed(uint32_t host)
{
	assert_eventually(status_number(host, "counters messages_completed") == 1);
}

static void receive_while_stopped(void)
{
	struct app *app = app_open(1, "default");
	const struct posted posted = post_tagged(app, LENGTH, 0);

	raise(SIGSTOP);
	/* Before any other call: the bytes must be there already. */
	assert_pattern(posted.bytes, LENGTH, LENGTH);
	await_received(app, posted, SPINET_OK);
}

static void assert_rendezvous_needs_nobody(void)
{
	struct command *sender = start_spinet(0, "send", "n1", make_file(LENGTH));
	struct command *receiver;

	await_pending(1, "default", 1);
	stop_process(command_pid(sender));
	receiver = command_fork(1, receive_while_stopped);
	assert_eventually(process_is_stopped(command_pid(receiver)));
	await_completed(1);
	await_nothing_in_flight(0);
	continue_process(command_pid(receiver));
	continue_process(command_pid(sender));
	command_expect(receiver, 0);
	command_expect(sender, 0);
}

TEST(test_a_rendezvous_with_both_applications_stopped)
{
	bed_pair();
	assert_rendezvous_needs_nobody();
}

TEST(test_losses_are_mended_with_both_applications_stopped)
{
	bed_rough_pair();
	assert_rendezvous_needs_nobody();
	assert_faults_happened();
}

TEST(test_a_broadcast_with_the_applications_stopped)
{
	struct command *commands[HOSTS];

	bed_switch(HOSTS);
	for (uint32_t host = 2; host < HOSTS; host++) {
		commands[host] = start_receiver(host, word("out%u", host));
		stop_process(command_pid(commands[host]));
	}
	/* n1 has no receive yet, which keeps the message unfinished until the sender is stopped. */
	commands[0] = start_spinet(0, "send", "n1,n2,n3,n4", make_file(LENGTH));
	await_pending(1, "default", 1);
	stop_process(command_pid(commands[0]));
	commands[1] = command_fork(1, receive_while_stopped);
	assert_eventually(process_is_stopped(command_pid(commands[1])));

	for (uint32_t host = 1; host < HOSTS; host++)
		await_completed(host);
	await_nothing_in_flight(0);
	for (uint32_t host = 0; host < HOSTS; host++) {
		continue_process(command_pid(commands[host]));
		command_expect(commands[host], 0);
	}
	for (uint32_t host = 2; host < HOSTS; host++)
		assert_arrived(word("out%u", host), LENGTH);
}

static void stop_services(void)
{
	stop_service(0);
	stop_service(1);
}

TEST(test_a_transfer_ends_with_the_services_stopped)
{
	struct couple couple;
	struct held held;

	bed_pair();
	couple = couple_open();
	held = hold_message(&couple);
	stop_services();
	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
}

TEST(test_a_rendezvous_with_the_services_stopped)
{
	struct couple couple;
	spinet_operation send;

	bed_pair();
	couple = couple_open();
	send = send_tagged(&couple, LENGTH, 1);
	await_pending(1, "sink", 1);
	stop_services();
	await_message(couple.receiver, post_tagged(couple.receiver, LENGTH, 1), LENGTH, 1);
	await_delivered(couple.sender, send, SPINET_OK);
}

static void assert_echoed(const struct couple *couple, uint64_t length)
{
	const struct posted echo = post_tagged(couple->sender, length, length);

	await_delivered(couple->sender, send_tagged(couple, length, length), SPINET_OK);
	await_message(couple->sender, echo, length, length);
}

/* Two segments become three, and a forwarder reports none of so few. */
TEST(test_a_message_is_cut_anew_with_the_services_stopped)
{
	bed_pair();
	write_text("unit.c",
		   word("#include \"%s\"\nSPIN_UNIT(1000);\n", in_source("handlers/echo.c")));
	spinet_ok(1, "attach", "unit", "./unit.c", "--endpoint", "sink");

	const struct couple couple = couple_open();

	assert_echoed(&couple, 1);
	stop_services();
	assert_echoed(&couple, 2 * SEGMENT);
}

/* n0's service is stopped for longer than a handshake may take, and n1 answers meanwhile. */
TEST(test_a_stopped_service_does_not_blame_its_peer)
{
	bed_pair();

	const pid_t services[] = { service_pid(0), service_pid(1) };
	struct command *receiver = start_receiver(1, "out");

	stop_process(services[1]);

	struct command *sender = start_spinet(0, "send", "n1", make_file(1));

	assert_eventually(status_list_length(0, "connections") == 1);
	stop_process(services[0]);
	continue_process(services[1]);
	usleep(4100000);
	continue_process(services[0]);
	command_expect(sender, 0);
	command_expect(receiver, 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_rendezvous_with_both_applications_stopped),
		BED_TEST(test_losses_are_mended_with_both_applications_stopped),
		BED_TEST(test_a_broadcast_with_the_applications_stopped),
		BED_TEST(test_a_transfer_ends_with_the_services_stopped),
		BED_TEST(test_a_rendezvous_with_the_services_stopped),
		BED_TEST(test_a_message_is_cut_anew_with_the_services_stopped),
		BED_TEST(test_a_stopped_service_does_not_blame_its_peer),
	};

	bed_begin("stopped", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
