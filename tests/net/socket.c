/* What is the socket engine's own. The other tests run on it with SPINET_TEST_ENGINE=socket. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "endpoint/endpoint.h"
#include "handlers/requests.h"
#include "socket/start.h"
#include "support/app.h"
#include "support/files.h"
#include "support/holdings.h"
#include "support/report.h"
#include "support/sockets.h"

#define PORT	  9000
#define PORT_TEXT "9000"

#define as_nobody(host, ...) command_start(host, WORDS(UNPRIVILEGED, "./spinet", __VA_ARGS__))

DEFINE_CLEANUP(glob_t *, globfree)

static void pair_of(const char *engines)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .engine = engines });
}

static void bare_pair(void)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	public_binary();
}

/* What follows "KEY:" in /proc/PID/status; empty if the process has gone. */
static const char *process_fact(pid_t pid, const char *key)
{
	static char line[256];
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	while (file && fgets(line, sizeof(line), file))
		if (strncmp(line, key, strlen(key)) == 0 && line[strlen(key)] == ':')
			return strtok(line + strlen(key) + 2, "\n") ?: "";
	return "";
}

static pid_t engine_pid(uint32_t host)
{
	glob_t found = {};
	AUTO(globfree) glob_t *release = &found;
	struct stat wanted, own;

	assert_int_equal(stat(place_path(&bed, host, "net").text, &wanted), 0);
	assert_int_equal(glob("/proc/[0-9]*/ns/net", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const pid_t pid = (pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);

		if (stat(found.gl_pathv[i], &own) == 0 && own.st_ino == wanted.st_ino &&
		    strcmp(process_fact(pid, "Name"), HOST_PROCESS_NAME) == 0)
			return pid;
	}
	fail_msg("n%u has no engine process", host);
	return 0;
}

static bool sleeps(pid_t pid)
{
	const long before = strtol(process_fact(pid, "voluntary_ctxt_switches"), NULL, 10);

	let_things_settle();
	return process_fact(pid, "State")[0] == 'S' &&
	       strtol(process_fact(pid, "voluntary_ctxt_switches"), NULL, 10) == before;
}

static void assert_files_travel_every_way(uint64_t size)
{
	for (uint32_t to = 0; to < 2; to++) {
		const struct lab_address address = lab_host_address(to);

		assert_file_travels(!to, to, address.ipv4_text, size + 1);
		assert_file_travels(!to, to, address.ipv6_text, size + 2);
	}
}

TEST(test_a_user_with_no_privilege_does_everything)
{
	struct command *receiver;

	bare_pair();
	run_ok(NO_HOST, "install", "-m", "644",
	       word("%s/handlers/count.c", getenv("SPINET_SOURCE")), "mine.c");
	for (uint32_t host = 0; host < 2; host++)
		assert_contains(command_expect(as_nobody(host, "load", "eth0"), 0), "socket");
	command_expect(as_nobody(1, "attach", "mine", "mine.c", "--endpoint", "default"), 0);
	receiver = as_nobody(1, "recv", "out");
	command_expect(as_nobody(0, "send", "n1", make_file(3 * MIB)), 0);
	command_expect(receiver, 0);
	assert_arrived("out", 3 * MIB);
	assert_contains(command_expect(as_nobody(1, "state", "mine"), 0), "3145728");
	for (uint32_t host = 0; host < 2; host++) {
		command_expect(as_nobody(host, "unload"), 0);
		assert_eventually(count_processes_on(host) == 0);
	}
}

TEST(test_a_fallback_says_why_and_a_named_engine_has_none)
{
	bare_pair();
	command_fails(as_nobody(0, "load", "eth0", "--engine", "native"), "root");
	command_fails(as_nobody(0, "load", "eth0", "--engine", "generic"), "root");
	assert_contains(command_expect(as_nobody(0, "load", "eth0"), 0), "root");

	spinet_fails(1, "needs an Ethernet", "load", "lo", "--engine", "native");
	assert_contains(spinet_ok(1, "load", "lo"), "needs an Ethernet");
	assert_engine(1, "socket");
	assert_file_travels(1, 1, "127.0.0.1", 3 * MIB);
}

static void assert_talks_under_faults(const char *engines)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .faults = rough_link, .engine = engines });
	assert_files_travel_every_way(2 * MIB);
	assert_faults_happened();
}

TEST(test_with_native_xdp_under_faults)
{
	assert_talks_under_faults("native,socket");
}

TEST(test_with_generic_xdp_under_faults)
{
	assert_talks_under_faults("generic,socket");
}

