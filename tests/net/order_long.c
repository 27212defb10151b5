/* On a real lab: any r members die at every step of the normal path, and of an election. */
#include "support/chorus.h"

/* Sets with the sequencer, n0, are the odd numbers. */
static void kill_any(uint32_t count, uint32_t resilience, uint32_t first, uint32_t stride)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, count } });
	for (uint32_t victims = first; victims < RANK_BIT(count); victims += stride)
		for (size_t i = 0; i < NORMAL_HOLDS && count_bits(victims) == resilience; i++)
			assert_survives(count, resilience, normal_holds[i], victims);
}

TEST(test_any_one_of_three)
{
	kill_any(3, 1, 1, 1);
}

TEST(test_two_of_five_with_the_sequencer)
{
	kill_any(5, 2, 1, 2);
}

TEST(test_two_of_five_without_it)
{
	kill_any(5, 2, 2, 2);
}

/* n1 leads the election that follows the sequencer's death. */
TEST(test_a_second_death_in_the_election)
{
	static const enum step steps[] = { STEP_STOPPED, STEP_PROMISED, STEP_READY,
					   STEP_INSTALLED };

	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 5 } });
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		for (uint32_t second = 1; second < 5; second++)
			assert_survives_election(5, 0, steps[i], second);
}

TEST(test_every_partition_of_five)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 5 } });

	struct chorus chorus = chorus_begin(5, "--timeout 600s");

	for (uint32_t minority = 1; minority < 32; minority++) {
		if (count_bits(minority) > 2)
			continue;
		chorus_say(&chorus, 31, 20);
		middle_cut(minority);
		chorus_say(&chorus, 31, 20);
		chorus_await(&chorus, 31 & ~minority);
		each_bit(host, minority)
			assert_false(chorus_has_heard(&chorus, host, host));
		middle_mend();
		chorus_await(&chorus, 31);
	}
	chorus_end(&chorus);
}

TEST(test_a_minority_gives_up)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 3 } });

	struct chorus chorus = chorus_begin(3, "");

	middle_cut(RANK_BIT(1));
	chorus_say(&chorus, 7, 5);
	assert_contains(command_expect(take_pointer(&chorus.voices[1].command), 1),
			"stopped for 15 s: it is in a minority, having lost n0, n2");
	chorus_end(&chorus);
}

TEST(test_the_largest_group)
{
	bed_switch(ORDER_MEMBERS);

	struct chorus chorus = chorus_begin(ORDER_MEMBERS, "");

	chorus_say(&chorus, 0xffff, 300);
	chorus_kill(&chorus, 0x7f);
	chorus_say(&chorus, 0xff80, 300);
	chorus_await(&chorus, 0xff80);
	chorus_end(&chorus);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_any_one_of_three),
		BED_TEST(test_two_of_five_with_the_sequencer),
		BED_TEST(test_two_of_five_without_it),
		BED_TEST(test_a_second_death_in_the_election),
		BED_TEST(test_every_partition_of_five),
		BED_TEST(test_a_minority_gives_up),
		BED_TEST(test_the_largest_group),
	};

	bed_begin("order_long", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
