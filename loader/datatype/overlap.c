/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether a type overlaps itself. Neither the order of its levels nor the signs of their strides
 * matter to that, so they are sorted by distance. An outermost level that steps over all the others
 * adds no overlap, which settles most types. Levels that interleave are walked block by block.
 */
#include <errno.h>

#include "base/error.h"
#include "datatype/type.h"

/* A bit for each `unit` bytes of the span. */
struct canvas {
	uint8_t *bits;
	uint64_t unit;
};

static int by_stride(const void *left, const void *right)
{
	const struct spinet_layout_level *a = left, *b = right;

	return (a->stride > b->stride) - (a->stride < b->stride);
}

static void keep_interleaved_levels(struct spinet_datatype *type)
{
	for (uint32_t i = 0; i < type->depth; i++)
		type->levels[i].stride = llabs(type->levels[i].stride);
	qsort(type->levels, type->depth, sizeof(type->levels[0]), by_stride);

	for (; type->depth > 0; type->depth--) {
		const struct spinet_layout_level *top = &type->levels[type->depth - 1];
		const uint64_t inner_span = type->span - (top->count - 1) * (uint64_t)top->stride;

		if ((uint64_t)top->stride < inner_span)
			return;
		type->span = inner_span;
		type->size /= top->count;
	}
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b == 0 ? a : common_divisor(b, a % b);
}

/* Marks a block, and says whether any of it was marked before. */
static bool mark_block(const struct canvas *canvas, uint64_t place, uint64_t length)
{
	const uint64_t end = (place + length) / canvas->unit;

	for (uint64_t bit = place / canvas->unit; bit < end; bit++) {
		const uint8_t mask = (uint8_t)(1U << bit % 8);

		if (canvas->bits[bit / 8] & mask)
			return true;
		canvas->bits[bit / 8] |= mask;
	}
	return false;
}

static bool mark_levels(const struct canvas *canvas, const struct spinet_datatype *type,
			uint32_t depth, uint64_t place)
{
	const struct spinet_layout_level *level;

	if (depth == 0)
		return mark_block(canvas, place, type->block);
	level = &type->levels[depth - 1];
	for (uint64_t i = 0; i < level->count; i++)
		if (mark_levels(canvas, type, depth - 1, place + i * (uint64_t)level->stride))
			return true;
	return false;
}

int datatype_overlaps(const struct spinet_datatype *type)
{
	struct spinet_datatype core = *type;
	AUTO_FREE uint8_t *bits = NULL;
	uint64_t unit = type->block;

	keep_interleaved_levels(&core);
	if (core.depth == 0)
		return 0;
	if (core.size > core.span)
		return 1;

	for (uint32_t i = 0; i < core.depth; i++)
		unit = common_divisor(unit, (uint64_t)core.levels[i].stride);
	bits = calloc(core.span / unit / 8 + 1, 1);
	if (!bits)
		return spinet_fail(ENOMEM, "no memory to check an interleaved type for overlap");
	return mark_levels(&(struct canvas){ bits, unit }, &core, core.depth, 0);
}
