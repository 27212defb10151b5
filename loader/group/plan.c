/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "group/plan.h"

#include <stdlib.h>
#include <sys/param.h>

/* A connection serves long messages in turns, so a chunk waits until this few are before it. */
#define CHUNKS_AT_ONCE 2

struct piece {
	uint64_t address;
	uint64_t length;
};

#define NOTHING ((struct piece){ 0, 0 })

/* It starts once all the earlier steps that add to `after` have done so. */
static struct step step_for(const struct plan *plan, uint32_t rank, uint64_t tag,
			    struct piece piece, uint8_t after)
{
	return (struct step){ .address = piece.address,
			      .length = piece.length,
			      .tag = tag,
			      .rank = rank,
			      .trigger = after,
			      .threshold = after ? plan->gains[after] : 0 };
}

static void add(struct plan *plan, struct step step)
{
	if (plan->count == plan->capacity) {
		const uint32_t capacity = MAX(2 * plan->capacity, 16);
		struct step *steps = reallocarray(plan->steps, capacity, sizeof(*steps));

		plan->is_incomplete |= !steps;
		if (!steps)
			return;
		plan->steps = steps;
		plan->capacity = capacity;
	}
	plan->steps[plan->count++] = step;
	plan->gains[step.counter] += step.counter != 0;
}

static void add_receive(struct plan *plan, struct step step, uint8_t counter)
{
	step.is_receive = true;
	step.counter = counter;
	add(plan, step);
}

static bool is_reduction(const struct plan *plan)
{
	return plan->call.kind == CALL_REDUCE || plan->call.kind == CALL_ALLREDUCE;
}

static bool is_short(const struct plan *plan)
{
	const struct call *call = &plan->call;

	if (call->kind == CALL_BROADCAST && call->tree == SPINET_TREE_CHEAPEST)
		return call->length <= LONGEST_SHORT;
	return call->length <= (is_reduction(plan) ? LONGEST_SHORT : 0);
}

static struct tree roll_tree(const struct plan *plan)
{
	return (struct tree){ plan->size, 0, ROLL_RADIX };
}

static struct way way_of(const struct plan *plan)
{
	const struct call *call = &plan->call;

	return is_reduction(plan) ?
		       reduction_way(plan->size, call->length, call->kind == CALL_REDUCE) :
		       broadcast_way(plan->costs, plan->size, call->length, call->tree);
}

/* A reduction's tree decides how sums round, so it goes by rank on a fabric too. */
static struct family data_family(const struct plan *plan, struct way way, uint32_t chunk)
{
	const struct tree tree = { plan->size, way.rotates ? chunk : plan->call.root, way.radix };

	return plan->hops && !is_reduction(plan) ? tree_family_near(tree, plan->hops, plan->rank) :
						   tree_family(tree, plan->rank);
}

bool plan_needs_operands(const struct plan *plan)
{
	if (!is_short(plan) && way_of(plan).rotates)
		return true;

	const struct family family = is_short(plan) ? tree_family(roll_tree(plan), plan->rank) :
						      data_family(plan, way_of(plan), 0);

	return family.child_count || !family.has_parent;
}

static uint32_t most_data_waiting(const struct plan *plan)
{
	if (plan->call.kind == CALL_GATHER)
		return plan->size - 1;
	if (plan->call.kind == CALL_SCATTER)
		return 1;
	if (plan->call.kind == CALL_ALLGATHER)
		return 2 * (32 - (uint32_t)__builtin_clz(plan->size));

	const struct way way = way_of(plan);

	return (uint32_t)howmany(plan->call.length, way.chunk) *
	       (is_reduction(plan) ? way.radix : 1);
}

uint32_t plan_most_waiting(const struct plan *plan)
{
	const uint32_t children = MIN(plan->size - 1, ROLL_RADIX);

	return is_short(plan) ? children : 2 * children + most_data_waiting(plan);
}

/* ---- Short data, with the roll call ---- */

/* What goes between `rank` and its parent: only those above the root have or need its data. */
static struct piece short_piece(const struct plan *plan, uint32_t rank, bool is_upward)
{
	const bool leads_to_root = tree_holds(roll_tree(plan), rank, plan->call.root);
	bool carries = true;

