/* All of spinet over a Slim Fly of 50 nodes. */
#include "support/fabrics.h"
#include "support/files.h"
#include "support/team.h"

#define HOSTS 50

static void broadcast_a_file(uint64_t size)
{
	struct command *receivers[HOSTS];
	const char *list = "n1";

	for (uint32_t host = 1; host < HOSTS; host++) {
		receivers[host] = start_receiver(host, word("copy%u", host));
		list = host > 1 ? word("%s,n%u", list, host) : list;
	}
	spinet_ok(0, "send", list, make_file(size));
	for (uint32_t host = 1; host < HOSTS; host++) {
		command_expect(receivers[host], 0);
		assert_arrived(word("copy%u", host), size);
	}
}

TEST(test_fifty_nodes)
{
	spinet_ok(NO_HOST, "lab", "up", "slimfly:5", "--lab", bed.name, "--routing", "ugal");
	broadcast_a_file(MIB);
	/* In the order of the list, one edge in seven would be a cable. */
	assert_true(routers_sum(HOSTS, "delivered_by_hops 0") >
		    routers_sum(HOSTS, "counters delivered") / 4 * 3);

	for (uint32_t host = 0; host < HOSTS; host++)
		spinet_ok(host, "router", "routing", "valiant");
	for (uint32_t host = 0; host < HOSTS; host += 5)
		set_port(host, 0, false);
	assert_file_travels(0, HOSTS - 1, "n49", 8 * MIB);
	assert_sums_round_in_order(team_open(HOSTS, HOSTS, 64 * KIB), 32 * KIB);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { BED_TEST(test_fifty_nodes) };

	bed_begin("routing_long", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("routing_long", tests, NULL, NULL);
}
