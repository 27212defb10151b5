/* `spinet doctor`: what it finds, that its fixes work, and that it leaves all as it was. */
#include <signal.h>

#include "support/app.h"
#include "support/files.h"
#include "support/holdings.h"
#include "support/masters.h"
#include "support/packet.h"
#include "support/report.h"
#include "support/sockets.h"
#include "support/squatter.h"

#define ip(host, ...) run_ok(host, "ip", __VA_ARGS__)

/* Each gives the report. With no folder and few descriptors the trial ends early, and soon. */
#define doctor(status, ...) examine(status, WORDS(__VA_ARGS__, "--json"))
#define look_at(interface)                                                                  \
	doctor(1, "env", "TMPDIR=/nowhere", "prlimit", "--nofile=16", bed.binary, "doctor", \
	       interface)

static const char *const stages[] = { "sandbox", "load",     "attach", "handshake",
				      "message", "handlers", "flow",   "unload" };

static void release(void *report)
{
	json_decref(report);
}

static json_t *examine(int status, const char *const *words)
{
	json_t *report = parse_json(command_expect(command_start(0, words), status));
	json_t *check;
	size_t index;

	bed_defer(release, report);
	assert_int_equal(json_is_true(member_at(report, "ok")), status == 0);
	json_array_foreach(member_at(report, "checks"), index, check) {
		const char *result = text_at(check, "result");

		if (strcmp(result, "failed") == 0 || strcmp(result, "warning") == 0)
			assert_true(strlen(text_at(check, "fix")) > 0);
	}
	return report;
}

static json_t *expect(json_t *report, const char *name, const char *result, const char *words)
{
	json_t *check;
	size_t index;

	json_array_foreach(member_at(report, "checks"), index, check) {
		if (strcmp(text_at(check, "name"), name) != 0)
			continue;

		const char *fix = json_text_of(check, "fix");
		const char *all = word("%s: %s; %s", text_at(check, "result"),
				       text_at(check, "text"), fix ? fix : "");

		assert_contains(all, word("%s: ", result));
		assert_contains(all, words);
		return check;
	}
	fail_msg("there is no check named %s", name);
	return NULL;
}

static void expect_trial_passed(json_t *report, const char *engine)
{
	for (size_t i = 0; i < ARRAY_SIZE(stages); i++)
		expect(report, stages[i], "ok", "");
	expect(report, "load", "ok", engine);
}

static void bare_pair(uint32_t mtu, uint32_t queues)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .mtu = mtu, .queues = queues, .no_load = true });
}

static uint64_t packets_sent(void)
{
	AUTO_JSON json_t *links =
		parse_json(ip(0, "-json", "-stats", "link", "show", LAB_INTERFACE));

	return number_at(links, "0 stats64 tx packets");
}

TEST(test_a_fit_host_passes_and_is_left_as_it_was)
{
	bare_pair(0, 0);
	assert_int_equal(lab_set_offloads(&bed, 1, &(struct lab_offloads){ .gro = true }), 0);
	run_ok(0, "sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6");

	const char *links = ip(0, "link");
	const uint64_t sent = packets_sent();
	json_t *report = doctor(0, "env", "TMPDIR=.", bed.binary, "doctor", LAB_INTERFACE);

	expect_trial_passed(report, "native");
	expect(report, "compiler", "ok", "");
	expect(report, "port", "ok", "7746");
	assert_string_equal(text_at(expect(report, "hook", "ok", "no XDP program"), "interface"),
			    LAB_INTERFACE);
	assert_int_equal(packets_sent(), sent);
	assert_string_equal(ip(0, "link"), links);
	assert_int_equal(count_entries("/run/spinet"), 0);
	assert_int_equal(count_entries("."), 0);
}

TEST(test_a_running_node_is_not_disturbed)
{
	static const uint8_t header[64]; /* less would count as truncated */
	struct packet damaged = packet_build(&(struct datagram){
		1, 0, 4000, SPINET_DEFAULT_PORT, .payload = header, .length = sizeof(header) });

	bed_pair();

	const struct couple couple = couple_open();
	const struct held held = hold_message(&couple);
	const struct holdings before = holdings_of(0);
	AUTO_CLOSE int wire = wire_open(1);

	damaged.bytes[damaged.payload_at] ^= 1;
	wire_send(wire, &damaged);
	assert_eventually(status_number(0, "drops checksum") == 1);

	const char *said = spinet_ok(0, "doctor");

	assert_contains(said, "it answers: engine native");
	assert_contains(said, "eth0: veth, loaded");
	assert_contains(said, "packets that had a wrong checksum: 1\n         fix: ");
	assert_contains(said, " 0 failed");
	assert_int_equal(holdings_of(0).count, before.count);
	assert_int_equal(status_list_length(0, "connections"), 1);
	assert_int_equal(status_list_length(0, "attachments"), 0);
	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
}

