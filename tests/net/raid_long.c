/* Arrays at their widest, and many more rounds of failures. */
#include "support/command.h"
#include "support/parity.h"

#define ROUNDS 5

static void bed_lossy_switch(uint32_t hosts)
{
	bed_up((struct lab_config){ .topology = { LAB_SWITCH, hosts },
				    .faults = { .loss = 0.02, .duplicate = 0.02, .seed = 9 } });
}

TEST(test_sixteen_members)
{
	bed_switch(17);

	struct array *array = array_create(SPINET_RAID_6, 17 * 14 * CHUNK_BYTES, HOST_RANGE(1, 16));

	array_write(array, 0, array->bytes, 1);
	array_write_randomly(array, 50, 2);
	assert_members_equal_isal(array);
	member_lose(3);
	member_lose(16);
	array_write_randomly(array, 50, 3);
	assert_int_equal(array_rebuild(array, 0), 2);
	assert_members_equal_isal(array);

	/* The longest chain: its last link fails fifteen forwards from the client. */
	array = array_create(SPINET_RAID_MIRROR, 4 * CHUNK_BYTES, HOST_RANGE(1, 16));
	array_write_randomly(array, 20, 4);
	assert_members_equal_isal(array);
	member_lose(16);
	array_write_randomly(array, 20, 5);
	assert_int_equal(array_rebuild(array, 0), 1);
	assert_members_equal_isal(array);
}

#define CROWD 16U

static struct array *shared;
static uint32_t client;

static void write_own_part(void)
{
	const uint64_t part = shared->bytes / CROWD;

	shared->raid = array_open(client % 5, false);
	for (uint32_t i = 0; i < 6; i++)
		array_write(shared, client * part, part, client * 100 + i);
}

/* They have more writes under way than the members have rings, and the lanes form cycles. */
TEST(test_a_crowd_of_writers)
{
	struct command *clients[CROWD];

	bed_lossy_switch(5);
	shared = array_create(SPINET_RAID_6, CROWD * 10 * CHUNK_BYTES, HOST_RANGE(1, 4));
	for (client = 0; client < CROWD; client++)
		clients[client] = command_fork(client % 5, write_own_part);
	for (uint32_t i = 0; i < CROWD; i++)
		command_expect(clients[i], 0);
	assert_members_equal_isal(shared);
}

TEST(test_level_5_in_torment)
{
	bed_lossy_switch(5);
	array_torment(array_create(SPINET_RAID_5, 3 * MIB, HOST_RANGE(1, 4)), ROUNDS, 50, false);
}

TEST(test_level_6_in_torment)
{
	bed_lossy_switch(6);
	array_torment(array_create(SPINET_RAID_6, 3 * MIB, HOST_RANGE(1, 5)), ROUNDS, 60, false);
}

TEST(test_a_mirror_in_torment)
{
	bed_lossy_switch(4);
	array_torment(array_create(SPINET_RAID_MIRROR, 2 * MIB, HOST_RANGE(1, 3)), ROUNDS, 10,
		      false);
}

TEST(test_whole_nodes_die)
{
	bed_rough_switch(5);
	array_torment(array_create(SPINET_RAID_6, MIB, HOST_RANGE(1, 4)), 3, 70, true);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_sixteen_members),	   BED_TEST(test_level_5_in_torment),
		BED_TEST(test_level_6_in_torment), BED_TEST(test_a_mirror_in_torment),
		BED_TEST(test_whole_nodes_die),	   BED_TEST(test_a_crowd_of_writers),
	};

	bed_begin("raid-long", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
