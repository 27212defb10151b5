/* Labs: their wiring, faults, commands and removal. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "cli/json.h"
#include "lab/middle.h"
#include "lab/place.h"
#include "lab/spawn.h"
#include "support/lab_probe.h"

#define FRAMES 4000

/* Background traffic, such as IPv6's, meets the faults too. */
#define STRAY_PACKETS 20

#define ROUTER ((struct lab_topology){ LAB_ROUTER, 3 })

#define SPINET(...)                           \
	(const char *const[])                 \
	{                                     \
		lab.binary, __VA_ARGS__, NULL \
	}
#define ON_HOST(...) SPINET("lab", "exec", "--lab", lab.name, __VA_ARGS__)

static const struct lab_topology topologies[] = {
	{ LAB_PAIR, 2 },
	{ LAB_SWITCH, 3 },
	{ LAB_BRIDGE, 3 },
};

static struct lab lab;
static struct lab other_lab;
static char output[8192];

static pid_t start(const char *const *words, int output_fd)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
	assert_int_equal(posix_spawn(&pid, words[0], &actions, NULL, (char **)words, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

/* Returns the exit status, and leaves both streams in `output`. */
static int run(const char *const *words)
{
	AUTO_FCLOSE FILE *file = tmpfile();
	int status;

	assert_non_null(file);
	assert_true(waitpid(start(words, fileno(file)), &status, 0) > 0);
	rewind(file);
	output[fread(output, 1, sizeof(output) - 1, file)] = '\0';
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void up(struct lab_config config)
{
	config.no_load = true;
	assert_int_equal(lab_up(&lab, &config), 0);
}

static bool folder_exists(void)
{
	return access(lab_path(&lab, "").text, F_OK) == 0;
}

static int remove_labs(void **state)
{
	(void)state;
	return lab_down(&lab) | lab_down(&other_lab);
}

static struct probe_result probe_config(struct lab_config config, struct lab_counts *counts)
{
	const struct probe probe = { .from = 1, .to = 0, .frames = FRAMES, .mtu = 3400 };
	struct probe_result result;
	struct lab_status status;

	config.mtu = probe.mtu;
	up(config);
	result = probe_lab(&lab, &probe);
	assert_int_equal(lab_status(&lab, &status), 0);
	assert_int_equal(lab_down(&lab), 0);
	assert_int_equal(result.mangled, 0);
	*counts = status.counts;
	return result;
}

static struct probe_result probe_with(struct lab_topology topology, struct lab_faults faults,
				      struct lab_counts *counts)
{
	return probe_config((struct lab_config){ .topology = topology, .faults = faults }, counts);
}

static void assert_counted(uint64_t counted, uint32_t seen)
{
	assert_in_range(counted, seen, seen + STRAY_PACKETS);
}

static void assert_about_a_tenth(uint32_t seen)
{
	assert_in_range(seen, FRAMES * 7 / 100, FRAMES * 12 / 100);
}

static void test_clean_labs_carry_every_length(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(topologies); i++) {
		struct lab_counts counts;
		const struct probe_result result =
			probe_with(topologies[i], (struct lab_faults){}, &counts);

		assert_int_equal(result.arrived, FRAMES);
		assert_int_equal(result.missing + result.flipped, 0);
		assert_counted(counts.forwarded, FRAMES);
		assert_int_equal(counts.lost + counts.duplicated + counts.corrupted, 0);
	}
}

static void test_loss_and_duplicates_are_counted(void **state)
{
	const struct lab_faults faults = { .loss = 0.1, .duplicate = 0.1 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(topologies); i++) {
		struct lab_counts counts;
		const struct probe_result result = probe_with(topologies[i], faults, &counts);

		assert_about_a_tenth(result.missing);
		assert_about_a_tenth(result.repeated);
		assert_counted(counts.lost, result.missing);
		assert_counted(counts.duplicated, result.repeated);
		assert_counted(counts.forwarded, FRAMES - result.missing);
	}
}

static void test_reordering_swaps_and_strands_nothing(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(topologies); i++) {
		struct lab_counts counts;
		const struct probe_result result =
			probe_with(topologies[i], (struct lab_faults){ .reorder = 0.1 }, &counts);

		assert_int_equal(result.missing + result.repeated, 0);
		assert_about_a_tenth(counts.reordered + counts.delayed);
		assert_in_range(result.late, FRAMES * 5 / 100, FRAMES * 12 / 100);
	}
}

static void test_a_lone_held_packet_goes_on(void **state)
{
	struct lab_status status;

	(void)state;
	up((struct lab_config){ .topology = topologies[0], .faults.reorder = 1 });
	assert_int_equal(run(ON_HOST("n0", "ping", "-c1", "-W30", "n1")), 0);
	assert_int_equal(lab_status(&lab, &status), 0);
	assert_true(status.counts.delayed >= 2);
}

static void test_corruption_flips_one_bit(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(topologies); i++) {
		struct lab_counts counts;
		const struct probe_result result =
			probe_with(topologies[i], (struct lab_faults){ .corrupt = 0.1 }, &counts);

		assert_about_a_tenth(result.flipped);
		/* A bridge drops a frame whose source has become a group address. */
		assert_in_range(result.missing, 0, topologies[i].kind == LAB_BRIDGE ? 3 : 0);
		assert_counted(counts.corrupted, result.flipped);
	}
}