static void assert_talks_with_any_offload(const char *engines)
{
	pair_of(engines);
	for (int is_on = 0; is_on < 2; is_on++) {
		const struct lab_offloads offloads = { .gso = is_on, .gro = true, .tx = is_on };

		assert_int_equal(lab_set_offloads(&bed, 1, &offloads), 0);
		assert_files_travel_every_way(MIB);
	}
	assert_int_equal(status_number(0, "drops checksum"), 0);
	assert_int_equal(status_number(0, "drops truncated"), 0);
	assert_int_equal(status_number(0, "drops malformed"), 0);
}

TEST(test_native_xdp_gets_true_checksums_with_any_offload)
{
	assert_talks_with_any_offload("native,socket");
}

TEST(test_generic_xdp_gets_single_packets_with_any_offload)
{
	assert_talks_with_any_offload("generic,socket");
}

static uint64_t packets_sent_by(uint32_t host)
{
	return strtoull(run_ok(host, "cat", "/sys/class/net/eth0/statistics/tx_packets"), NULL, 10);
}

/* A veth counts a batch as one packet. */
TEST(test_segments_and_reports_leave_in_batches)
{
	const uint64_t segments = 16 * MIB / SEGMENT;
	struct couple couple;

	pair_of("socket");
	couple = couple_open();
	assert_message_travels(&couple, 16 * MIB, 1);
	assert_in_range(packets_sent_by(0), segments / 64, segments / 4);
	assert_in_range(packets_sent_by(1), 1, segments / 4);
}

TEST(test_marks_of_congestion_are_seen)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 },
				    .link = { .rate = 100000000, .buffer = 64 * KIB, .ecn = true },
				    .engine = "socket" });
	assert_file_travels(0, 1, lab_host_address(1).ipv4_text, MIB);
	assert_true(status_number(1, "counters marks") > 0);
	assert_int_equal(status_number(0, "counters marks"), 0);
	assert_file_travels(1, 0, lab_host_address(0).ipv6_text, MIB);
	assert_true(status_number(0, "counters marks") > 0);
}

TEST(test_roots_engine_has_no_privilege_and_sleeps)
{
	pid_t engine;

	pair_of("socket");
	engine = engine_pid(1);
	assert_string_equal(process_fact(engine, "Uid"), "65534\t65534\t65534\t65534");
	assert_string_equal(process_fact(engine, "Gid"), "65534\t65534\t65534\t65534");
	assert_string_equal(process_fact(engine, "CapPrm"), "0000000000000000");
	assert_string_equal(process_fact(engine, "NoNewPrivs"), "1");
	assert_file_travels(0, 1, "n1", MIB);
	assert_eventually(sleeps(engine));
}

TEST(test_a_wild_handler_fails_only_its_message)
{
	struct couple couple;
	struct held held;

	pair_of("socket");
	/* It must get its second of CPU before its service and its peer give it up. */
	assert_int_equal(setpriority(PRIO_PROCESS, engine_pid(1), -20), 0);
	spinet_ok(1, "attach", "wild", fixture("wild"), "--endpoint", "sink");
	couple = couple_open();
	held = hold_message(&couple);
	await_delivered(couple.sender, send_tagged(&couple, 100, TAG_CRASHES),
			SPINET_HANDLER_FAILED);
	await_delivered(couple.sender, send_tagged(&couple, 100, TAG_SPINS), SPINET_HANDLER_FAILED);
	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
	assert_message_travels(&couple, MIB, 1);
	assert_contains(spinet_ok(1, "trace", "--recent"), "the handler crashed");
	assert_contains(spinet_ok(1, "trace", "--recent"), "it was at wild.c:11");
	assert_contains(spinet_ok(1, "trace", "--recent"), "the handler ran for over a second");
}

TEST(test_a_killed_engine_ends_its_node)
{
	struct couple couple;
	struct held held;

	pair_of("socket");
	couple = couple_open();
	held = hold_message(&couple);
	assert_int_equal(kill(engine_pid(1), SIGKILL), 0);
	await_held_failure(&held, SPINET_UNLOADED, SPINET_UNLOADED);
	assert_eventually(count_processes_on(1) == 0);
	spinet_ok(1, "load", "eth0", "--engine", "socket");
	assert_file_travels(0, 1, "n1", MIB);
}

TEST(test_an_engine_that_does_not_answer_is_an_error)
{
	pair_of("socket");
	stop_process(engine_pid(1));
	/* The error names the engine, unless one of the service's own calls has ended the node. */
	spinet_fails(1, "the node", "status");
	assert_eventually(count_processes_on(1) == 0);
}

