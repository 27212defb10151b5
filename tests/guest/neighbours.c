/*
 * A node beside other XDP programs, and on a bond. The others are xdp-filter's, put there by
 * xdp-loader. Debian 12's libxdp shares a hook with spinet on Linux 6.1, and not on 6.12.
 *
 * Starting a node is slow under emulation, so one lives through many steps, kept by the bond.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mount.h>
#include <sys/utsname.h>
#include <xdp/xdp_stats_kern_user.h>

#include "support/files.h"
#include "support/holdings.h"
#include "support/report.h"
#include "support/sockets.h"

#define BPFFS	 "/sys/fs/bpf"
#define PROGRAMS "/usr/lib/x86_64-linux-gnu/bpf"
#define SEGMENTS 100
#define LENGTH	 (SEGMENTS * SEGMENT)

#define ip(host, ...) run_ok(host, "ip", __VA_ARGS__)

/* Each passes everything, and counts it. spinet's priority is 50. */
struct neighbour {
	const char *name;
	const char *priority;
};

static const struct neighbour earlier = { "xdpfilt_alw_udp", "10" };
static const struct neighbour later = { "xdpfilt_alw_tcp", "90" };

static bool kernel_shares(void)
{
	struct utsname system;

	assert_int_equal(uname(&system), 0);
	return strncmp(system.release, "6.1.", 4) == 0;
}

static void unmount_bpffs(void *unused)
{
	(void)unused;
	umount2(BPFFS, MNT_DETACH);
}

/* n0 has no node yet. n1's is quick to load, and takes frames from XDP. */
static void begin(void)
{
	assert_int_equal(mount("bpf", BPFFS, "bpf", 0, NULL), 0);
	bed_defer(unmount_bpffs, NULL);
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	assert_int_equal(lab_set_offloads(&bed, 1, &(struct lab_offloads){ .gro = true }), 0);
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", "socket");
}

static struct command *start_arrival(const struct neighbour *neighbour, const char *mode)
{
	return command_start(0, WORDS("/usr/sbin/xdp-loader", "load", "--mode", mode, "--prio",
				      neighbour->priority, "--pin-path",
				      word(BPFFS "/%s", neighbour->name), LAB_INTERFACE,
				      word(PROGRAMS "/%s.o", neighbour->name)));
}

static void arrive(const struct neighbour *neighbour)
{
	command_expect(start_arrival(neighbour, "native"), 0);
}

static uint64_t packets_seen(const struct neighbour *neighbour)
{
	AUTO_CLOSE int map = bpf_obj_get(word(BPFFS "/%s/xdp_stats_map", neighbour->name));
	const int cpus = libbpf_num_possible_cpus();
	struct xdp_stats_record records[16];
	uint64_t total = 0;

	assert_in_range(cpus, 1, ARRAY_SIZE(records));
	assert_int_equal(bpf_map_lookup_elem(map, &(uint32_t){ XDP_PASS }, records), 0);
	for (int cpu = 0; cpu < cpus; cpu++)
		total += records[cpu].packets;
	return total;
}

static void assert_sees_its_traffic(const struct neighbour *neighbour)
{
	const uint64_t before = packets_seen(neighbour);
	AUTO_CLOSE int server = socket_on(0, SOCK_DGRAM, 9000);
	AUTO_CLOSE int client = udp_client(1, 0, 0, 9000);

	for (uint64_t i = 0; i < 20; i++) {
		socket_send_pattern(client, 100, i);
		socket_expect_pattern(server, 100, i);
	}
	assert_true(packets_seen(neighbour) >= before + 20);
}

static void assert_files_travel(void)
{
	assert_file_travels(1, 0, "n0", LENGTH);
	assert_file_travels(0, 1, "n1", LENGTH);
}

static size_t count_dispatchers(void)
{
	return count_entries(BPFFS "/xdp");
}

static void assert_no_program_on(const char *interface)
{
	assert_null(strstr(ip(0, "link", "show", interface), "xdp"));
}

static bool has_active_port(const char *port)
{
	return strstr(ip(0, "-details", "link", "show", "bond0"), word("active_slave %s", port));
}

static void remove_neighbours(void)
{
	run_ok(0, "/usr/sbin/xdp-loader", "unload", LAB_INTERFACE, "--all");
}

