/* The node's programs, from either compiler, pass this kernel's verifier and carry messages. */
#include "support/files.h"
#include "support/verifier_cost.h"

#define LENGTH (8 * 20000)

static void assert_offloads_combine(void)
{
	const char *file = make_file(LENGTH);
	struct command *unpacker;
	struct command *others[2];

	spinet_ok(2, "attach", "totals", "count", "--endpoint", "default");
	unpacker = start_spinet(3, "recv", "unpacked", "--type", "hvector(20000, 8, 24, byte)");
	others[0] = start_receiver(1, "first");
	others[1] = start_receiver(2, "second");
	spinet_ok(0, "send", "n1,n2,n3", file);
	command_expect(unpacker, 0);
	command_expect(others[0], 0);
	command_expect(others[1], 0);
	assert_arrived("first", LENGTH);
	assert_arrived("second", LENGTH);
	assert_unpacked("unpacked", 20000, 8, 24);
	assert_contains(spinet_ok(2, "state", "totals"), word("%d", LENGTH));
}

TEST(test_offloads_on_a_rough_switch)
{
	bed_rough_switch(4);
	assert_verifier_costs("node", "spinet_entry");
	assert_offloads_combine();
}

TEST(test_the_other_compiler)
{
	const char *own = bed.binary;

	bed.binary = getenv("SPINET_OTHER");
	assert_non_null(bed.binary);
	bed_pair();
	bed.binary = own;
	assert_verifier_costs("node, by the other compiler", "spinet_entry");
	assert_file_travels(0, 1, "n1-v6", LENGTH);
}

/* The host has no 802.1Q. XDP on eth0 must tag what it sends, or the bridge would not carry it. */
TEST(test_vlans)
{
	static const char only_tagged[] =
		"add table bridge t; add chain bridge t c { type filter hook forward priority 0; "
		"policy drop; }; add rule bridge t c vlan id 100 accept";

	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });
	for (uint32_t host = 0; host < 2; host++) {
		run_ok(host, "ip", "link", "add", "link", LAB_INTERFACE, "name", "tagged", "up",
		       "type", "vlan", "id", "100");
		run_ok(host, "ip", "address", "add", word("10.100.0.%u/24", host + 1), "dev",
		       "tagged");
		run_ok(host, "ip", "address", "add", word("fd10::%u/64", host + 1), "dev", "tagged",
		       "nodad");
	}
	assert_file_travels(0, 1, "n1", LENGTH);

	const char *middle = word("--net=%s", place_path(&bed, LAB_MIDDLE, "net").text);

	run_ok(NO_HOST, "nsenter", middle, "nft", only_tagged);
	assert_file_travels(0, 1, "10.100.0.2", LENGTH);
	assert_file_travels(1, 0, "fd10::1", LENGTH);

	spinet_ok(1, "unload");
	spinet_ok(1, "load", "tagged", "--engine", "socket");
	assert_file_travels(0, 1, "10.100.0.2", LENGTH);
	assert_file_travels(1, 0, "10.100.0.1", LENGTH);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_offloads_on_a_rough_switch),
		BED_TEST(test_the_other_compiler),
		BED_TEST(test_vlans),
	};

	bed_begin("node", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