	if (plan->call.kind == CALL_BROADCAST)
		carries = leads_to_root == is_upward;
	else if (plan->call.kind == CALL_REDUCE)
		carries = leads_to_root || is_upward;
	return carries ? (struct piece){ plan->target, plan->call.length } : NOTHING;
}

static void plan_roll_call(struct plan *plan, const struct family *family)
{
	const uint64_t tag = roll_call_tag(plan->number, &plan->call);
	/* Integers give one result in any order. */
	const uint8_t after = plan->call.how.element >= SPINET_FLOAT ? COUNTER_MAIN : 0;
	struct piece own = short_piece(plan, plan->rank, true);

	for (uint32_t i = 0; i < family->child_count; i++) {
		const uint32_t child = family->children[i];
		struct step step =
			step_for(plan, child, tag, short_piece(plan, child, true), after);

		step.combines = is_reduction(plan);
		add_receive(plan, step, COUNTER_MAIN);
	}
	if (is_reduction(plan) && !family->child_count)
		own.address = plan->source;
	if (family->has_parent)
		add(plan, step_for(plan, family->parent, tag, own, COUNTER_MAIN));
}

static void plan_release(struct plan *plan, const struct family *family, bool has_data)
{
	const uint64_t tag = tag_of(plan->number, PURPOSE_RELEASE, 0);
	const struct piece own = has_data ? short_piece(plan, plan->rank, false) : NOTHING;

	if (family->has_parent)
		add_receive(plan, step_for(plan, family->parent, tag, own, 0),
			    family->child_count ? COUNTER_MAIN : 0);
	for (uint32_t i = 0; i < family->child_count; i++) {
		const uint32_t child = family->children[i];
		const struct piece piece = has_data ? short_piece(plan, child, false) : NOTHING;

		add(plan, step_for(plan, child, tag, piece, COUNTER_MAIN));
	}
}

/*
 * ---- Long data ----
 * Only the receives that trigger nothing add to COUNTER_MAIN. Any other has succeeded if the
 * receive of what it triggers has, so the members' main counters together vouch for all.
 */

/* Sends with nothing to wait for keep their order by waiting for one another. */
static void add_chunk_send(struct plan *plan, struct step step, uint32_t fan)
{
	const uint32_t ahead = CHUNKS_AT_ONCE * fan - 1;

	if (!step.threshold && step.length < plan->call.length) {
		step.trigger = step.counter = COUNTER_PACE;
		step.threshold = (uint16_t)(MAX(plan->gains[COUNTER_PACE], ahead) - ahead);
	}
	add(plan, step);
}

static void plan_inward(struct plan *plan, const struct family *family, uint32_t index,
			struct piece piece)
{
	const uint64_t tag = tag_of(plan->number, PURPOSE_INWARD, index);
	const uint8_t counter = (uint8_t)(COUNTER_FIRST_CHUNK + index);
	const bool ends_here = !family->has_parent && plan->call.kind == CALL_REDUCE;

	for (uint32_t i = 0; i < family->child_count; i++) {
		struct step step = step_for(plan, family->children[i], tag, piece, counter);

		step.combines = true;
		add_receive(plan, step,
			    ends_here && i + 1 == family->child_count ? COUNTER_MAIN : counter);
	}
	if (!family->child_count)
		piece.address += plan->source - plan->target;
	if (family->has_parent)
		add_chunk_send(plan, step_for(plan, family->parent, tag, piece, counter), 1);
}

static void plan_outward(struct plan *plan, const struct family *family, uint32_t index,
			 struct piece piece)
{
	const uint64_t tag = tag_of(plan->number, PURPOSE_OUTWARD, index);
	const uint8_t counter = (uint8_t)(COUNTER_FIRST_CHUNK + index);

	if (family->has_parent)
		add_receive(plan, step_for(plan, family->parent, tag, piece, 0),
			    family->child_count ? counter : COUNTER_MAIN);
	for (uint32_t i = 0; i < family->child_count; i++)
		add_chunk_send(plan, step_for(plan, family->children[i], tag, piece, counter),
			       family->child_count);
}

static void plan_chunks(struct plan *plan)
{
	const struct way way = way_of(plan);
	const uint64_t length = plan->call.length;
	struct family family = data_family(plan, way, 0);

	for (uint32_t index = 0; index * way.chunk < length; index++) {
		const uint64_t offset = index * way.chunk;
		const struct piece piece = { plan->target + offset,
					     MIN(way.chunk, length - offset) };

		if (way.rotates)
			family = data_family(plan, way, index);
		if (is_reduction(plan))
			plan_inward(plan, &family, index, piece);
		if (plan->call.kind != CALL_REDUCE)
			plan_outward(plan, &family, index, piece);
	}
}

