/* Routers in XDP: their ways, by their own counters, and what crosses them. */
#include <signal.h>
#include <sys/socket.h>

#include "endpoint/embedding.h"
#include "lab/fabric.h"
#include "support/fabrics.h"
#include "support/files.h"
#include "support/pattern.h"
#include "support/sockets.h"
#include "support/team.h"

#define PORT 9000

static struct sockaddr_in socket_address_of(uint32_t host)
{
	return (struct sockaddr_in){ AF_INET, htons(PORT), lab_host_address(host).ipv4, { 0 } };
}

static void send_to(int fd, uint32_t host, size_t length)
{
	static const uint8_t bytes[1472];
	const struct sockaddr_in address = socket_address_of(host);

	assert_int_equal(sendto(fd, bytes, length, 0, (const void *)&address, sizeof(address)),
			 length);
}

/* A datagram of the full MTU from each host to each other. */
static void cross_all_pairs(uint32_t hosts)
{
	int sockets[LAB_MAX_HOSTS];

	for (uint32_t host = 0; host < hosts; host++)
		sockets[host] = socket_on(host, SOCK_DGRAM, PORT);
	for (uint32_t i = 0; i < hosts * hosts; i++) {
		if (i / hosts == i % hosts)
			continue;
		send_to(sockets[i / hosts], i % hosts, 1472);
		assert_int_equal(recv(sockets[i % hosts], NULL, 0, MSG_TRUNC), 1472);
	}
	for (uint32_t host = 0; host < hosts; host++)
		close(sockets[host]);
}

static void assert_one_node_between_at_most(uint32_t hosts, uint32_t radix)
{
	cross_all_pairs(hosts);
	assert_int_equal(routers_sum(hosts, "counters delivered"), hosts * (hosts - 1));
	assert_int_equal(routers_sum(hosts, "delivered_by_hops 0"), hosts * radix);
	assert_int_equal(routers_sum(hosts, "delivered_by_hops 1"), hosts * (hosts - 1 - radix));
	assert_int_equal(routers_sum(hosts, "counters forwarded"), hosts * (hosts - 1 - radix));
}

/* Every host but the sender gets it, once. */
static void assert_broadcast_crosses(uint32_t hosts)
{
	const struct sockaddr_in all = { AF_INET, htons(PORT), { htonl(0x0a4d00ff) }, { 0 } };
	int sockets[LAB_MAX_HOSTS];

	for (uint32_t host = 0; host < hosts; host++)
		sockets[host] = socket_on(host, SOCK_DGRAM, PORT);
	assert_int_equal(setsockopt(sockets[1], SOL_SOCKET, SO_BROADCAST, &(int){ 1 }, sizeof(int)),
			 0);
	assert_int_equal(sendto(sockets[1], "all", 3, 0, (const void *)&all, sizeof(all)), 3);
	for (uint32_t host = 0; host < hosts; host++)
		assert_int_equal(recv(sockets[host], NULL, 0, MSG_TRUNC), 3);
	let_things_settle();
	for (uint32_t host = 0; host < hosts; host++) {
		assert_int_equal(recv(sockets[host], NULL, 0, MSG_DONTWAIT), -1);
		close(sockets[host]);
	}
}

TEST(test_slim_fly)
{
	spinet_ok(NO_HOST, "lab", "up", "slimfly:5", "--lab", bed.name, "--no-load");
	assert_contains(spinet_ok(NO_HOST, "lab", "status", "--lab", bed.name), "slimfly:5");
	assert_one_node_between_at_most(50, 7);
	assert_broadcast_crosses(50);
}

TEST(test_the_grid)
{
	bed_fabric("grid:3x4", 0);
	assert_one_node_between_at_most(12, 5);
	assert_broadcast_crosses(12);
	run_ok(0, "ping", "-c1", "-W20", "n11-v6");

	/* Its row then reaches it by the other bus. */
	set_port(5, 0, false);
	assert_eventually(neighbours_up(5, 0) == 0 && neighbours_up(4, 0) == 2);
	assert_eventually(routers_sum(12, "reachable") == 12 * 12);
	let_things_settle();
	cross_all_pairs(12);
}

static uint64_t detours_of(int from, int to, uint32_t datagrams, uint32_t pause_us)
{
	const uint64_t before = router_number(0, "counters detoured");

	for (uint32_t i = 0; i < datagrams; i++) {
		send_to(from, 1, 1000);
		usleep(pause_us);
		if (pause_us > 1000)
			assert_int_equal(recv(to, NULL, 0, MSG_TRUNC), 1000);
	}
	return router_number(0, "counters detoured") - before;
}

