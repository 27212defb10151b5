/* The arithmetic of arrays: their codes, their lanes and their quorums, for every shape. */
#include "raid/client.h"
#include "raid/code.h"
#include "support/parity.h"
#include "support/pattern.h"

#define LENGTH 512

static void for_each_shape(void (*check)(const struct spin_raid_shape *), uint8_t most_members)
{
	for (uint8_t level = 0; level < 8; level++) {
		for (uint8_t members = 0; members <= most_members; members++) {
			const struct spin_raid_shape shape = { SPIN_RAID_VERSION, level, members,
							       .present = (1U << members) - 1 };

			if (spin_raid_is_sound(&shape))
				check(&shape);
		}
	}
}

static void check_code(const struct spin_raid_shape *shape)
{
	static uint8_t stripe[SPIN_RAID_MEMBERS][LENGTH] __attribute__((aligned(32)));
	const uint8_t *bytes[SPIN_RAID_MEMBERS];
	void *chunks[SPIN_RAID_MEMBERS];
	uint8_t result[LENGTH];

	pattern_fill(stripe, sizeof(stripe), shape->members);
	for (uint32_t i = 0; i < SPIN_RAID_MEMBERS; i++)
		chunks[i] = stripe[i];
	isal_encode(shape, chunks, LENGTH);
	for (uint32_t pair = 0; pair < (uint32_t)shape->members * shape->members; pair++) {
		const uint32_t lost = 1U << pair / shape->members | 1U << pair % shape->members;
		const uint32_t known = shape->present & ~lost;

		if (count_bits(known) < spin_raid_columns(shape))
			continue;
		for (uint32_t i = 0; i < shape->members; i++)
			bytes[i] = known >> i & 1 ? stripe[i] + 3 : NULL;
		each_bit(position, shape->present) {
			code_compute(shape, bytes, known, position, result, LENGTH - 3);
			assert_memory_equal(result, stripe[position] + 3, LENGTH - 3);
		}
	}
}

TEST(test_every_position_after_any_losses_equals_isal)
{
	for_each_shape(check_code, SPIN_RAID_MEMBERS);
}

/* Settling relies on it: what a slot holds is the last write of one lane. */
static void check_slots(const struct spin_raid_shape *shape)
{
	uint32_t users[SPIN_RAID_MEMBERS][SPIN_RAID_SLOTS] = { { 0 } };
	const uint32_t columns = spin_raid_columns(shape);
	const uint32_t cycle = spin_raid_cycle(shape);

	assert_true(cycle >= MIN(MOST_ROWS, STRIP_CHUNKS / shape->members));
	for (uint32_t chunk = 0; chunk < 3 * cycle * columns; chunk++) {
		const uint32_t stripe = chunk / columns;
		const uint32_t lane = spin_raid_lane(shape, stripe, chunk % columns);

		assert_int_equal(count_bits(lane), shape->members - columns + 1);
		each_bit(position, lane) {
			const uint32_t member = spin_raid_member(shape, stripe, position);
			const uint32_t slot =
				spin_raid_slot(shape, stripe, chunk % columns, position);
			struct spin_raid_shape without = *shape;

			assert_int_equal(spin_raid_position(shape, stripe, member), position);
			assert_true(slot < SPIN_RAID_SLOTS);
			assert_int_equal(users[member][slot],
					 stripe < cycle ? 0 : 1 + chunk % (cycle * columns));
			users[member][slot] = 1 + chunk % (cycle * columns);
			without.present &= ~(1U << member);
			assert_int_equal(spin_raid_lane(&without, stripe, chunk % columns),
					 lane & ~(1U << position));
		}
	}
}

TEST(test_no_two_lanes_share_a_slot)
{
	for_each_shape(check_slots, SPIN_RAID_MEMBERS);
}

static bool is_quorum(const struct spin_raid_shape *shape, uint32_t voters, uint32_t earlier,
		      uint32_t reached)
{
	static struct spinet_raid raid;

	raid.label = (struct spin_raid_label){ *shape, .sure = voters & earlier,
					       .possible = voters | earlier };
	raid.label.shape.present = voters;
	raid.reached = reached & voters;
	return raid_check_quorum(&raid) == 0;
}

/* The set's top bit stands for the witness. */
static uint32_t holders_of(const struct spin_raid_shape *shape, uint32_t set)
{
	return (set & shape->present) | set >> shape->members << WITNESS;
}

/* A label that may or may not have been opened, beside itself opened and beside the one before. */
static void check_quorums(const struct spin_raid_shape *shape)
{
	const uint32_t bits = shape->members + 1U;
	const uint32_t mask = (1U << bits) - 1;
	uint32_t quorums = 0;

	for (uint32_t choice = 0; choice >> 3 * bits == 0; choice++) {
		const uint32_t earlier = holders_of(shape, choice & mask);
		const uint32_t later = holders_of(shape, choice >> bits & mask);
		const uint32_t reached = holders_of(shape, choice >> 2 * bits);

		if (!is_quorum(shape, later, earlier, reached))
			continue;
		quorums++;
		assert_false(is_quorum(shape, later, later, ~reached));
		assert_false(is_quorum(shape, earlier, earlier, ~reached));
	}
	assert_true(quorums > 0);
}

TEST(test_no_two_quorums_are_apart)
{
	for_each_shape(check_quorums, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_position_after_any_losses_equals_isal),
		cmocka_unit_test(test_no_two_lanes_share_a_slot),
		cmocka_unit_test(test_no_two_quorums_are_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
