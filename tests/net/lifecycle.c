/* Loading and unloading a node, and all that can be in the way. */
#include <bpf/libbpf.h>
#include <net/if.h>
#include <signal.h>

#include "internal/function_cleanup.h"
#include "support/app.h"
#include "support/files.h"
#include "support/holdings.h"
#include "support/report.h"
#include "support/sockets.h"
#include "support/squatter.h"

#define NODE_FOLDER "/run/spinet"

static void bare_pair(uint32_t mtu)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .mtu = mtu, .no_load = true });
}

/* The id of the program on an interface of n0, or 0. */
static uint32_t program_on(const char *interface)
{
	ENTER_HOST(0);
	uint32_t id = 0;

	assert_int_equal(bpf_xdp_query_id((int)if_nametoindex(interface), 0, &id), 0);
	return id;
}

static size_t count_links(void)
{
	return count_lines(run_ok(0, "ip", "-oneline", "link"));
}

/* No node may be loaded on n1. */
static void assert_no_trace(size_t links)
{
	assert_int_equal(program_on(LAB_INTERFACE), 0);
	assert_int_equal(count_entries(NODE_FOLDER), 0);
	assert_int_equal(count_links(), links);
	assert_int_equal(count_processes_on(0), 0);
}

/* Only `unload` waits for the service to end. After a load that failed, it ends by itself. */
static void await_no_trace(size_t links)
{
	assert_int_equal(program_on(LAB_INTERFACE), 0);
	assert_eventually(count_processes_on(0) == 0);
	assert_no_trace(links);
}

static void add_second_interface(void)
{
	run_ok(0, "ip", "link", "add", "eth1", "index", "2000000000", "up", "type", "veth", "peer",
	       "name", "stub");
	run_ok(0, "ip", "link", "set", "stub", "up");
}

TEST(test_unload_leaves_nothing)
{
	struct holdings holdings;
	size_t links;
	pid_t service;

	bare_pair(0);
	links = count_links();
	spinet_ok(0, "load", LAB_INTERFACE);
	spinet_ok(1, "load", LAB_INTERFACE);
	spinet_ok(0, "attach", "totals", "count", "--endpoint", "default");
	spinet_ok(0, "attach", "echo", "echo", "--udp", "9000");
	spinet_ok(0, "directory", "set", "1", "forward", "n1");
	assert_file_travels(1, 0, "n0", MIB);
	service = service_pid(0);
	holdings = holdings_of(0);
	spinet_ok(1, "unload");
	spinet_ok(0, "unload");
	assert_true(process_has_ended(service));
	assert_no_trace(links);
	await_released(&holdings);
	run_ok(0, "ping", "-c1", "-W10", "n1");
}

TEST(test_loading_twice_changes_nothing)
{
	AUTO_JSON json_t *report = NULL;
	struct couple couple;
	struct held held;
	uint32_t program;

	bed_pair();
	program = program_on(LAB_INTERFACE);
	couple = couple_open();
	held = hold_message(&couple);
	report = parse_json(spinet_ok(0, "load", LAB_INTERFACE, "--json"));
	assert_true(json_is_false(member_at(report, "interfaces 0 changed")));
	assert_string_equal(text_at(report, "interfaces 0 engine"), bed_engine(0).text);
	assert_int_equal(number_at(report, "port"), SPINET_DEFAULT_PORT);
	spinet_fails(0, "7746", "load", LAB_INTERFACE, "--port", "7000");
	spinet_fails(0, "absent0", "load", "absent0");
	spinet_fails(0, "lo", "unload", "lo");
	assert_int_equal(program_on(LAB_INTERFACE), program);
	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);

	spinet_ok(0, "unload");
	assert_int_equal(program_on(LAB_INTERFACE), 0);
	command_expect(start_spinet(0, "unload"), 1);
}

TEST(test_a_missing_interface_or_privilege_loads_nothing)
{
	size_t links;

	bare_pair(0);
	links = count_links();
	spinet_fails(0, "absent0", "load", LAB_INTERFACE, "absent0");
	command_fails(command_start(0, WORDS(UNPRIVILEGED, public_binary(), "load", LAB_INTERFACE,
					     "--engine", "native")),
		      "root");
	await_no_trace(links);

	run_ok(0, public_binary(), "load", LAB_INTERFACE);
	command_fails(command_start(0, WORDS(UNPRIVILEGED, "./spinet", "unload")), "root");
	assert_engine(0, "native");
}

