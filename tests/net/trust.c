/* What other users and other hosts can and cannot do. */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/conduit.h"
#include "endpoint/endpoint.h"
#include "internal/control.h"
#include "internal/function_cleanup.h"
#include "support/app.h"
#include "support/files.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/sockets.h"

#define NOBODY 65534
#define SECRET "correct horse battery staple"

#define as_nobody(...) command_start(0, WORDS(UNPRIVILEGED, "./spinet", __VA_ARGS__))
#define as_admin(...)                                                                          \
	command_start(0, WORDS("setpriv", "--reuid=65534", "--regid=65534", "--groups=7,4242", \
			       "./spinet", __VA_ARGS__))

static void bare_switch(uint32_t hosts)
{
	bed_up((struct lab_config){ .topology = { LAB_SWITCH, hosts }, .no_load = true });
}

#define load(host, ...) \
	spinet_ok(host, "load", LAB_INTERFACE, "--engine", bed_engine(host).text, __VA_ARGS__)

static const char *secret_file(const char *name, const char *text)
{
	write_text(name, text);
	assert_int_equal(chmod(name, 0600), 0);
	return name;
}

TEST(test_only_nodes_with_the_same_secret_connect)
{
	const char *file;

	bare_switch(4);
	file = make_file(1);
	load(0, "--secret", secret_file("plain", SECRET));
	load(1, "--secret", secret_file("saved", "\xef\xbb\xbf" SECRET "\r\n"));
	load(2, "--secret", secret_file("other", SECRET "r"));
	load(3, "--json");
	assert_file_travels(0, 1, "n1", MIB);
	assert_file_travels(1, 0, "n0-v6", MIB);
	for (uint32_t stranger = 2; stranger < 4; stranger++) {
		spinet_fails(0, "secret", "send", word("n%u", stranger), file);
		spinet_fails(stranger, "secret", "send", "n0", file);
		assert_int_equal(status_list_length(stranger, "connections"), 0);
	}
	assert_null(strstr(spinet_ok(0, "status", "--json"), "10.77.0.3"));
}

TEST(test_a_bad_secret_file_loads_nothing)
{
	bare_switch(2);
	write_text("public", SECRET);
	assert_int_equal(chmod("public", 0644), 0);
	spinet_fails(0, "chmod", "load", LAB_INTERFACE, "--secret", "public");
	spinet_fails(0, "16", "load", LAB_INTERFACE, "--secret", secret_file("short", "pass\n"));
	spinet_fails(0, "4096", "load", LAB_INTERFACE, "--secret", "/dev/zero");
	spinet_fails(0, "absent", "load", LAB_INTERFACE, "--secret", "absent");
	spinet_fails(0, "nonesuch", "load", LAB_INTERFACE, "--admin-group", "nonesuch");
	spinet_fails(0, "not loaded", "status");

	load(0, "--secret", secret_file("first", SECRET));
	load(0, "--json");
	spinet_fails(0, "unload", "load", LAB_INTERFACE, "--secret",
		     secret_file("second", SECRET "r"));
}

/* Gives the last answer, which may be an earlier packet's, and adds the bytes of all to *got. */
static struct wire_control exchange(int socket, const void *packet, size_t size, size_t *got)
{
	union {
		struct wire_control control;
		uint8_t bytes[4096];
	} answer = {};

	assert_int_equal(send(socket, packet, size, 0), size);
	while (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, 5) > 0) {
		const ssize_t length = recv(socket, &answer, sizeof(answer), 0);

		assert_in_range(length, 1, sizeof(answer.control));
		*got += (size_t)length;
	}
	return answer.control;
}

TEST(test_an_unproven_address_gets_no_more_than_it_sent)
{
	static const size_t sizes[] = { 2, 15, 16, 64, 135, 136 };
	struct wire_control packet = { .version = WIRE_VERSION,
				       .largest_segment = SEGMENT,
				       .own_connection = 1,
				       .own_key = 2,
				       .endpoint = "sink",
				       .own_endpoint = "stranger" };
	size_t sent = 0;
	size_t got = 0;

	bare_switch(2);
	load(1, "--json");
	AUTO_CLOSE int socket = udp_client(0, 4000, 1, SPINET_DEFAULT_PORT);

	for (packet.kind = 0; packet.kind <= WIRE_PONG + 1; packet.kind++) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			exchange(socket, &packet, sizes[i], &got);
			sent += sizes[i];
			assert_in_range(got, 0, sent);
		}
	}
	assert_true(got > 0);
	assert_int_equal(status_list_length(1, "endpoints"), 0);

	/* The cookie proves the address that it was sent to, and no other. */
	AUTO_CLOSE int other = udp_client(0, 4001, 1, SPINET_DEFAULT_PORT);

	packet.kind = WIRE_HELLO;
	assert_eventually((packet.cookie = exchange(socket, &packet, sizeof(packet), &got).cookie));
	assert_eventually(exchange(other, &packet, sizeof(packet), &got).kind == WIRE_RETRY);
	assert_int_equal(status_list_length(1, "connections"), 0);
	assert_eventually(exchange(socket, &packet, sizeof(packet), &got).kind == WIRE_ACCEPT);
}