static const char *hook_listing(void)
{
	return run_ok(0, "/usr/sbin/xdp-loader", "status", LAB_INTERFACE);
}

static void remove_first_neighbour(void)
{
	AUTO_JSON json_t *status = node_status(0);

	run_ok(0, "/usr/sbin/xdp-loader", "unload", LAB_INTERFACE, "--id",
	       word("%lu", number_at(status, "interfaces 1 neighbours 0 id")));
}

/* With no folder and few descriptors the trial fails at once. Only what comes before it counts. */
static const char *doctor(const char *interface)
{
	return command_expect(
		command_start(0, WORDS("env", "TMPDIR=/nowhere", "prlimit", "--nofile=16",
				       bed.binary, "doctor", interface)),
		1);
}

static void assert_bond_carries_files(void)
{
	assert_file_travels(1, 0, "10.88.0.1", LENGTH);
	assert_file_travels(0, 1, "10.88.0.2", LENGTH);
}

/* Both of its ports lead to a bridge on n1. */
static void load_a_bond_and_fail_over(void)
{
	const pid_t peer = service_pid(1);

	write_text("near", word("link add bond0 up type bond mode active-backup miimon 100\n"
				"link add port0 master bond0 type veth peer name far0 netns %d\n"
				"link add port1 master bond0 type veth peer name far1 netns %d\n"
				"address add 10.88.0.1/24 dev bond0\n",
				peer, peer));
	write_text("far", "link add br0 up type bridge\n"
			  "link set far0 master br0 up\n"
			  "link set far1 master br0 up\n"
			  "address add 10.88.0.2/24 dev br0\n");
	ip(0, "-batch", "near");
	ip(1, "-batch", "far");
	for (int port = 0; port < 2; port++)
		run_ok(1, "ethtool", "-K", word("far%d", port), "gro", "on", "tx", "off");
	spinet_ok(1, "load", "br0");

	assert_contains(spinet_ok(0, "load", "bond0"), "engine native");
	spinet_fails(0, "load on bond0", "load", "port1");
	assert_bond_carries_files();
	ip(1, "link", "set", has_active_port("port0") ? "far0" : "far1", "down");
	assert_bond_carries_files();
}

static void come_last_and_go_first(void)
{
	uint64_t before[2];

	arrive(&earlier);
	arrive(&later);
	assert_contains(spinet_ok(0, "load", LAB_INTERFACE),
			"shared through libxdp's dispatcher, with xdpfilt_alw_udp");
	before[0] = packets_seen(&earlier);
	before[1] = packets_seen(&later);
	assert_files_travel();
	assert_true(packets_seen(&earlier) - before[0] >= SEGMENTS);
	assert_true(packets_seen(&later) - before[1] < SEGMENTS);
	assert_sees_its_traffic(&earlier);
	assert_sees_its_traffic(&later);

	spinet_ok(0, "unload", LAB_INTERFACE);
	assert_null(strstr(hook_listing(), "spinet"));
	assert_sees_its_traffic(&earlier);
	assert_sees_its_traffic(&later);
	remove_neighbours();
}

static void come_first_and_go_last(void)
{
	const size_t dispatchers = count_dispatchers();

	assert_contains(spinet_ok(0, "load", LAB_INTERFACE), "no other program yet");
	arrive(&later);
	assert_contains(spinet_ok(0, "status"), "with xdpfilt_alw_tcp");
	assert_file_travels(1, 0, "n0", LENGTH);
	assert_sees_its_traffic(&later);
	remove_first_neighbour();
	assert_int_equal(status_list_length(0, "interfaces 1 neighbours"), 0);
	assert_file_travels(0, 1, "n1", LENGTH);
	spinet_ok(0, "unload", LAB_INTERFACE);
	assert_no_program_on(LAB_INTERFACE);
	assert_int_equal(count_dispatchers(), dispatchers);
}

static void lose_interfaces_behind_libxdps_back(void)
{
	const size_t dispatchers = count_dispatchers();

	ip(0, "link", "add", "eth1", "up", "type", "veth", "peer", "name", "eth2");
	spinet_ok(0, "load", "eth1", "eth2");
	assert_int_equal(count_dispatchers(), dispatchers + 2);
	ip(0, "link", "set", "eth1", "xdp", "off");
	assert_eventually(status_list_length(0, "interfaces") == 2);
	ip(0, "link", "delete", "eth2");
	assert_eventually(status_list_length(0, "interfaces") == 1);
	assert_int_equal(count_dispatchers(), dispatchers);
}

