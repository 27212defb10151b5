/* The trees of collectives, and the choice among them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include <internal/queues.h>

#include "group/plan.h"

static uint32_t count_below(struct tree tree, uint32_t rank)
{
	const struct family family = tree_family(tree, rank);
	uint32_t count = 1;

	for (uint32_t i = 0; i < family.child_count; i++) {
		const uint32_t child = family.children[i];

		assert_int_equal(tree_family(tree, child).parent, rank);
		assert_true(tree_holds(tree, rank, child));
		assert_false(tree_holds(tree, child, rank));
		count += count_below(tree, child);
	}
	return count;
}

static void every_tree_spans_its_group(void **state)
{
	(void)state;
	for (uint32_t size = 1; size <= SPINET_MAX_MEMBERS; size += size < 80 ? 1 : 27) {
		for (uint32_t radix = 0; radix <= ROLL_RADIX; radix++)
			assert_int_equal(
				count_below((struct tree){ size, size / 3, radix }, size / 3),
				size);
	}
}

static void the_tree_follows_the_length_and_the_costs(void **state)
{
	const struct costs near = { .round_trip_ns = 10000, .ns_per_kib = 800 };
	const struct costs far = { .round_trip_ns = 20000000, .ns_per_kib = 800 };

	(void)state;
	assert_int_equal(broadcast_way(near, 64, 8192, SPINET_TREE_CHEAPEST).radix, BINOMIAL);
	assert_int_equal(broadcast_way(near, 64, 4 << 20, SPINET_TREE_CHEAPEST).radix, 2);
	assert_int_equal(broadcast_way(near, 8, 4 << 20, SPINET_TREE_CHEAPEST).radix, 1);
	assert_int_not_equal(broadcast_way(far, 8, 4 << 20, SPINET_TREE_CHEAPEST).radix, 1);
	assert_int_equal(broadcast_way(far, 8, 8, SPINET_TREE_CHAIN).radix, 1);
	assert_int_equal(broadcast_way(near, 8, 4 << 20, SPINET_TREE_BINOMIAL).radix, BINOMIAL);
	assert_in_range(broadcast_way(near, 8, 4 << 20, SPINET_TREE_KARY).radix, 2, ROLL_RADIX);
}

static void the_largest_collectives_fit_an_endpoint(void **state)
{
	(void)state;
	for (uint32_t kind = CALL_BROADCAST; kind <= CALL_ALLGATHER; kind++) {
		struct plan plan = { .call = { .kind = kind,
					       .length = (1ULL << TAG_LENGTH_BITS) - 8 },
				     .costs = { 10000, 800 },
				     .size = SPINET_MAX_MEMBERS };

		assert_true(plan_make(&plan));
		assert_in_range(plan.count, 1, QUEUE_SENDS - 1);
		free(plan.steps);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_tree_spans_its_group),
		cmocka_unit_test(the_tree_follows_the_length_and_the_costs),
		cmocka_unit_test(the_largest_collectives_fit_an_endpoint),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