TEST(test_valiant_and_ugal)
{
	bed_up((struct lab_config){ .fabric = "torus:3x3",
				    .link = { .rate = 1000000, .buffer = 16 * KIB },
				    .no_load = true });

	AUTO_CLOSE int from = socket_on(0, SOCK_DGRAM, PORT);
	AUTO_CLOSE int to = socket_on(1, SOCK_DGRAM, PORT);

	spinet_ok(0, "router", "routing", "valiant");
	assert_in_range(detours_of(from, to, 40, 10000), 15, 40);
	assert_int_equal(routers_sum(9, "delivered_by_hops 4"), 0);
	assert_true(router_number(1, "delivered_by_hops 0") < 35);

	spinet_ok(0, "router", "routing", "ugal");
	let_things_settle();
	assert_int_equal(detours_of(from, to, 20, 10000), 0);
	assert_eventually(detours_of(from, to, 100, 300) > 0);

	spinet_ok(0, "router", "routing", "min");
	assert_eventually(detours_of(from, to, 100, 0) == 0 &&
			  router_number(0, "ports 0 dropped") > 0);
}

TEST(test_a_message_goes_round_a_failed_link)
{
	const uint64_t size = 16 * MIB;

	bed_up((struct lab_config){
		.fabric = "torus:4", .link.rate = 100000000, .engine = "native" });

	const struct couple couple = couple_open();
	const struct posted posted = post_tagged(couple.receiver, size, 0);
	const spinet_operation send = send_with(&couple, size, SEND_OPTIONS(.ring = size));

	/* The link fails while half is under way. The rest is held back, in case the test is late.
	 */
	assert_succeeds(spinet_advance(couple.sender->endpoint, send, size / 2));
	assert_eventually(router_number(1, "delivered_by_hops 0") > 1000);
	set_port(0, 0, false);
	assert_succeeds(spinet_advance(couple.sender->endpoint, send, size));
	await_delivered(couple.sender, send, SPINET_OK);
	await_message(couple.receiver, posted, size, 0);
	assert_true(router_number(1, "delivered_by_hops 2") > 1000);

	const uint64_t direct = router_number(1, "delivered_by_hops 0");

	set_port(0, 0, true);
	assert_eventually(neighbours_up(1, 0) && neighbours_up(0, 0));
	assert_file_travels(0, 1, "n1", MIB);
	assert_true(router_number(1, "delivered_by_hops 0") > direct);
}

/* Of the frames that crossed a fabric of 8 since the last call, the percentage that took one hop.
 */
static uint64_t direct_percent(uint64_t *before)
{
	const uint64_t now[] = { routers_sum(8, "delivered_by_hops 0"),
				 routers_sum(8, "counters delivered") };
	const uint64_t percent = 100 * (now[0] - before[0]) / (now[1] - before[1]);

	memcpy(before, now, sizeof(now));
	return percent;
}

static void broadcast_in_group(struct team *team, uint32_t root, uint32_t tree)
{
	const struct call call = {
		.kind = CALL_BROADCAST, .root = root, .length = MIB, .tree = tree
	};

	pattern_fill(team->mates[root].output, MIB, root);
	team_start(team, &call);
	team_finish(team);
	EACH_MATE(mate, team)
		assert_memory_equal(mate->output, team->mates[root].output, MIB);
}

TEST(test_broadcast_trees_follow_the_topology)
{
	static const char *const copies[] = { "1", "2", "3", "4", "5", "6", "7" };
	struct command *receivers[ARRAY_SIZE(copies)];
	uint64_t counts[2] = { 0 };

	bed_up((struct lab_config){ .fabric = "torus:2x2x2", .engine = "native" });
	for (uint32_t i = 0; i < ARRAY_SIZE(copies); i++)
		receivers[i] = start_receiver(i + 1, copies[i]);
	spinet_ok(0, "send", "n7,n3,n5,n6,n1,n2,n4", make_file(2 * MIB));
	for (uint32_t i = 0; i < ARRAY_SIZE(copies); i++) {
		command_expect(receivers[i], 0);
		assert_arrived(copies[i], 2 * MIB);
	}
	/* A cube has no room for the whole binary tree, so some of its edges take more hops. */
	assert_in_range(direct_percent(counts), 66, 100);

	/* By rank, 3 of the 7 edges of either tree would be cables. */
	struct team *team = team_open(8, 8, MIB);

	direct_percent(counts);
	broadcast_in_group(team, 3, SPINET_TREE_CHAIN);
	assert_in_range(direct_percent(counts), 80, 100);
	broadcast_in_group(team, 5, SPINET_TREE_BINOMIAL);
	assert_in_range(direct_percent(counts), 80, 100);
}