/* Of each stub, only its empty table is among what the node held. */
static struct holdings kill_and_find_stubs(size_t stubs)
{
	const struct holdings holdings = holdings_of(0);

	kill_node(0);
	assert_eventually(count_unreleased(&holdings) == stubs);
	return holdings;
}

static void be_killed_and_cleared_away(void)
{
	struct holdings first, second;

	arrive(&later);
	spinet_ok(0, "load", LAB_INTERFACE);
	spinet_ok(0, "attach", "echo", "echo", "--udp", "9000");
	first = kill_and_find_stubs(2);
	assert_sees_its_traffic(&later);
	assert_contains(doctor(LAB_INTERFACE), "a killed node has left its stub");

	spinet_ok(0, "load", LAB_INTERFACE);
	assert_int_equal(status_list_length(0, "interfaces 0 neighbours"), 1);
	spinet_fails(0, "bond0", "unload", LAB_INTERFACE, "bond0");
	assert_file_travels(1, 0, "n0", LENGTH);
	second = kill_and_find_stubs(1);

	spinet_ok(0, "unload");
	await_released(&first);
	await_released(&second);
	assert_no_program_on("bond0");
	assert_int_equal(count_dispatchers(), 1);
	assert_sees_its_traffic(&later);
	spinet_fails(0, "not loaded", "unload");
}

TEST(test_sharing_in_either_order)
{
	begin();
	load_a_bond_and_fail_over();
	come_last_and_go_first();
	come_first_and_go_last();
	lose_interfaces_behind_libxdps_back();
	be_killed_and_cleared_away();
}

TEST(test_a_generic_neighbour_decides_the_engine)
{
	struct holdings holdings;

	begin();
	command_expect(start_arrival(&later, "skb"), 0);
	assert_contains(spinet_ok(0, "load", LAB_INTERFACE), "other programs run as generic XDP");
	assert_file_travels(1, 0, "n0", LENGTH);
	holdings = holdings_of(0);
	spinet_ok(0, "unload");
	await_released(&holdings);
	assert_sees_its_traffic(&later);
}

TEST(test_alone_where_the_kernel_refuses_and_nobody_is_displaced)
{
	begin();
	load_a_bond_and_fail_over();
	arrive(&earlier);
	assert_contains(spinet_fails(0, "xdpfilt_alw_udp", "load", LAB_INTERFACE), "this kernel");
	write_text("vlan", "link add link eth0 name tagged up type vlan id 7\n"
			   "address add 10.7.0.1/24 dev tagged\n");
	ip(0, "-batch", "vlan");
	run_ok(0, "ethtool", "-K", LAB_INTERFACE, "rxvlan", "on");

	const char *findings = doctor(LAB_INTERFACE);

	assert_contains(findings, "runs xdpfilt_alw_udp, and spinet cannot join it");
	assert_contains(findings, "ethtool -K eth0 rxvlan off");
	assert_sees_its_traffic(&earlier);
	remove_neighbours();

	assert_contains(spinet_ok(0, "load", LAB_INTERFACE), "attached alone: this kernel");
	assert_contains(spinet_ok(0, "status"), "eth0: attached alone: this kernel");

	struct command *latecomer = start_arrival(&later, "native");

	assert_eventually(!command_is_running(latecomer));
	assert_contains(command_output(latecomer), "busy");
	assert_files_travel();
	spinet_ok(0, "unload");
	assert_no_program_on(LAB_INTERFACE);
	assert_no_program_on("bond0");
	assert_int_equal(count_dispatchers(), 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest sharing[] = {
		BED_TEST(test_sharing_in_either_order),
		BED_TEST(test_a_generic_neighbour_decides_the_engine),
	};
	const struct CMUnitTest alone[] = {
		BED_TEST(test_alone_where_the_kernel_refuses_and_nobody_is_displaced),
	};

	bed_begin("neighbours", count > 1 ? arguments[1] : NULL);
	return kernel_shares() ? cmocka_run_group_tests(sharing, NULL, NULL) :
				 cmocka_run_group_tests(alone, NULL, NULL);
}
