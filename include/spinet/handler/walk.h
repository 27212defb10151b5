/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The walk over a layout (spinet/layout.h) in SPIN_ARGUMENT, for functions that place bytes by a
 * datatype. It is ordinary handler code. spin_walk() cuts a segment into rows, and gives each to
 * one of two functions that the including file defines.
 *
 * Every place follows from the segment's offset alone, so segments may come in any order. Nothing
 * in a layout is trusted: the calls check each access, and each loop has a bound.
 */
#ifndef SPINET_HANDLER_WALK_H
#define SPINET_HANDLER_WALK_H

#include <spinet/handler.h>
#include <spinet/layout.h>

/* The including file defines these. Each moves one row, and returns SPIN_SUCCESS to go on. */
SPIN_INLINE int spin_walk_blocks(const struct spin_context *ctx, const struct spin_blocks *blocks);
SPIN_INLINE int spin_walk_list(const struct spin_context *ctx, const struct spin_list *list);

/* ---- Internal ---- */

enum spin_walk_state {
	SPIN_WALK_ENTERING,  /* `node` has just been read */
	SPIN_WALK_SEARCHING, /* the byte is in one of the elements from `index` to `last` */
	SPIN_WALK_AT_ROW,    /* the byte is `into` bytes into element `index`, which is plain */
};

/* `done` and the two ends are offsets in the segment. Places wrap round rightly when negative. */
struct spin_walk {
	uint64_t offset; /* of the segment in its message */
	struct spinet_layout_node node;
	uint64_t place;
	uint64_t into;
	uint64_t index;
	uint64_t start;	       /* of element `index`, in a search */
	uint64_t plane_stride; /* to the next copy of the node, if its parent is strided */
	uint32_t last;
	uint32_t state;
	uint16_t plane_end;
	uint16_t end;
	uint16_t done;
	uint16_t length;
};

SPIN_INLINE void spin_walk_limit(struct spin_walk *walk, uint64_t bytes)
{
	if (bytes < (uint32_t)walk->end - walk->done)
		walk->end = (uint16_t)(walk->done + bytes);
}

/* Starts at the head, for the first byte that is not done. */
SPIN_INLINE bool spin_walk_begin(const struct spin_context *ctx, struct spin_walk *walk)
{
	const uint64_t offset = walk->offset + walk->done;
	struct spinet_layout head;

	spin_read(ctx, SPIN_ARGUMENT, 0, &head);
	if (head.version != SPINET_LAYOUT_VERSION || head.root.size == 0)
		return false;

	const uint64_t copies = offset / head.root.size;

	walk->node = head.root;
	walk->place = copies * (uint64_t)head.stride;
	walk->into = offset - copies * head.root.size;
	walk->plane_stride = (uint64_t)head.stride;
	walk->plane_end = walk->end = walk->length;
	walk->state = (uint32_t)spin_unknown(ctx, SPIN_WALK_ENTERING);
	return true;
}

SPIN_INLINE int spin_walk_go_down(const struct spin_context *ctx, struct spin_walk *walk,
				  uint64_t link)
{
	walk->plane_end = walk->node.kind == SPINET_LAYOUT_STRIDED ? walk->end : 0;
	walk->plane_stride = (uint64_t)walk->node.stride;
	walk->state = SPIN_WALK_ENTERING;
	spin_read(ctx, SPIN_ARGUMENT, link, &walk->node);
	return SPIN_CONTINUE;
}

SPIN_INLINE int spin_walk_arrive(struct spin_walk *walk)
{
	walk->state = SPIN_WALK_AT_ROW;
	return SPIN_BREAK;
}

SPIN_INLINE int spin_walk_equal(const struct spin_context *ctx, struct spin_walk *walk)
{
	uint64_t displacement = walk->index * (uint64_t)walk->node.stride;

	walk->into -= walk->index * walk->node.unit;
	if (!walk->node.child)
		return spin_walk_arrive(walk);
	if (walk->node.kind == SPINET_LAYOUT_INDEXED)
		spin_read(ctx, SPIN_ARGUMENT, walk->node.table + walk->index * sizeof(int64_t),
			  &displacement);
	walk->place += displacement;
	return spin_walk_go_down(ctx, walk, walk->node.child);
}

SPIN_INLINE int spin_walk_unequal(const struct spin_context *ctx, struct spin_walk *walk)
{
	if (walk->index < walk->last)
		return SPIN_CONTINUE;
	walk->into -= walk->start;
	if (walk->node.kind == SPINET_LAYOUT_PIECES)
		return spin_walk_arrive(walk);
	return spin_walk_go_down(ctx, walk, walk->node.table + walk->index * sizeof(walk->node));
}

