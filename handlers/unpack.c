/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Places each segment as the layout of its receive says. The blocks of the innermost level make a
 * row, which one spin_scatter() fills; the rows of the next level make a plane. Every place follows
 * from the segment's offset alone, so segments may come in any order.
 */
#include <spinet/handler.h>
#include <spinet/layout.h>

/* The start of a layout: one read gives all of a type that has up to two levels. */
struct shape {
	struct spinet_layout_head head;
	struct spinet_layout_level row;
	struct spinet_layout_level plane;
};

struct walk {
	struct shape shape;
	uint64_t begin; /* of the segment in its message */
	uint64_t end;
	uint64_t plane_place;
};

/* Where a plane begins in the buffer. Strides may be negative, and the sum wraps round rightly. */
SPIN_INLINE uint64_t place_of_plane(const struct spin_context *ctx, const struct shape *shape,
				    uint64_t plane)
{
	uint64_t place = shape->head.first;

	for (uint32_t i = 2; i < SPINET_LAYOUT_LEVELS && plane > 0; i++) {
		struct spinet_layout_level level;

		spin_read(ctx, SPIN_ARGUMENT, sizeof(shape->head) + i * sizeof(level), &level);
		if (level.count == 0)
			break;
		place += plane % level.count * (uint64_t)level.stride;
		plane /= level.count;
	}
	return place;
}

/* Places `length` bytes of the segment, which belong `into` bytes into the row at `place`. */
SPIN_INLINE int fill_row(const struct spin_context *ctx, const struct shape *shape, uint64_t place,
			 uint64_t into, uint64_t from, uint64_t length)
{
	const struct spin_blocks blocks = {
		.offset = place + into / shape->head.block * (uint64_t)shape->row.stride,
		.stride = shape->row.stride,
		.block = shape->head.block,
		.skip = into % shape->head.block,
		.from = (uint32_t)from,
		.length = (uint32_t)length,
	};

	return spin_scatter(ctx, SPIN_RECEIVE, &blocks);
}

SPIN_LOOP_BODY(next_row, ctx, index, struct walk *, walk)
{
	const struct shape *shape = &walk->shape;
	const uint64_t row_bytes = shape->head.block * shape->row.count;
	const uint64_t row = walk->begin / row_bytes + index;
	const uint64_t in_plane = row % shape->plane.count;
	const uint64_t start = row * row_bytes;
	const uint64_t begin = start > walk->begin ? start : walk->begin;
	const uint64_t end = start + row_bytes < walk->end ? start + row_bytes : walk->end;

	if (index == 0 || in_plane == 0)
		walk->plane_place = place_of_plane(ctx, shape, row / shape->plane.count);
	if (fill_row(ctx, shape, walk->plane_place + in_plane * (uint64_t)shape->plane.stride,
		     begin - start, begin - walk->begin, end - begin) != SPIN_SUCCESS)
		return SPIN_BREAK;
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct walk walk = { .begin = payload->offset, .end = payload->offset + payload->length };
	const struct shape *shape = &walk.shape;
	uint64_t row_bytes;

	if (spin_region_size(ctx, SPIN_ARGUMENT) == 0)
		return spin_deposit(ctx, payload->offset, 0, payload->length);

	spin_read(ctx, SPIN_ARGUMENT, 0, &walk.shape);
	row_bytes = shape->head.block * shape->row.count;
	if (shape->head.version != SPINET_LAYOUT_VERSION || walk.end > shape->head.size ||
	    row_bytes == 0 || shape->plane.count == 0)
		return SPIN_FAIL;

	if (shape->head.depth <= 1)
		return fill_row(ctx, shape, shape->head.first, walk.begin, 0, payload->length);
	return spin_loop(ctx, (uint32_t)((walk.end - 1) / row_bytes - walk.begin / row_bytes + 1),
			 next_row, &walk);
}