TEST(test_a_busy_interface_keeps_its_program)
{
	uint32_t squatter;
	size_t links;

	bare_pair(0);
	add_second_interface();
	attach_squatter(0, "eth1", false);
	squatter = program_on("eth1");
	links = count_links();
	spinet_fails(0, "squatter", "load", LAB_INTERFACE, "eth1");
	spinet_fails(0, "squatter", "load", "eth1", "--engine", "generic");
	command_expect(start_spinet(0, "unload", "eth1"), 1);
	assert_int_equal(program_on("eth1"), squatter);
	await_no_trace(links);
}

TEST(test_mtu_9000)
{
	const char *output;
	size_t links;

	bare_pair(9000);
	links = count_links();
	output = spinet_fails(0, "MTU 9000", "load", LAB_INTERFACE);
	assert_contains(output, "3506");
	assert_contains(output, "--engine generic");
	await_no_trace(links);

	for (uint32_t host = 0; host < 2; host++)
		assert_contains(spinet_ok(host, "load", LAB_INTERFACE, "--engine", "generic"),
				"engine generic");
	assert_file_travels(0, 1, "n1", MIB);
	spinet_ok(1, "unload");
	spinet_ok(0, "unload");
	assert_no_trace(links);
}

/* The library's call returns sooner than the command, and so leaves the service less time. */
TEST(test_a_failed_load_has_freed_the_port_when_it_returns)
{
	SPINET_OPTIONS(spinet_load_options, how, .engine = "native");

	bare_pair(9000);
	for (int i = 0; i < 5; i++) {
		ENTER_HOST(0);

		assert_int_equal(spinet_node_load((const char *[]){ LAB_INTERFACE }, 1, &how, NULL),
				 -ERANGE);
		assert_contains(spinet_error(), "MTU 9000");
		close(socket_on(0, SOCK_DGRAM, SPINET_DEFAULT_PORT));
		assert_int_equal(count_entries(NODE_FOLDER), 0);
	}
}

TEST(test_a_load_waits_for_a_service_that_is_ending)
{
	bed_pair();
	for (int i = 0; i < 3; i++) {
		ENTER_HOST(0);

		assert_int_equal(kill(service_pid(0), SIGTERM), 0);
		assert_eventually(!program_on(LAB_INTERFACE));
		assert_succeeds(spinet_node_load((const char *[]){ LAB_INTERFACE }, 1, NULL, NULL));
	}
	assert_file_travels(1, 0, "n0", MIB);
}

TEST(test_interfaces_come_and_go_one_by_one)
{
	bed_pair();
	add_second_interface();
	assert_int_equal(strstr(spinet_ok(0, "load", "eth1"), "gro on") != NULL,
			 strcmp(bed_engine(0).text, "native") == 0);
	assert_int_equal(status_list_length(0, "interfaces"), 2);
	assert_file_travels(0, 1, "n1", MIB);
	spinet_ok(0, "unload", "eth1");
	assert_int_equal(program_on("eth1"), 0);
	assert_file_travels(0, 1, "n1", MIB);
}

TEST(test_a_peer_that_takes_no_frames_from_xdp)
{
	bare_pair(0);
	assert_int_equal(lab_set_offloads(&bed, 1, &(struct lab_offloads){ .tx = true }), 0);
	spinet_ok(0, "load", LAB_INTERFACE);
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", "generic");
	start_receiver(1, "never");
	spinet_fails(0, "n1: not delivered", "send", "n1", make_file(1));
}

TEST(test_another_port)
{
	bare_pair(0);
	spinet_ok(0, "load", LAB_INTERFACE);
	spinet_ok(1, "load", LAB_INTERFACE, "--port", "7000");
	assert_int_equal(status_number(1, "port"), 7000);
	assert_file_travels(0, 1, "n1:7000", MIB);
	assert_file_travels(1, 0, "n0:7746", MIB);
}