SPIN_INLINE int spin_walk_enter(const struct spin_context *ctx, struct spin_walk *walk)
{
	const struct spinet_layout_node *node = &walk->node;
	struct spinet_layout_guide guide;

	if (node->unit == 0 || walk->into >= node->size)
		return SPIN_BREAK;
	spin_walk_limit(walk, node->size - walk->into);
	walk->place += (uint64_t)node->offset;
	walk->index = walk->into / node->unit;
	if (node->kind == SPINET_LAYOUT_STRIDED || node->kind == SPINET_LAYOUT_INDEXED)
		return spin_walk_equal(ctx, walk);
	if (node->kind != SPINET_LAYOUT_PIECES && node->kind != SPINET_LAYOUT_MIXED)
		return SPIN_BREAK;
	spin_read(ctx, SPIN_ARGUMENT, node->guide + walk->index * sizeof(guide), &guide);
	walk->start = guide.start;
	walk->index = guide.first;
	walk->last = guide.last;
	walk->state = SPIN_WALK_SEARCHING;
	return spin_walk_unequal(ctx, walk);
}

SPIN_INLINE int spin_walk_halve(const struct spin_context *ctx, struct spin_walk *walk)
{
	const uint64_t middle = (walk->index + walk->last + 1) / 2;
	uint64_t start;

	spin_read(ctx, SPIN_ARGUMENT, walk->node.starts + middle * sizeof(start), &start);
	if (start > walk->into) {
		walk->last = (uint32_t)middle - 1;
	} else {
		walk->index = middle;
		walk->start = start;
	}
	return spin_walk_unequal(ctx, walk);
}

SPIN_LOOP_BODY(spin_walk_step, ctx, turn, struct spin_walk *, walk)
{
	return walk->state == SPIN_WALK_SEARCHING ? spin_walk_halve(ctx, walk) :
						    spin_walk_enter(ctx, walk);
}

SPIN_INLINE int spin_walk_move(const struct spin_context *ctx, const struct spin_walk *walk)
{
	const struct spinet_layout_node *node = &walk->node;
	const bool is_equal = node->kind == SPINET_LAYOUT_INDEXED;
	const uint64_t entry = is_equal ? sizeof(int64_t) : sizeof(struct spin_piece);
	const uint32_t length = (uint32_t)walk->end - walk->done;

	if (node->kind == SPINET_LAYOUT_STRIDED) {
		const struct spin_blocks blocks = {
			.offset = walk->place + walk->index * (uint64_t)node->stride,
			.stride = node->stride,
			.block = node->unit,
			.skip = walk->into,
			.from = walk->done,
			.length = length,
		};

		return spin_walk_blocks(ctx, &blocks);
	}

	const struct spin_list list = {
		.offset = walk->place,
		.table = node->table + walk->index * entry,
		.block = is_equal ? node->unit : 0,
		.skip = walk->into,
		.from = walk->done,
		.length = length,
		.table_region = SPIN_ARGUMENT,
	};

	return spin_walk_list(ctx, &list);
}

/* The next row of a plane is this one a stride on, and takes no read. */
SPIN_INLINE void spin_walk_next_in_plane(struct spin_walk *walk)
{
	walk->place += walk->plane_stride;
	walk->index = walk->into = 0;
	walk->end = walk->plane_end;
	spin_walk_limit(walk, walk->node.size);
}

SPIN_LOOP_BODY(spin_walk_row, ctx, turn, struct spin_walk *, walk)
{
	if (walk->state != SPIN_WALK_AT_ROW)
		spin_loop(ctx, SPINET_LAYOUT_STEPS, spin_walk_step, walk);
	if (walk->state != SPIN_WALK_AT_ROW || spin_walk_move(ctx, walk) != SPIN_SUCCESS)
		return SPIN_BREAK;
	walk->done = walk->end;
	if (walk->done == walk->length)
		return SPIN_BREAK;
	if (walk->done >= walk->plane_end)
		return spin_walk_begin(ctx, walk) ? SPIN_CONTINUE : SPIN_BREAK;
	spin_walk_next_in_plane(walk);
	return SPIN_CONTINUE;
}

/* ---- Walking a layout ---- */

/* Returns SPIN_SUCCESS only if every byte of the segment was moved. */
SPIN_INLINE int spin_walk(const struct spin_context *ctx, const struct spin_payload *payload)
{
	struct spin_walk walk;

	walk.offset = payload->offset;
	walk.length = (uint16_t)payload->length;
	walk.index = spin_unknown(ctx, 0);
	walk.start = spin_unknown(ctx, 0);
	walk.last = (uint32_t)spin_unknown(ctx, 0);
	walk.done = (uint16_t)spin_unknown(ctx, 0);
	if (spin_walk_begin(ctx, &walk))
		spin_loop(ctx, payload->length, spin_walk_row, &walk);
	return walk.done == payload->length ? SPIN_SUCCESS : SPIN_FAIL;
}

#endif