TEST(test_the_engine_outlives_a_killed_service)
{
	struct couple couple;
	struct held held;
	pid_t engine;

	pair_of("socket");
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");
	engine = engine_pid(1);
	couple = couple_open();
	held = hold_message(&couple);
	assert_int_equal(kill(service_pid(1), SIGKILL), 0);
	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
	assert_file_travels(0, 1, "n1", MIB);
	assert_int_equal(state_number(1, "totals", "bytes"), HELD_LENGTH);
	assert_int_equal(engine_pid(1), engine);
	spinet_ok(1, "unload");
	assert_true(process_has_ended(engine));
}

TEST(test_an_application_cannot_hold_up_the_engine)
{
	struct couple couple, rude;
	struct spinet_endpoint *endpoint;
	eventfd_t rings;

	pair_of("socket");
	couple = couple_open();
	rude = couple_between(couple.sender, app_open(1, "rude"));
	endpoint = rude.receiver->endpoint;
	/* It never silences its alarm, which fills. */
	for (uint64_t tag = 0; tag < 100; tag++) {
		post_tagged(rude.receiver, 10, tag);
		__atomic_store_n(&endpoint->queues->armed, 1, __ATOMIC_SEQ_CST);
		await_delivered(rude.sender, send_tagged(&rude, 10, tag), SPINET_OK);
	}
	assert_int_equal(send(endpoint->alarm_fd, "", 1, MSG_NOSIGNAL), -1);
	/* It fills its bell, makes it block, and closes what it holds. */
	eventfd_read(endpoint->bell, &rings);
	assert_int_equal(eventfd_write(endpoint->bell, UINT64_MAX - 1), 0);
	assert_int_equal(fcntl(endpoint->bell, F_SETFL, 0), 0);
	close(take_fd(&endpoint->bell));
	close(take_fd(&endpoint->alarm_fd));
	assert_message_travels(&couple, MIB, 1);
	assert_eventually(sleeps(engine_pid(1)));
}

TEST(test_a_flow_has_its_port_to_itself)
{
	pair_of("socket");
	AUTO_CLOSE int server = socket_on(1, SOCK_DGRAM, PORT);
	AUTO_CLOSE int client = udp_client(0, 0, 1, PORT);

	spinet_fails(1, "port " PORT_TEXT " is in use", "attach", "rule", "count", "--udp",
		     PORT_TEXT);
	assert_int_equal(status_list_length(1, "attachments"), 0);
	close(take_fd(&server));
	spinet_ok(1, "attach", "rule", "count", "--udp", PORT_TEXT);
	socket_send_pattern(client, 10, 0);
	assert_eventually(status_number(1, "drops no_socket") == 1);
	assert_int_equal(state_number(1, "rule", "bytes"), 10);

	/* `lo` is not loaded, so this meets no handler. */
	run_ok(1, "bash", "-c", "echo >/dev/udp/127.0.0.1/" PORT_TEXT);
	assert_eventually(status_number(1, "drops no_socket") == 2);
	assert_int_equal(state_number(1, "rule", "bytes"), 10);

	spinet_ok(1, "detach", "rule");
	server = socket_on(1, SOCK_DGRAM, PORT);
	socket_send_pattern(client, 20, 0);
	socket_expect_pattern(server, 20, 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_user_with_no_privilege_does_everything),
		BED_TEST(test_a_fallback_says_why_and_a_named_engine_has_none),
		BED_TEST(test_with_native_xdp_under_faults),
		BED_TEST(test_with_generic_xdp_under_faults),
		BED_TEST(test_native_xdp_gets_true_checksums_with_any_offload),
		BED_TEST(test_generic_xdp_gets_single_packets_with_any_offload),
		BED_TEST(test_segments_and_reports_leave_in_batches),
		BED_TEST(test_marks_of_congestion_are_seen),
		BED_TEST(test_roots_engine_has_no_privilege_and_sleeps),
		BED_TEST(test_a_wild_handler_fails_only_its_message),
		BED_TEST(test_a_killed_engine_ends_its_node),
		BED_TEST(test_an_engine_that_does_not_answer_is_an_error),
		BED_TEST(test_the_engine_outlives_a_killed_service),
		BED_TEST(test_an_application_cannot_hold_up_the_engine),
		BED_TEST(test_a_flow_has_its_port_to_itself),
	};

	bed_begin("socket", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