TEST(test_under_ip_netns_exec_with_no_bpffs)
{
	struct command *resident;
	size_t links;

	bare_pair(0);
	links = count_links();
	resident = command_start(0, WORDS("sh", "-c", "echo here; exec sleep 60"));
	assert_eventually(count_lines(command_output(resident)) == 1);
	run_ok(NO_HOST, "ip", "netns", "attach", bed.name, word("%d", command_pid(resident)));
	command_kill(resident, SIGKILL);
	assert_null(strstr(run_ok(NO_HOST, "ip", "netns", "exec", bed.name, "stat", "-f", "-c%T",
				  "/sys/fs/bpf"),
			   "bpf"));

	run_ok(NO_HOST, "ip", "netns", "exec", bed.name, bed.binary, "load", LAB_INTERFACE);
	spinet_ok(1, "load", LAB_INTERFACE);
	assert_file_travels(0, 1, "n1", MIB);
	spinet_ok(1, "unload");
	run_ok(NO_HOST, "ip", "netns", "exec", bed.name, bed.binary, "unload");
	run_ok(NO_HOST, "ip", "netns", "delete", bed.name);
	assert_no_trace(links);
}

static void attach_and_detach(uint32_t times)
{
	SPINET_OPTIONS(spinet_attach_options, on_endpoint, .endpoint = "default");
	SPINET_OPTIONS(spinet_attach_options, on_flow, .udp_port = 9000);
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	ENTER_HOST(0);

	assert_succeeds(spinet_function_open("count", NULL, &function));
	for (uint32_t i = 0; i < times; i++) {
		assert_succeeds(spinet_attach("rule", function, i % 2 ? &on_flow : &on_endpoint));
		assert_succeeds(spinet_detach("rule"));
	}
}

static uint64_t private_kib(pid_t pid)
{
	AUTO_FCLOSE FILE *file = fopen(word("/proc/%d/status", pid), "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		char *value = line;

		if (strcmp(strsep(&value, ":"), "RssAnon") == 0)
			return strtoull(value, NULL, 10);
	}
	fail_msg("process %d shows no RssAnon", pid);
	return 0;
}

TEST(test_attaching_and_detaching_leaks_nothing)
{
	struct holdings before;
	size_t own_descriptors;
	uint64_t memory;

	bed_pair();
	before = holdings_of(0);
	own_descriptors = count_entries("/proc/self/fd");
	attach_and_detach(100);
	memory = private_kib(service_pid(0));
	attach_and_detach(900);
	assert_in_range(private_kib(service_pid(0)), 0, memory + 512);
	assert_int_equal(count_entries("/proc/self/fd"), own_descriptors);
	assert_eventually(holdings_of(0).descriptors <= before.descriptors);
	assert_eventually(holdings_of(0).count <= before.count);
	assert_int_equal(status_list_length(0, "attachments"), 0);
	assert_file_travels(1, 0, "n0", MIB);
}

static struct holdings kill_own_node(void)
{
	const struct holdings holdings = holdings_of(0);

	kill_node(0);
	return holdings;
}

TEST(test_a_killed_node_and_then_load)
{
	struct command *receiver;
	struct holdings holdings;

	bed_pair();
	assert_file_travels(1, 0, "n0", MIB);
	receiver = start_receiver(0, "never");
	holdings = kill_own_node();
	command_expect(receiver, 1);
	spinet_ok(0, "load", LAB_INTERFACE);
	await_released(&holdings);
	assert_file_travels(1, 0, "n0", MIB);
	assert_file_travels(0, 1, "n1", MIB);
}

TEST(test_a_killed_node_and_then_unload)
{
	struct holdings holdings;
	struct command *unload;
	size_t links;

	bare_pair(0);
	links = count_links();
	spinet_ok(0, "load", LAB_INTERFACE);
	holdings = kill_own_node();
	/* It may find remains to remove or say that there is no node; what is left counts. */
	unload = start_spinet(0, "unload");
	assert_eventually(!command_is_running(unload));
	assert_no_trace(links);
	await_released(&holdings);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_unload_leaves_nothing),
		BED_TEST(test_loading_twice_changes_nothing),
		BED_TEST(test_a_missing_interface_or_privilege_loads_nothing),
		BED_TEST(test_a_busy_interface_keeps_its_program),
		BED_TEST(test_mtu_9000),
		BED_TEST(test_a_failed_load_has_freed_the_port_when_it_returns),
		BED_TEST(test_a_load_waits_for_a_service_that_is_ending),
		BED_TEST(test_interfaces_come_and_go_one_by_one),
		BED_TEST(test_a_peer_that_takes_no_frames_from_xdp),
		BED_TEST(test_another_port),
		BED_TEST(test_under_ip_netns_exec_with_no_bpffs),
		BED_TEST(test_attaching_and_detaching_leaks_nothing),
		BED_TEST(test_a_killed_node_and_then_load),
		BED_TEST(test_a_killed_node_and_then_unload),
	};

	bed_begin("lifecycle", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