TEST(test_the_admin_group_manages_functions_and_no_more)
{
	bare_switch(2);
	public_binary();
	load(0, "--admin-group", "4242");
	command_fails(as_nobody("attach", "a", "count", "--endpoint", "x"), "admin group");
	command_expect(as_admin("attach", "a", "count", "--endpoint", "x"), 0);
	command_expect(as_admin("state", "a"), 0);
	command_expect(as_admin("directory", "set", "1", "store"), 0);
	command_fails(as_nobody("state", "a"), "admin group");
	command_fails(as_nobody("detach", "a"), "admin group");
	command_fails(as_nobody("directory", "clear", "1"), "admin group");
	command_fails(as_nobody("trace"), "admin group");
	command_expect(as_nobody("status"), 0);
	command_fails(as_admin("unload"), "root");
	command_fails(as_admin("load", LAB_INTERFACE), "root");
	command_expect(as_admin("detach", "a"), 0);
}

static int open_as(uid_t user, uint64_t size, struct spinet_endpoint **endpoint)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .heap_size = size);
	ENTER_HOST(0);

	assert_int_equal(seteuid(user), 0);

	const int error = spinet_endpoint_open(&options, endpoint);

	assert_int_equal(seteuid(0), 0);
	return error;
}

TEST(test_a_user_has_a_quota_of_heap)
{
	struct spinet_endpoint *first;
	struct spinet_endpoint *other;

	bare_switch(2);
	load(0, "--quota", "48M");
	assert_succeeds(open_as(NOBODY, 32 * MIB, &first));
	assert_int_equal(open_as(NOBODY, 32 * MIB, &other), -EDQUOT);
	assert_contains(spinet_error(), "quota of 48 MiB");
	assert_succeeds(open_as(NOBODY - 1, 48 * MIB, &other));
	spinet_endpoint_close(other);
	assert_succeeds(open_as(0, 64 * MIB, &other));
	spinet_endpoint_close(other);
	spinet_endpoint_close(first);
	assert_eventually(open_as(NOBODY, 32 * MIB, &other) == 0);
	spinet_endpoint_close(other);
}

TEST(test_a_heap_that_is_still_mapped_still_counts)
{
	struct spinet_endpoint *first;
	struct spinet_endpoint *other;

	bed_needs_xdp(0, "the socket engine's heaps are charged to whoever touches them");
	bare_switch(2);
	load(0, "--quota", "48M");
	assert_succeeds(open_as(NOBODY, 32 * MIB, &first));
	close(take_fd(&first->conduit));
	assert_eventually(status_list_length(0, "endpoints") == 0);
	usleep(1100000); /* the kernel has a second to free it */
	assert_int_equal(open_as(NOBODY, 32 * MIB, &other), -EDQUOT);
	spinet_endpoint_close(first);
	assert_eventually(open_as(NOBODY, 32 * MIB, &other) == 0);
	spinet_endpoint_close(other);
}

static void stage_in_too_many(void)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;

	assert_int_equal(setuid(NOBODY), 0);
	assert_succeeds(spinet_function_open("deposit", NULL, &function));
	for (int i = 0; i < 192; i++)
		assert_succeeds(spinet_job_stage_in("greedy", word("f%d", i), function));
	assert_int_equal(spinet_job_stage_in("greedy", "more", function), -EDQUOT);
	assert_contains(spinet_error(), "limit of 192 functions");
}

/* On the socket engine, where they cost no verifying. */
TEST(test_a_user_has_a_limit_of_functions)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .engine = "socket" });
	spinet_ok(0, "reserve", "greedy", "--slots", "1", "--user", "nobody");
	command_expect(command_fork(0, stage_in_too_many), 0);
	spinet_ok(0, "stage-in", "more", "deposit", "--job", "greedy");
}

static void hoard_conduits(void)
{
	struct spinet_endpoint *endpoint;

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2048, 2048 }), 0);
	assert_int_equal(setuid(NOBODY), 0);
	for (int i = 0; i < 1024; i++)
		assert_succeeds(conduit_connect());
	assert_int_equal(spinet_endpoint_open(NULL, &endpoint), -EDQUOT);
	dprintf(STDOUT_FILENO, "%s\n", spinet_error());
	pause();
}