TEST(test_each_fault_of_an_interface_is_named_with_its_fix)
{
	json_t *report;

	bare_pair(9000, 0);
	ip(0, "address", "flush", "dev", LAB_INTERFACE);
	ip(0, "link", "set", LAB_INTERFACE, "down");
	attach_squatter(0, LAB_INTERFACE, true);

	AUTO_CLOSE int rival = socket_on(0, SOCK_DGRAM, SPINET_DEFAULT_PORT);

	report = look_at(LAB_INTERFACE);
	expect(report, "port", "failed", "--port");
	expect(report, "address", "failed", "ip address add");
	expect(report, "hook", "failed", "squatter");
	expect(report, "mtu", "failed", "3506 here; lower it, or use --engine generic");
	run_ok(0, "sh", "-c", text_at(expect(report, "link", "failed", "down"), "fix"));
	expect(look_at(LAB_INTERFACE), "link", "ok", "up");
	ip(1, "link", "set", LAB_INTERFACE, "down");
	expect(look_at(LAB_INTERFACE), "link", "failed", "no carrier");

	expect(look_at("absent\"\xff"), "interface", "failed", "no such interface");
	expect(look_at("lo"), "interface", "warning", "not Ethernet");
	command_expect(start_spinet(0, "doctor", "eth0", "eth1"), 2);
}

static void skip_unless_drivers_tell(json_t *report)
{
	if (strcmp(text_at(expect(report, "driver", "", ""), "result"), "skipped") != 0)
		return;
	print_message("before Linux 6.3, drivers do not say what they can do\n");
	skip();
}

TEST(test_what_a_driver_lacks)
{
	json_t *report;

	bare_pair(0, 2);
	assert_int_equal(lab_set_offloads(&bed, 1, &(struct lab_offloads){ 0 }), 0);
	report = look_at(LAB_INTERFACE);
	skip_unless_drivers_tell(report);
	expect(report, "driver", "warning", "gro on");
	run_ok(1, "ethtool", "-K", LAB_INTERFACE, "gro", "on");
	expect(look_at(LAB_INTERFACE), "driver", "ok", "native XDP");
	run_ok(0, "ethtool", "-L", LAB_INTERFACE, "rx", "1");
	expect(look_at(LAB_INTERFACE), "driver", "failed", "ethtool -L");
}

TEST(test_a_bridge_is_tried_with_its_engine_and_mtu)
{
	json_t *report;

	bare_pair(9000, 0);
	ip(0, "link", "add", "br0", "type", "bridge");
	move_under(0, "br0");
	expect(look_at(LAB_INTERFACE), "interface", "failed", "load on br0");
	assert_eventually(strstr(ip(0, "link", "show", "br0"), "LOWER_UP"));
	report = doctor(0, bed.binary, "doctor", "br0");
	expect(report, "driver", "warning", "generic");
	expect(report, "sandbox", "ok", "MTU 9000");
	expect_trial_passed(report, "generic");
}

TEST(test_a_user_with_no_privilege_or_compiler_on_an_old_kernel)
{
	json_t *report;

	bare_pair(0, 0);
	report = doctor(0, "setarch", "--uname-2.6", UNPRIVILEGED, "env", "PATH=/nowhere",
			public_binary(), "doctor", LAB_INTERFACE);
	expect(report, "kernel", "warning", "6.1");
	expect(report, "xdp", "warning", "root");
	expect(report, "compiler", "warning", "install clang");
	expect_trial_passed(report, "socket");
}

TEST(test_a_stage_that_fails_ends_the_trial)
{
	json_t *report;

	bare_pair(0, 0);
	report = look_at(LAB_INTERFACE);
	expect(report, "sandbox", "ok", "");
	expect(report, "load", "failed", "descriptors");
	expect(report, "message", "skipped", "ended at `load`");
}

static pid_t first_child(pid_t parent)
{
	AUTO_FCLOSE FILE *file = fopen(word("/proc/%d/task/%d/children", parent, parent), "re");
	char line[32];

	return file && fgets(line, sizeof(line), file) ? (pid_t)strtol(line, NULL, 10) : 0;
}

/* With no compiler, the trial is its only child. */
TEST(test_a_killed_doctor_takes_its_nodes_with_it)
{
	bare_pair(0, 0);

	struct command *command =
		command_start(0, WORDS("env", "TMPDIR=/nowhere", bed.binary, "doctor"));
	pid_t trial = 0;
	pid_t descendant = 0;

	assert_eventually((trial = first_child(command_pid(command))) != 0);
	assert_eventually((descendant = first_child(trial)) != 0);
	stop_process(trial);
	command_kill(command, SIGKILL);
	assert_eventually(process_has_ended(trial) && process_has_ended(descendant));
	assert_int_equal(count_entries("/run/spinet"), 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_fit_host_passes_and_is_left_as_it_was),
		BED_TEST(test_a_running_node_is_not_disturbed),
		BED_TEST(test_each_fault_of_an_interface_is_named_with_its_fix),
		BED_TEST(test_what_a_driver_lacks),
		BED_TEST(test_a_bridge_is_tried_with_its_engine_and_mtu),
		BED_TEST(test_a_user_with_no_privilege_or_compiler_on_an_old_kernel),
		BED_TEST(test_a_stage_that_fails_ends_the_trial),
		BED_TEST(test_a_killed_doctor_takes_its_nodes_with_it),
	};

	bed_begin("doctor", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