static uint64_t signature_for(uint64_t seed)
{
	const struct lab_faults faults = { .loss = 0.1, .corrupt = 0.1, .seed = seed };
	struct lab_counts counts;

	return probe_with(topologies[0], faults, &counts).signature;
}

static void test_the_seed_picks_the_packets(void **state)
{
	const uint64_t first = signature_for(7);

	(void)state;
	assert_int_equal(signature_for(7), first);
	assert_int_not_equal(signature_for(8), first);
}

static int tcp_socket(uint32_t host)
{
	const struct timeval timeout = { .tv_sec = 20 };
	const int previous = lab_enter(&lab, host);
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	lab_leave(previous);
	assert_true(previous >= 0 && fd >= 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	return fd;
}

static void assert_tcp_works(void)
{
	const struct sockaddr_in address = { AF_INET, htons(5001), lab_host_address(1).ipv4, {} };
	AUTO_CLOSE int listener = tcp_socket(1);
	AUTO_CLOSE int client = tcp_socket(0);
	AUTO_CLOSE int server = -1;
	uint8_t sent[8192];
	uint8_t received[sizeof(sent)];

	assert_int_equal(bind(listener, (const struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(connect(client, (const struct sockaddr *)&address, sizeof(address)), 0);
	server = accept(listener, NULL, NULL);
	for (int round = 0; round < 32; round++) {
		memset(sent, round, sizeof(sent));
		assert_int_equal(send(client, sent, sizeof(sent), 0), sizeof(sent));
		assert_int_equal(recv(server, received, sizeof(sent), MSG_WAITALL), sizeof(sent));
		assert_memory_equal(received, sent, sizeof(sent));
	}
}

static void test_ping_and_tcp_work(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(topologies); i++) {
		up((struct lab_config){ .topology = topologies[i], .queues = 2 });
		assert_int_equal(run(ON_HOST("n0", "ping", "-c1", "-W30", "n1")), 0);
		assert_int_equal(run(ON_HOST("n1", "ping", "-c1", "-W30", "n0-v6")), 0);
		assert_tcp_works();
		assert_int_equal(lab_down(&lab), 0);
	}
}

static void test_a_router_is_one_hop(void **state)
{
	(void)state;
	up((struct lab_config){ .topology = ROUTER });
	assert_int_equal(run(ON_HOST("n0", "ping", "-c1", "-W30", "n2")), 0);
	assert_non_null(strstr(output, "ttl=63"));
	assert_int_equal(run(ON_HOST("n1", "ping", "-c1", "-W30", "n0-v6")), 0);
	assert_non_null(strstr(output, "ttl=63"));
	assert_tcp_works();
}

/* A busy machine makes a packet later, never earlier. */
static void assert_round_trip_is_at_least(const char *host, double least_ms)
{
	const char *time;

	assert_int_equal(run(ON_HOST("n0", "ping", "-c1", "-W30", host)), 0);
	time = strstr(output, "time=");
	assert_non_null(time);
	assert_true(strtod(time + strlen("time="), NULL) >= least_ms);
}

static void test_a_delay_holds_on_every_topology(void **state)
{
	const struct lab_link link = { .delay_ns = 5 * MILLISECOND_NS };

	(void)state;
	for (size_t i = 0; i <= ARRAY_SIZE(topologies); i++) {
		up((struct lab_config){ .topology =
						i < ARRAY_SIZE(topologies) ? topologies[i] : ROUTER,
					.link = link });
		/* The first packets may also wait for a neighbour, which would hide a missing
		 * delay. */
		for (int round = 0; round < 2; round++) {
			assert_round_trip_is_at_least("n1", 10);
			assert_round_trip_is_at_least("n1-v6", 10);
		}
		assert_tcp_works();
		assert_int_equal(lab_down(&lab), 0);
	}
}

static void test_a_router_with_a_delay_keeps_its_mtu(void **state)
{
	(void)state;
	up((struct lab_config){ .topology = ROUTER, .link.delay_ns = MILLISECOND_NS });
	{
		IN_PLACE const int previous = place_enter(&lab, LAB_MIDDLE);

		assert_true(previous >= 0);
		assert_int_equal(run((const char *const[]){ "/usr/bin/env", "ip", "link", "set",
							    "port1", "mtu", "1300", NULL }),
				 0);
	}
	assert_int_equal(run(ON_HOST("n0", "ping", "-c1", "-W30", "-Mdo", "-s1400", "n1")), 1);
	assert_non_null(strstr(output, "mtu = 1300"));
}

static struct probe_result probe_link(struct lab_link link, struct lab_faults faults,
				      struct lab_counts *counts)
{
	return probe_config(
		(struct lab_config){ .topology = topologies[0], .faults = faults, .link = link },
		counts);
}

static void test_a_delay_keeps_every_frame_in_order(void **state)
{
	const struct lab_link link = { .delay_ns = 20 * MILLISECOND_NS };
	struct lab_counts counts;
	struct probe_result result = probe_link(link, (struct lab_faults){}, &counts);

	(void)state;
	assert_int_equal(result.arrived, FRAMES);
	assert_int_equal(result.missing + result.late + result.flipped, 0);

	result = probe_link(link, (struct lab_faults){ .duplicate = 0.1, .reorder = 0.1 }, &counts);
	assert_int_equal(result.missing, 0);
	assert_about_a_tenth(result.repeated);
	assert_about_a_tenth(counts.reordered + counts.delayed);
	assert_true(result.late > 0);
}

static void test_a_bottleneck_counts_what_it_drops(void **state)
{
	const struct lab_link link = { .rate = 1000000, .buffer = 8192 };
	struct lab_counts counts;
	const struct probe_result result = probe_link(link, (struct lab_faults){}, &counts);

	(void)state;
	assert_in_range(result.missing, FRAMES / 2, FRAMES - 1);
	assert_counted(counts.overflowed, result.missing);
	assert_int_equal(result.late + result.flipped + counts.marked, 0);
}

/* The kernel counts a packet with CE only if its header is sound. */
static void test_ecn_marks_reach_the_host(void **state)
{
	static const char *const cases[][2] = { { "n1", "IpExtInCEPkts" },
						{ "n1-v6", "Ip6InCEPkts" } };
	struct lab_status status;

	(void)state;
	assert_int_equal(run(SPINET("lab", "up", "router:2", "--lab", lab.name, "--no-load",
				    "--rate=2Mb/s", "--buffer=32K", "--ecn")),
			 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(run(ON_HOST("n0", "ping", "-qc24", "-l24", "-w30", "-s1200", "-Q2",
					     cases[i][0])),
				 0);
		assert_int_equal(run(ON_HOST("n1", "nstat", "-as", cases[i][1])), 0);
		assert_non_null(strstr(output, cases[i][1]));
	}
	assert_int_equal(lab_status(&lab, &status), 0);
	assert_true(status.counts.marked > 0);
	assert_int_equal(status.counts.overflowed, 0);
}

static void test_engines_are_dealt_in_turn(void **state)
{
	(void)state;
	assert_int_equal(
		run(SPINET("lab", "up", "bridge:3", "--lab", lab.name, "--engine=generic,native")),
		0);
	for (uint32_t host = 0; host < 3; host++) {
		assert_int_equal(run(ON_HOST(lab_place_name(host).text, lab.binary, "status")), 0);
		assert_non_null(strstr(output, host == 1 ? "native" : "generic"));
	}
}

static void test_wrong_links_and_engines_are_named(void **state)
{
	static const char *const cases[][3] = {
		{ "--seed=1", "--ecn", "give --rate" },
		{ "--seed=1", "--buffer=1M", "give --rate" },
		{ "--rate=1Gb/s", "--buffer=1K", "at least 4K" },
		{ "--seed=1", "--rate=100M", "100Mb/s" },
		{ "--delay=1ms", "--mtu=3401", "at most 3400" },
		{ "--seed=1", "--delay=11s", "at most 10s" },
		{ "--seed=1", "--engine=native,", "commas" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(run(SPINET("lab", "up", "pair", "--lab", lab.name, cases[i][0],
					    cases[i][1])),
				 2);
		assert_non_null(strstr(output, cases[i][2]));
		assert_false(folder_exists());
	}
}

static void test_tcp_notices_corruption(void **state)
{
	(void)state;
	up((struct lab_config){ .topology = topologies[2], .faults.corrupt = 0.03 });
	assert_tcp_works();
}

static void test_the_largest_lab(void **state)
{
	(void)state;
	up((struct lab_config){ .topology = { LAB_SWITCH, LAB_MAX_HOSTS } });
	assert_int_equal(run(ON_HOST("n63", "ping", "-c1", "-W30", "n0")), 0);
	assert_int_equal(run(ON_HOST("n31", "ip", "neighbour", "show", "10.77.0.64")), 0);
	assert_non_null(strstr(output, "PERMANENT"));
}

static void test_offloads_can_be_set(void **state)
{
	(void)state;
	up((struct lab_config){ .topology = topologies[0] });
	assert_int_equal(
		lab_set_offloads(&lab, 1, &(struct lab_offloads){ .gso = true, .tx = true }), 0);
	assert_int_equal(run(ON_HOST("n1", "ethtool", "-k", "eth0")), 0);
	assert_non_null(strstr(output, "tx-tcp-segmentation: off"));
	assert_non_null(strstr(output, "generic-segmentation-offload: on"));
	assert_non_null(strstr(output, "generic-receive-offload: off"));
}

static void test_exec_gives_a_host_and_keeps_the_rest(void **state)
{
	AUTO_FREE char *folder = getcwd(NULL, 0);

	(void)state;
	up((struct lab_config){ .topology = topologies[0] });
	assert_int_equal(run(ON_HOST("n1", "sh", "-c", "uname -n; ls /sys/class/net; exit 42")),
			 42);
	assert_non_null(strstr(output, "n1\n"));
	assert_non_null(strstr(output, "eth0\n"));
	assert_int_equal(run(ON_HOST("n1", "--", "cat", "/sys/class/net/eth0/address")), 0);
	assert_string_equal(output, "02:53:50:00:01:01\n");
	assert_int_equal(run(ON_HOST("n0", "pwd", "-P")), 0);
	assert_memory_equal(output, folder, strlen(folder));
	assert_int_equal(run(ON_HOST("n2", "true")), 1);
	assert_non_null(strstr(output, "no host n2"));
	assert_int_equal(run(ON_HOST("n0", "/absent")), 1);
	assert_non_null(strstr(output, "cannot run /absent"));
}

static void test_status_in_json(void **state)
{
	AUTO_JSON json_t *report = NULL;
	const char *topology;
	json_int_t lost;

	(void)state;
	assert_int_equal(
		run(SPINET("lab", "up", "pair", "--lab", lab.name, "--no-load", "--loss=100%")), 0);
	assert_int_equal(run(ON_HOST("n0", "ping", "-c1", "-W0.1", "n1")), 1);
	assert_int_equal(run(SPINET("lab", "status", "--lab", lab.name, "--json")), 0);
	report = json_loads(output, 0, NULL);
	assert_int_equal(
		json_unpack(report, "{ss s{sI}}", "topology", &topology, "packets", "lost", &lost),
		0);
	assert_string_equal(topology, "pair");
	assert_true(lost > 0);
}

static void test_two_labs_coexist(void **state)
{
	const struct lab_config config = { .topology = topologies[1], .no_load = true };

	(void)state;
	up(config);
	assert_int_equal(lab_up(&other_lab, &config), 0);
	assert_int_equal(lab_up(&lab, &config), -EEXIST);
	assert_int_equal(lab_down(&other_lab), 0);
	assert_tcp_works();
}

static void test_a_failed_up_leaves_nothing(void **state)
{
	const struct lab failing = { .name = lab.name, .binary = "/bin/false" };

	(void)state;
	assert_int_equal(run(SPINET("lab", "up", "switch:2", "--lab", lab.name, "--mtu=9000")), 1);
	assert_non_null(strstr(output, "lower --mtu"));
	assert_false(folder_exists());
	assert_true(lab_up(&failing, &(struct lab_config){ .topology = topologies[1] }) < 0);
	assert_false(folder_exists());
	assert_int_equal(run(SPINET("lab", "up", "switch:65", "--lab", lab.name)), 2);
	assert_int_equal(run(SPINET("lab", "up", "pair", "--lab", "a/b")), 2);
}

/* A program that gave its own path for spinet's would otherwise start itself without end. */
static void test_what_a_lab_runs_makes_no_lab(void **state)
{
	char pattern[128];

	(void)state;
	up((struct lab_config){ .topology = topologies[0], .faults.duplicate = 0.5 });
	snprintf(pattern, sizeof(pattern), SPAWNED_NAME " lab delay-line --lab %s", lab.name);
	assert_int_equal(run((const char *const[]){ "/usr/bin/pgrep", "-fx", pattern, NULL }), 0);

	assert_int_equal(run((const char *const[]){ "/bin/bash", "-c", "exec -a \"$0\" \"$@\"",
						    SPAWNED_NAME, lab.binary, "lab", "up", "pair",
						    "--lab", other_lab.name, NULL }),
			 1);
	assert_non_null(strstr(output, "in place of spinet"));
}

static struct middle_maps find_maps(void)
{
	IN_PLACE const int previous = place_enter(&lab, LAB_MIDDLE);

	assert_true(previous >= 0);
	return middle_find_maps();
}

static pid_t start_stubborn_resident(void)
{
	int ends[2];
	char byte;
	pid_t pid;

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	pid = start(ON_HOST("n1", "sh", "-c", "trap '' TERM; echo; exec sleep 60"), ends[1]);
	close(ends[1]);
	assert_int_equal(read(ends[0], &byte, 1), 1);
	close(ends[0]);
	return pid;
}

static void test_down_leaves_nothing(void **state)
{
	struct middle_maps maps;
	pid_t resident;
	int status;

	(void)state;
	up((struct lab_config){ .topology = topologies[1], .faults.duplicate = 0.5 });
	maps = find_maps();
	assert_true(maps.ports && maps.state && maps.delay_line);
	resident = start_stubborn_resident();

	assert_int_equal(run(SPINET("lab", "down", "--lab", lab.name)), 0);
	assert_int_equal(waitpid(resident, &status, 0), resident);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	assert_false(folder_exists());
	assert_int_equal(bpf_map_get_fd_by_id(maps.ports), -ENOENT);
	assert_int_equal(bpf_map_get_fd_by_id(maps.state), -ENOENT);
	assert_int_equal(bpf_map_get_fd_by_id(maps.delay_line), -ENOENT);
}

static void test_down_removes_a_half_made_lab(void **state)
{
	(void)state;
	up((struct lab_config){ .topology = topologies[2] });
	assert_int_equal(unlink(lab_path(&lab, "topology").text), 0);
	assert_int_equal(place_remove(&lab, 1), 0);
	assert_int_equal(run(ON_HOST("n0", "true")), 1);
	assert_non_null(strstr(output, "half-made"));
	assert_int_equal(lab_down(&lab), 0);
	assert_false(folder_exists());
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_clean_labs_carry_every_length, remove_labs),
		cmocka_unit_test_teardown(test_loss_and_duplicates_are_counted, remove_labs),
		cmocka_unit_test_teardown(test_reordering_swaps_and_strands_nothing, remove_labs),
		cmocka_unit_test_teardown(test_a_lone_held_packet_goes_on, remove_labs),
		cmocka_unit_test_teardown(test_corruption_flips_one_bit, remove_labs),
		cmocka_unit_test_teardown(test_the_seed_picks_the_packets, remove_labs),
		cmocka_unit_test_teardown(test_ping_and_tcp_work, remove_labs),
		cmocka_unit_test_teardown(test_a_router_is_one_hop, remove_labs),
		cmocka_unit_test_teardown(test_a_delay_holds_on_every_topology, remove_labs),
		cmocka_unit_test_teardown(test_a_router_with_a_delay_keeps_its_mtu, remove_labs),
		cmocka_unit_test_teardown(test_a_delay_keeps_every_frame_in_order, remove_labs),
		cmocka_unit_test_teardown(test_a_bottleneck_counts_what_it_drops, remove_labs),
		cmocka_unit_test_teardown(test_ecn_marks_reach_the_host, remove_labs),
		cmocka_unit_test_teardown(test_engines_are_dealt_in_turn, remove_labs),
		cmocka_unit_test_teardown(test_wrong_links_and_engines_are_named, remove_labs),
		cmocka_unit_test_teardown(test_tcp_notices_corruption, remove_labs),
		cmocka_unit_test_teardown(test_the_largest_lab, remove_labs),
		cmocka_unit_test_teardown(test_offloads_can_be_set, remove_labs),
		cmocka_unit_test_teardown(test_exec_gives_a_host_and_keeps_the_rest, remove_labs),
		cmocka_unit_test_teardown(test_status_in_json, remove_labs),
		cmocka_unit_test_teardown(test_two_labs_coexist, remove_labs),
		cmocka_unit_test_teardown(test_a_failed_up_leaves_nothing, remove_labs),
		cmocka_unit_test_teardown(test_what_a_lab_runs_makes_no_lab, remove_labs),
		cmocka_unit_test_teardown(test_down_leaves_nothing, remove_labs),
		cmocka_unit_test_teardown(test_down_removes_a_half_made_lab, remove_labs),
	};
	static char names[2][32];

	snprintf(names[0], sizeof(names[0]), "lab-test-%d", getpid());
	snprintf(names[1], sizeof(names[1]), "lab-test-%d-other", getpid());
	lab = (struct lab){ names[0], getenv("SPINET") };
	other_lab = (struct lab){ names[1], lab.binary };
	cmocka_set_test_filter(count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests_name("lab", tests, NULL, NULL);
}
