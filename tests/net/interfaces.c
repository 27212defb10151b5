/* Bridges, stacked devices, large MTUs and many queues. Bonds are in tests/guest/neighbours.c. */
#include "support/files.h"
#include "support/masters.h"
#include "support/report.h"
#include "support/sockets.h"

#define ip(host, ...) run_ok(host, "ip", __VA_ARGS__)

static void bare_pair(uint32_t mtu, uint32_t queues)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .mtu = mtu, .queues = queues, .no_load = true });
}

static void assert_files_travel(void)
{
	assert_file_travels(0, 1, "n1", MIB);
	assert_file_travels(1, 0, "n0-v6", MIB);
}

static void assert_bridge_works(uint32_t mtu, const char *peers_engine)
{
	bare_pair(mtu, 0);
	ip(0, "link", "add", "br0", "type", "bridge");
	move_under(0, "br0");
	spinet_fails(0, "load on br0", "load", LAB_INTERFACE);
	spinet_fails(0, "load on br0", "load", LAB_INTERFACE, "--engine", "socket");
	spinet_fails(0, "--engine generic", "load", "br0", "--engine", "native");
	assert_contains(spinet_ok(0, "load", "br0"), "a bridge has no native XDP");
	assert_engine(0, "generic");
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", peers_engine);
	assert_files_travel();

	AUTO_CLOSE int client = udp_client(1, 0, 0, 9000);

	spinet_ok(0, "attach", "echo", "echo", "--udp", "9000");
	socket_send_pattern(client, 1000, 1);
	socket_expect_pattern(client, 1000, 1);
}

TEST(test_a_bridge_works_and_its_port_names_it)
{
	assert_bridge_works(0, "native");
}

TEST(test_a_bridge_with_mtu_9000)
{
	assert_bridge_works(9000, "generic");
	assert_int_equal(status_number(0, "connections 0 segment_bytes"), 3072);
}

TEST(test_a_peer_with_too_large_an_mtu)
{
	bare_pair(0, 0);
	ip(1, "link", "set", LAB_INTERFACE, "mtu", "9000");
	assert_contains(spinet_fails(0, "its peer's", "load", LAB_INTERFACE), "--engine generic");
}

TEST(test_eight_queues)
{
	bare_pair(0, 8);
	for (uint32_t host = 0; host < 2; host++)
		assert_contains(spinet_ok(host, "load", LAB_INTERFACE), "engine native");
	assert_files_travel();
}

TEST(test_too_few_queues_get_the_drivers_words_and_a_fix_that_works)
{
	bare_pair(0, 4);
	run_ok(0, "ethtool", "-L", LAB_INTERFACE, "rx", "1");
	assert_contains(spinet_fails(0, "ethtool -L", "load", LAB_INTERFACE), "peer tx queues");
	assert_null(strstr(ip(0, "link", "show", LAB_INTERFACE), "xdp"));
	run_ok(0, "ethtool", "-L", LAB_INTERFACE, "rx", "4");
	assert_contains(spinet_ok(0, "load", LAB_INTERFACE), "engine native");
}

TEST(test_unload_finds_the_generic_mode)
{
	bare_pair(0, 0);
	spinet_ok(0, "load", LAB_INTERFACE, "--engine", "generic");
	assert_contains(ip(0, "link", "show", LAB_INTERFACE), "xdpgeneric");
	spinet_ok(0, "unload", LAB_INTERFACE);
	assert_null(strstr(ip(0, "link", "show", LAB_INTERFACE), "xdp"));
}

TEST(test_alone_with_no_bpffs_and_says_so)
{
	AUTO_JSON json_t *status = NULL;
	const char *said;

	bare_pair(0, 0);
	said = run_ok(0, "env", "LIBXDP_BPFFS=/run/test", bed.binary, "load", LAB_INTERFACE);
	assert_contains(said,
			"attached alone: libxdp's dispatcher needs a bpffs mounted at /run/test");
	assert_contains(spinet_ok(0, "status"), "eth0: attached alone");
	status = node_status(0);
	assert_string_equal(text_at(status, "interfaces 0 hook"), "alone");
	assert_contains(text_at(status, "interfaces 0 why_alone"), "bpffs");

	assert_null(strstr(spinet_ok(1, "load", LAB_INTERFACE, "--engine", "socket"), "alone"));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_bridge_works_and_its_port_names_it),
		BED_TEST(test_a_bridge_with_mtu_9000),
		BED_TEST(test_a_peer_with_too_large_an_mtu),
		BED_TEST(test_eight_queues),
		BED_TEST(test_too_few_queues_get_the_drivers_words_and_a_fix_that_works),
		BED_TEST(test_unload_finds_the_generic_mode),
		BED_TEST(test_alone_with_no_bpffs_and_says_so),
	};

	bed_begin("interfaces", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
