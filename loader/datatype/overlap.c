/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether a part overlaps itself. In general that is as hard as a subset sum. But ranges settle
 * most types as they are made, and a search over strides settles those that interleave regularly,
 * whatever their counts. If that runs out of steps, each block is marked in a bitmap.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "datatype/shape.h"

#define MOST_STEPS	   (1 << 25)
#define STEPS_FOR_A_BLOCK  8
#define MOST_MARKED_BLOCKS (1ULL << 27)
#define MOST_MARKS	   (1ULL << 33)

/* A level at least doubles a size, which fits a heap; and there are two sides. */
#define MOST_LEVELS (2 * 40)

/* The multiples of `stride`, from 0 to `turns` of them. */
struct level {
	int64_t stride;
	int64_t turns;
};

/* A list, or plain bytes, with its lowest byte at 0. */
struct side {
	const struct shape *list;
	int64_t span;
};

/*
 * Is there a byte x of sides[0], and a multiple from each level, such that their sum plus `shift`
 * is a byte of sides[1]? The vectors of both sides have become levels.
 */
struct question {
	struct side sides[2];
	int64_t shift;
	int64_t reach; /* the largest sum of multiples */
	uint32_t depth;
	struct level levels[MOST_LEVELS]; /* by rising stride */
};

/* Two levels are one if the finer fills each step of the coarser. */
static void merge_levels(struct question *question)
{
	uint32_t kept = 0;

	for (uint32_t i = 1; i < question->depth; i++) {
		const struct level next = question->levels[i];
		struct level *fine = &question->levels[kept];

		if (next.stride % fine->stride == 0 &&
		    next.stride / fine->stride <= fine->turns + 1)
			fine->turns += next.stride / fine->stride * next.turns;
		else
			question->levels[++kept] = next;
	}
	question->depth = kept + 1;
}

static void add_level(struct question *question, int side, int64_t stride, int64_t turns)
{
	uint32_t i = question->depth;

	if (stride == 0 || turns == 0)
		return;
	for (; i > 0 && question->levels[i - 1].stride > stride; i--)
		question->levels[i] = question->levels[i - 1];
	question->levels[i] = (struct level){ stride, turns };
	question->depth++;
	question->reach += stride * turns;
	if (side == 1)
		question->shift -= stride * turns;
	merge_levels(question);
}

/* Makes a part, whose lowest byte is `low` bytes into the side, all of that side. */
static void set_side(struct question *question, int side, const struct part *part, int64_t low)
{
	question->shift += side == 0 ? low : -low;
	for (; part->shape && part->shape->is_vector; part = part->shape->parts)
		add_level(question, side, llabs(part->shape->stride),
			  (int64_t)part->shape->count - 1);
	question->sides[side] = (struct side){ part->shape, (int64_t)part_span(part) };
}

static void copy_question(struct question *copy, const struct question *question)
{
	memcpy(copy, question,
	       offsetof(struct question, levels) + question->depth * sizeof(struct level));
}

/* Each of these that takes `steps` also answers true once they have run out. */
static bool meets(const struct question *question, int64_t *steps);

static bool meets_by_level(const struct question *question, int64_t *steps)
{
	const struct level top = question->levels[question->depth - 1];
	struct question rest;

	copy_question(&rest, question);
	rest.depth--;
	rest.reach -= top.stride * top.turns;

	const int64_t short_by = -(rest.shift + rest.reach + rest.sides[0].span);

	for (int64_t turn = short_by < 0 ? 0 : short_by / top.stride + 1; turn <= top.turns;
	     turn++) {
		rest.shift = question->shift + turn * top.stride;
		if (rest.shift >= rest.sides[1].span)
			break;
		if (meets(&rest, steps))
			return true;
	}
	return false;
}

static const struct hull *first_hull_above(const struct shape *list, int64_t low)
{
	size_t first = 0;

	for (size_t end = list->count; first < end;) {
		const size_t middle = (first + end) / 2;

		if (list->hulls[middle].low > low)
			end = middle;
		else
			first = middle + 1;
	}
	return &list->hulls[first];
}

static bool meets_by_parts(const struct question *question, int side, int64_t *steps)
{
	const struct shape *list = question->sides[side].list;
	const int64_t from =
		list->low + (side ? question->shift : -question->shift - question->reach);
	const int64_t to = from + question->reach + question->sides[!side].span;

	for (const struct hull *hull = first_hull_above(list, from - (int64_t)list->widest);
	     hull < list->hulls + list->count && hull->low < to; hull++) {
		struct question narrower;

		copy_question(&narrower, question);
		set_side(&narrower, side, hull->part, hull->low - list->low);
		if (meets(&narrower, steps))
			return true;
	}
	return false;
}