TEST(test_faults_and_delay)
{
	bed_up((struct lab_config){
		.fabric = "grid:2x2",
		.faults = { .loss = 0.02, .duplicate = 0.02, .reorder = 0.02, .corrupt = 0.02 },
		.link.delay_ns = MILLISECOND_NS,
		.engine = "native" });
	assert_file_travels(0, 3, "n3", 2 * MIB);
	assert_faults_happened();
	assert_true(routers_sum(4, "counters forwarded") > 1000);

	const char *times = strstr(run_ok(1, "ping", "-c1", "-w20", "-q", "n2"), "mdev = ");

	assert_non_null(times);
	assert_true(strtod(times + strlen("mdev = "), NULL) >= 2);
}

/* The longest table of hops fits an answer, and a host of another network gets none. */
static void assert_hops_are_told(void)
{
	uint32_t hosts[SPINET_MAX_BROADCAST];
	char *hops;

	for (uint32_t i = 0; i < ARRAY_SIZE(hosts); i++)
		hosts[i] = ntohl(lab_host_address((1 + i) % 5).ipv4.s_addr);

	ENTER_HOST(0);
	assert_succeeds(hops_ask(hosts, ARRAY_SIZE(hosts), &hops));
	assert_non_null(hops);
	assert_memory_equal(hops,
			    "1"
			    "21"
			    "221"
			    "1221"
			    "01221",
			    15);
	free(hops);
	hosts[1] += 100;
	assert_succeeds(hops_ask(hosts, 2, &hops));
	assert_null(hops);
}

static void write_ports(uint32_t router, const char *ports)
{
	write_text("router.yaml", word("topology: torus:5\nrouter: %u\nnetwork: 10.77.0.0/24\n"
				       "interface: eth0\nports: %s\n",
				       router, ports));
}

TEST(test_routers_come_and_go)
{
	bed_fabric("torus:5", 0);
	spinet_fails(1, "has a router already", "router", "start",
		     word(LAB_ROOT "/%s/routers/n1.yaml", bed.name));

	const pid_t killed = (pid_t)router_number(1, "pid");

	assert_int_equal(kill(killed, SIGKILL), 0);
	assert_eventually(router_number(0, "reachable") == 4 && router_number(3, "reachable") == 4);
	run_ok(0, "ping", "-c1", "-w20", "n2");

	write_ports(1, "[port1, port0]");
	spinet_ok(1, "router", "start", "router.yaml");
	assert_eventually(strstr(spinet_ok(1, "router", "status", "--json"), "\"stranger\": 2"));
	assert_int_equal(router_number(0, "reachable"), 4);
	spinet_ok(1, "router", "stop");
	spinet_fails(1, "no router", "router", "status");
	command_expect(command_start(1, WORDS("ip", "link", "show", "eth0")), 1);

	spinet_ok(NO_HOST, "fabric", "torus:5", "--config", "hosts", "--network", "10.77.0.0/24");
	spinet_ok(1, "router", "start", "hosts/n1.yaml");
	assert_eventually(routers_sum(5, "reachable") == 25);
	run_ok(1, "ping", "-c1", "-w20", "-Ifabric0", "n3");
	command_fails(command_start(1, WORDS(UNPRIVILEGED, public_binary(), "router", "stop")),
		      "root");
}

TEST(test_refusals)
{
	static const char *const files[][2] = {
		{ "[port0]", "router.yaml:5: ports: expected a list of 2" },
		{ "[port0, port0]", "port0 is named twice" },
		{ "[nowhere, port1]", "nowhere: no such interface" },
		{ "[port0, port1]\nmtu: 1600", "port0: its MTU is 1522, and frames need 1622" },
		{ "[port0, port1]\nrouting: best", "router.yaml:6: routing: 'best'" },
	};

	assert_contains(command_expect(start_spinet(NO_HOST, "lab", "up", "slimfly:7"), 2),
			"98 routers");
	assert_contains(command_expect(start_spinet(NO_HOST, "lab", "up", "slimfly:6"), 2),
			"5 and 7");
	assert_contains(
		command_expect(start_spinet(NO_HOST, "lab", "up", "grid:2x2", "--queues", "2"), 2),
		"not for a fabric");
	assert_int_equal(count_entries(LAB_ROOT), 0);

	write_text("ring", "0 1\n1 2\n2 3\n3 4\n4 0\n");
	bed_fabric("ring", 0);
	assert_hops_are_told();
	run_ok(0, "ping", "-c1", "-w20", "n2");
	spinet_ok(1, "router", "stop");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		write_ports(1, files[i][0]);
		spinet_fails(1, files[i][1], "router", "start", "router.yaml");
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_slim_fly),
		BED_TEST(test_the_grid),
		BED_TEST(test_valiant_and_ugal),
		BED_TEST(test_a_message_goes_round_a_failed_link),
		BED_TEST(test_broadcast_trees_follow_the_topology),
		BED_TEST(test_faults_and_delay),
		BED_TEST(test_routers_come_and_go),
		BED_TEST(test_refusals),
	};

	bed_begin("routing", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("routing", tests, NULL, NULL);
}
