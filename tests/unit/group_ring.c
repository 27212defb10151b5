/* The ring allreduce in a group of every size that has one, with its plans run on a model. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "group/plan.h"

#define LARGEST_RING   32
#define SHORTEST_SHARE (128 << 10)
#define MOST_STEPS     (5 * LARGEST_RING)

/* One number stands for this many bytes of a heap. */
#define CELL 64

struct member {
	struct plan plan;
	uint32_t *heap;
	uint16_t counters[PLAN_COUNTERS];
	bool has_ended[MOST_STEPS];
	uint32_t ended;
};

struct ring {
	uint32_t size;
	uint64_t length;
	uint64_t cells;
	struct member members[LARGEST_RING];
};

static uint32_t operand(uint32_t rank, uint64_t cell)
{
	return (rank + 1) * 0x9e3779b9U ^ (uint32_t)cell;
}

/* No other order of the operands gives the same. */
static uint32_t combine(uint32_t own, uint32_t other)
{
	return own + 3 * other;
}

static void call(struct ring *ring, uint32_t rank, bool in_place)
{
	struct member *member = &ring->members[rank];
	struct plan *plan = &member->plan;

	*plan = (struct plan){
		.call = { CALL_ALLREDUCE, 0, 0, { SPINET_SUM, SPINET_DOUBLE }, ring->length },
		.size = ring->size,
		.rank = rank,
		.source = in_place ? 0 : ring->cells * CELL,
	};
	assert_true(plan_make(plan));
	assert_in_range(plan->count, 0, MOST_STEPS);
	member->heap = calloc(2 * ring->cells, sizeof(*member->heap));
	assert_non_null(member->heap);

	uint32_t *operands = member->heap + plan->source / CELL;

	for (uint64_t cell = 0; cell < ring->cells; cell++)
		operands[cell] = operand(rank, cell);
	if (plan_needs_operands(plan))
		memmove(member->heap, operands, ring->cells * sizeof(*operands));
}

static bool is_under_way(const struct member *member, uint32_t index)
{
	const struct step *step = &member->plan.steps[index];

	return !member->has_ended[index] && member->counters[step->trigger] >= step->threshold;
}

static void end_step(struct member *member, uint32_t index)
{
	member->has_ended[index] = true;
	member->ended++;
	member->counters[member->plan.steps[index].counter]++;
}

static bool try_send(struct ring *ring, struct member *sender, uint32_t index)
{
	const struct step *send = &sender->plan.steps[index];
	struct member *receiver = &ring->members[send->rank];

	for (uint32_t i = 0; i < receiver->plan.count; i++) {
		const struct step *receive = &receiver->plan.steps[i];

		if (!receive->is_receive || receive->rank != sender->plan.rank ||
		    receive->tag != send->tag || !is_under_way(receiver, i))
			continue;

		const uint32_t *from = sender->heap + send->address / CELL;
		uint32_t *to = receiver->heap + receive->address / CELL;

		assert_int_equal(receive->length, send->length);
		assert_int_equal((receive->address | send->address) % CELL, 0);
		for (uint64_t cell = 0; cell < howmany(send->length, CELL); cell++)
			to[cell] = receive->combines ? combine(to[cell], from[cell]) : from[cell];
		end_step(receiver, i);
		end_step(sender, index);
		return true;
	}
	return false;
}

/* Until nothing more can move. Gives the number of messages that then wait for a receive. */
static uint32_t run(struct ring *ring, bool backwards)
{
	uint32_t waiting = 0;

	for (uint32_t tried = 1; tried > waiting;) {
		tried = waiting = 0;
		for (uint32_t turn = 0; turn < ring->size; turn++) {
			struct member *member =
				&ring->members[backwards ? ring->size - 1 - turn : turn];

			for (uint32_t i = 0; i < member->plan.count; i++) {
				if (member->plan.steps[i].is_receive || !is_under_way(member, i))
					continue;
				tried++;
				waiting += !try_send(ring, member, i);
			}
		}
	}
	return waiting;
}

/* By docs/groups.md. */
static void assert_results(const struct ring *ring)
{
	const uint64_t chunk = howmany(howmany(ring->length, ring->size), CELL);

	for (uint64_t cell = 0; cell < ring->cells; cell++) {
		uint32_t sum = 0;

		for (uint32_t v = ring->size; v-- > 0;)
			sum = combine(operand((uint32_t)(cell / chunk + v) % ring->size, cell),
				      sum);
		assert_int_equal(ring->members[0].heap[cell], sum);
	}
}

/* No member ends while one is missing. */
static void check_ring(uint32_t size, uint64_t length, uint32_t late, bool in_place)
{
	struct ring ring = { size, length, .cells = howmany(length, CELL) };

	for (uint32_t rank = 0; rank < size; rank++) {
		if (rank != late)
			call(&ring, rank, in_place);
	}

	const uint32_t waiting = run(&ring, in_place);

	call(&ring, late, in_place);
	assert_in_range(waiting, 0, plan_most_waiting(&ring.members[late].plan));
	for (uint32_t rank = 0; rank < size && size > 1; rank++)
		assert_true(ring.members[rank].ended < ring.members[rank].plan.count);
	assert_int_equal(run(&ring, in_place), 0);
	for (uint32_t rank = 0; rank < size; rank++) {
		assert_int_equal(ring.members[rank].ended, ring.members[rank].plan.count);
		assert_int_equal(memcmp(ring.members[rank].heap, ring.members[0].heap,
					ring.cells * sizeof(uint32_t)),
				 0);
	}
	assert_results(&ring);
	for (uint32_t rank = 0; rank < size; rank++) {
		free(ring.members[rank].plan.steps);
		free(ring.members[rank].heap);
	}
}

static void equal_chunks_out_of_place(void **state)
{
	(void)state;
	for (uint32_t size = 1; size <= LARGEST_RING; size++)
		check_ring(size, (uint64_t)size * SHORTEST_SHARE, size - 1, false);
}

/* One more element makes each chunk longer, and so the last one as short as it can be. */
static void a_short_last_chunk_in_place(void **state)
{
	(void)state;
	for (uint32_t size = 1; size <= LARGEST_RING; size++)
		check_ring(size, (uint64_t)size * SHORTEST_SHARE + sizeof(double), size / 3, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_chunks_out_of_place),
		cmocka_unit_test(a_short_last_chunk_in_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
