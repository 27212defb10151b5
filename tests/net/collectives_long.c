/* Collectives beside Open MPI's, with a host for each member, on a network with every fault. */
#include "support/pattern.h"
#include "support/team.h"

static void check_on_hosts(uint32_t hosts, uint64_t longest)
{
	bed_rough_switch(hosts);

	struct team *team = team_open(hosts, hosts, longest + 64 * KIB);

	assert_team_equals_mpi(team, longest);
	assert_sums_round_in_order(team, longest);
	assert_faults_happened();
}

TEST(test_2_hosts)
{
	check_on_hosts(2, 9 * MIB + 8);
}

TEST(test_3_hosts)
{
	check_on_hosts(3, 4 * MIB + 8);
}

TEST(test_8_hosts)
{
	check_on_hosts(8, MIB + 8);
}

TEST(test_13_hosts)
{
	check_on_hosts(13, 1664 * KIB + 8);
}

TEST(test_64_hosts)
{
	check_on_hosts(64, 264 * KIB);
}

TEST(test_the_largest_ring)
{
	bed_rough_switch(4);
	assert_sums_round_in_order(team_open(32, 4, 4 * MIB + 8), 4 * MIB + 8);
}

/* Beyond 64, members connect as they need to; and beyond 73 the roll call has three levels. */
TEST(test_80_members_on_4_hosts)
{
	bed_rough_switch(4);
	assert_sums_round_in_order(team_open(TEAM_MOST, 4, 264 * KIB), 264 * KIB);
}

/* Later than any limit of the transport's. Rank 1 passes on both the data and the roll call. */
TEST(test_a_very_late_member)
{
	const struct call broadcast = { CALL_BROADCAST, 0, SPINET_TREE_CHAIN, .length = MIB };

	bed_rough_switch(3);

	struct team *team = team_open(11, 3, MIB);

	pattern_fill(team->mates[0].output, MIB, 1);
	EACH_MATE(mate, team) {
		if (spinet_group_rank(mate->group) != 1)
			mate_start(mate, &broadcast);
	}
	sleep(45);
	mate_start(&team->mates[1], &broadcast);
	team_finish(team);
	EACH_MATE(mate, team)
		assert_pattern(mate->output, MIB, 1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_2_hosts),
		BED_TEST(test_3_hosts),
		BED_TEST(test_8_hosts),
		BED_TEST(test_13_hosts),
		BED_TEST(test_64_hosts),
		BED_TEST(test_the_largest_ring),
		BED_TEST(test_80_members_on_4_hosts),
		BED_TEST(test_a_very_late_member),
	};

	bed_begin("collectives-long", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