TEST(test_a_user_who_hoards_conduits_leaves_room_for_others)
{
	struct spinet_endpoint *endpoint;
	struct command *hoarder;

	bed_pair();
	hoarder = command_fork(0, hoard_conduits);
	assert_eventually(strstr(command_output(hoarder), "limit of 1024 sockets"));
	assert_succeeds(open_as(NOBODY - 1, MIB, &endpoint));
	spinet_endpoint_close(endpoint);
}

/* Noise alone would be refused at once, so some of it is made to look like commands. */
static void scribble(void)
{
	assert_int_equal(setuid(NOBODY), 0);

	struct spinet_endpoint *endpoint;
	spinet_peer peer;

	assert_succeeds(spinet_endpoint_open(NULL, &endpoint));
	assert_succeeds(spinet_connect(endpoint, address_of(1, "bystander"), &peer));
	for (uint64_t round = 0; round < 200; round++) {
		struct queues *queues = endpoint->queues;

		pattern_fill(queues, offsetof(struct queues, events), round);
		/* Lists of noise may never end, and then the ring is not read. */
		if (round % 4 < 2)
			memset(&queues->triggers, 0, sizeof(queues->triggers));
		for (uint32_t i = 0; i < QUEUE_COMMANDS; i++) {
			__auto_type command = &queues->commands[i];

			command->kind %= COMMAND_SET_COUNTER + 1;
			command->connection = i % 2 ? peer : peer + i % 7 - 3;
			command->function = command->counter = command->is_cancelled = 0;
			command->trigger = i % 5 ? 0 : command->trigger;
			if (i % 3 == 0)
				command->send =
					(struct send_command){ .source = { CHUNK_SIZE, NO_RING },
							       .length = 100,
							       .operation = i % 7 };
		}
		bell_ring(endpoint->bell, round % 2 ? endpoint->heap : round / 2 % 8, 1600);
		usleep(1000);
	}
	dprintf(STDOUT_FILENO, "done\n");
	pause();
}

TEST(test_an_application_that_scribbles_harms_no_other)
{
	bed_pair();

	const struct couple couple = couple_open();
	const struct held held = hold_message(&couple);
	const struct posted unmatched = post_with(couple.receiver, 100, RECEIVE_OPTIONS(.tag = 0));
	struct command *scribbler = command_fork(0, scribble);

	for (uint64_t tag = 100; tag < 120; tag++)
		assert_message_travels(&couple, 100 * KIB, tag);
	assert_eventually(strstr(command_output(scribbler), "done"));
	assert_message_travels(&couple, MIB, 1);
	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
	assert_filled(unmatched.bytes, 100, UNTOUCHED);
	command_kill(scribbler, SIGKILL);
	await_nothing_in_flight(0);
}

TEST(test_a_new_endpoint_sees_nothing_of_an_old_one)
{
	bed_pair();

	struct couple couple = couple_open();
	const struct held held = hold_message(&couple);
	const uint64_t size = APP_HEAP / 2;

	app_region(couple.receiver, 3, MIB, SPINET_REMOTE_READ | SPINET_REMOTE_WRITE);
	app_close(couple.receiver);
	couple.receiver = app_open(1, "sink");
	spinet_advance(couple.sender->endpoint, held.send, HELD_LENGTH);
	await_delivered(couple.sender, held.send, SPINET_ABORTED);
	assert_filled(spinet_alloc(couple.receiver->endpoint, size), size, 0);
	assert_int_equal(couple.receiver->endpoint->queues->regions[3].rights, 0);
	assert_int_equal(couple.receiver->endpoint->queues->event_tail, 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_only_nodes_with_the_same_secret_connect),
		BED_TEST(test_a_bad_secret_file_loads_nothing),
		BED_TEST(test_an_unproven_address_gets_no_more_than_it_sent),
		BED_TEST(test_the_admin_group_manages_functions_and_no_more),
		BED_TEST(test_a_user_has_a_quota_of_heap),
		BED_TEST(test_a_heap_that_is_still_mapped_still_counts),
		BED_TEST(test_a_user_has_a_limit_of_functions),
		BED_TEST(test_a_user_who_hoards_conduits_leaves_room_for_others),
		BED_TEST(test_an_application_that_scribbles_harms_no_other),
		BED_TEST(test_a_new_endpoint_sees_nothing_of_an_old_one),
	};

	bed_begin("trust", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