/* Whether a multiple of all the strides' common divisor could bring the sides together. */
static bool strides_allow(const struct question *question)
{
	const int64_t least = 1 - question->sides[0].span - question->shift;
	const int64_t most = question->sides[1].span - 1 - question->shift;
	int64_t divisor = 0;

	for (uint32_t i = 0; i < question->depth; i++)
		divisor = (int64_t)common_divisor((uint64_t)question->levels[i].stride,
						  (uint64_t)divisor);
	return divisor == 0 || most / divisor * divisor >= least;
}

static int64_t list_span(const struct side *side)
{
	return side->list ? side->span : 0;
}

/* Takes apart the coarsest of the levels and lists, as ranges then rule out the most. */
static bool meets(const struct question *question, int64_t *steps)
{
	const struct side *sides = question->sides;
	const int wider = list_span(&sides[1]) > list_span(&sides[0]);

	if (--*steps < 0)
		return true;
	if (question->shift >= sides[1].span ||
	    question->shift + question->reach + sides[0].span <= 0 || !strides_allow(question))
		return false;
	if (question->depth > 0 &&
	    question->levels[question->depth - 1].stride >= list_span(&sides[wider]))
		return meets_by_level(question, steps);
	return !sides[wider].list || meets_by_parts(question, wider, steps);
}

/* Whether `a` meets `b`, which is `distance` higher, or one of `turns` more that far apart. */
static bool parts_meet(const struct part *a, const struct part *b, int64_t distance, int64_t turns,
		       int64_t *steps)
{
	struct question question;

	memset(&question, 0, offsetof(struct question, levels));
	set_side(&question, 0, a, 0);
	set_side(&question, 1, b, distance);
	add_level(&question, 1, distance, turns);
	return meets(&question, steps);
}

static bool meets_itself(const struct part *part, int64_t *steps);

static bool list_meets_itself(const struct shape *list, int64_t *steps)
{
	const struct hull *end = list->hulls + list->count;

	for (const struct hull *a = list->hulls; a < end; a++) {
		const int64_t high = a->low + (int64_t)part_span(a->part);

		if ((a == list->hulls || !list->is_uniform) && meets_itself(a->part, steps))
			return true;
		for (const struct hull *b = a + 1; b < end && b->low < high; b++)
			if (parts_meet(a->part, b->part, b->low - a->low, 0, steps))
				return true;
	}
	return false;
}

static bool meets_itself(const struct part *part, int64_t *steps)
{
	const struct shape *shape = part->shape;

	if (--*steps < 0)
		return true;
	if (!shape || shape->is_apart)
		return false;
	if (part->size > shape->span)
		return true;
	if (!shape->is_vector)
		return list_meets_itself(shape, steps);
	/* If any two copies meet, the first meets one. */
	return meets_itself(shape->parts, steps) ||
	       parts_meet(shape->parts, shape->parts, llabs(shape->stride),
			  (int64_t)shape->count - 2, steps);
}

/* A bit for each `grain` bytes of the span. */
struct canvas {
	uint64_t *words;
	uint64_t grain;
};

/* Marks a block, and says whether any of it was marked before. */
static bool mark_block(void *context, int64_t offset, uint64_t size)
{
	const struct canvas *canvas = context;
	const uint64_t end = ((uint64_t)offset + size) / canvas->grain;

	for (uint64_t bit = (uint64_t)offset / canvas->grain, bits; bit < end; bit += bits) {
		bits = MIN(end - bit, 64 - bit % 64);

		const uint64_t mask = UINT64_MAX >> (64 - bits) << bit % 64;

		if (canvas->words[bit / 64] & mask)
			return true;
		canvas->words[bit / 64] |= mask;
	}
	return false;
}

static int overlaps_on_canvas(const struct part *part)
{
	const struct shape *shape = part->shape;
	const struct part at_zero = { -shape->low, part->size, part->shape };
	AUTO_FREE uint64_t *words = calloc(shape->span / shape->grain / 64 + 1, sizeof(*words));

	if (!words)
		return spinet_fail(ENOMEM, "no memory to check an interleaved type for overlap");
	return part_visit(&at_zero, 0, mark_block, &(struct canvas){ words, shape->grain });
}

int part_overlaps(const struct part *part)
{
	const struct shape *shape = part->shape;

	if (!shape)
		return 0;

	const bool can_mark =
		shape->blocks <= MOST_MARKED_BLOCKS && shape->span / shape->grain <= MOST_MARKS;
	int64_t steps =
		can_mark ? MIN(MOST_STEPS, STEPS_FOR_A_BLOCK * (int64_t)shape->blocks) : MOST_STEPS;
	const bool overlaps = meets_itself(part, &steps);

	if (steps >= 0)
		return overlaps;
	if (can_mark)
		return overlaps_on_canvas(part);
	return spinet_fail(E2BIG,
			   "the type's %" PRIu64
			   " blocks interleave in too many ways to check them "
			   "for overlap; receive it in smaller parts",
			   shape->blocks);
}