/* Each block crosses the root's link once whatever the way, so it goes directly. */
static void plan_blocks(struct plan *plan)
{
	const struct call *call = &plan->call;
	const bool is_root = plan->rank == call->root;
	const bool receives = is_root == (call->kind == CALL_GATHER);
	const uint64_t tag = tag_of(plan->number, PURPOSE_INWARD, 0);
	const uint64_t address = receives ? plan->target : plan->source;

	for (uint32_t rank = 0; rank < plan->size; rank++) {
		const struct piece piece = { address + (is_root ? rank * call->length : 0),
					     call->length };

		if (is_root == (rank == call->root))
			continue;
		if (receives)
			add_receive(plan, step_for(plan, rank, tag, piece, 0), COUNTER_MAIN);
		else
			add(plan, step_for(plan, rank, tag, piece, 0));
	}
}

/* `count` blocks from `first` on. They are in two pieces if they go past the last rank. */
static struct piece run_of_blocks(const struct plan *plan, uint32_t first, uint32_t count,
				  uint32_t part)
{
	const uint32_t before_end = MIN(count, plan->size - first);
	const uint64_t length = plan->call.length;

	return part ? (struct piece){ plan->target, (count - before_end) * length } :
		      (struct piece){ plan->target + first * length, before_end * length };
}

/* Bruck's way: in each round a member doubles the run of blocks, from its own on, that it has. */
static void plan_allgather(struct plan *plan)
{
	const uint32_t size = plan->size;

	for (uint32_t have = 1; have < size; have *= 2) {
		const uint32_t count = MIN(have, size - have);
		const uint32_t above = (plan->rank + have) % size;
		const uint32_t below = (plan->rank + size - have) % size;
		const bool is_last = 2 * have >= size;
		struct step sends[2];
		struct step receives[2];

		for (uint32_t part = 0; part < 2; part++) {
			const uint64_t tag = tag_of(plan->number, PURPOSE_OUTWARD, 2 * have + part);

			sends[part] = step_for(plan, below, tag,
					       run_of_blocks(plan, plan->rank, count, part),
					       COUNTER_FIRST_CHUNK);
			receives[part] =
				step_for(plan, above, tag, run_of_blocks(plan, above, count, part),
					 is_last ? 0 : COUNTER_FIRST_CHUNK);
		}
		for (uint32_t part = 0; part < 2; part++) {
			if (receives[part].length)
				add_receive(plan, receives[part],
					    is_last ? COUNTER_MAIN : COUNTER_FIRST_CHUNK);
			if (sends[part].length)
				add(plan, sends[part]);
		}
	}
}

/* With no data, this roll call need not wait for the children's: the second wave does. */
static void plan_long(struct plan *plan, const struct family *family)
{
	const uint64_t roll_call = roll_call_tag(plan->number, &plan->call);
	const uint64_t done = tag_of(plan->number, PURPOSE_DONE, 0);

	if (family->has_parent)
		add(plan, step_for(plan, family->parent, roll_call, NOTHING, 0));
	for (uint32_t i = 0; i < family->child_count; i++) {
		const uint32_t child = family->children[i];

		add_receive(plan, step_for(plan, child, roll_call, NOTHING, 0), COUNTER_MAIN);
		add_receive(plan, step_for(plan, child, done, NOTHING, 0), COUNTER_MAIN);
	}
	if (plan->call.kind == CALL_ALLGATHER)
		plan_allgather(plan);
	else if (plan->call.kind == CALL_GATHER || plan->call.kind == CALL_SCATTER)
		plan_blocks(plan);
	else
		plan_chunks(plan);
	if (family->has_parent)
		add(plan, step_for(plan, family->parent, done, NOTHING, COUNTER_MAIN));
}

bool plan_make(struct plan *plan)
{
	const struct family family = tree_family(roll_tree(plan), plan->rank);

	if (is_short(plan))
		plan_roll_call(plan, &family);
	else
		plan_long(plan, &family);
	plan_release(plan, &family, is_short(plan));
	return !plan->is_incomplete;
}
