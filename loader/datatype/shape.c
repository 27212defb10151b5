/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Making shapes, and merging them as they are made. */
#include "datatype/shape.h"

#include <string.h>
#include <sys/param.h>

#include "base/error.h"

struct part part_share(const struct part *part)
{
	if (part->shape)
		__atomic_add_fetch(&part->shape->references, 1, __ATOMIC_RELAXED);
	return *part;
}

static void release_parts(struct part *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		cleanup_part(&parts[i]);
}

void cleanup_part(struct part *part)
{
	struct shape *shape = take_pointer(&part->shape);

	if (!shape || __atomic_sub_fetch(&shape->references, 1, __ATOMIC_ACQ_REL) > 0)
		return;
	release_parts(shape->parts, shape->is_vector ? 1 : shape->count);
	free(shape->hulls);
	free(shape);
}

static int no_memory(void)
{
	return spinet_fail(ENOMEM, "no memory for a datatype");
}

static int64_t part_last(const struct part *part)
{
	return part->offset + (part->shape ? part->shape->last : (int64_t)part->size);
}

static uint64_t part_grain(const struct part *part)
{
	return common_divisor(magnitude(part->offset),
			      part->shape ? part->shape->grain : part->size);
}

static uint32_t part_steps(const struct part *part)
{
	return part->shape ? part->shape->steps : 0;
}

static bool part_is_apart(const struct part *part)
{
	return !part->shape || part->shape->is_apart;
}

/* ---- Vectors ---- */

/* Whether a copy `stride` bytes on is where one more turn of the vector would put it. */
static bool continues(const struct shape *shape, int64_t stride)
{
	return shape && shape->is_vector && (__int128)shape->stride * shape->count == stride;
}

static struct shape *make_vector(const struct part *given, uint64_t count, int64_t stride)
{
	const struct part element = { 0, given->size, given->shape };
	const int64_t reach = stride * (int64_t)(count - 1);
	struct shape *shape = malloc(sizeof(*shape) + sizeof(element));

	if (!shape)
		return NULL;
	*shape = (struct shape){
		.references = 1,
		.count = count,
		.low = part_low(&element) + MIN(reach, 0),
		.span = part_span(&element) + magnitude(reach),
		.last = reach + part_last(&element),
		.blocks = count * part_blocks(&element) -
			  (part_last(&element) == stride ? count - 1 : 0),
		.rows = element.shape ? count * element.shape->rows : 1,
		.grain = common_divisor(magnitude(stride), part_grain(&element)),
		.steps = part_steps(&element) + 1,
		.is_apart = part_is_apart(&element) && magnitude(stride) >= part_span(&element),
		.is_vector = true,
		.stride = stride,
	};
	shape->parts[0] = part_share(&element);
	return shape;
}

int part_repeat(struct part *part, uint64_t count, int64_t stride)
{
	const struct shape *old = part->shape;

	if (count == 0)
		cleanup_part(part);
	if (count > 1 && part->size > 0 && (old || stride != (int64_t)part->size)) {
		struct shape *made =
			continues(old, stride) ?
				make_vector(old->parts, old->count * count, old->stride) :
				make_vector(part, count, stride);

		if (!made)
			return no_memory();
		cleanup_part(part);
		part->shape = made;
	}
	part->size *= count;
	return 0;
}

/* ---- Lists ---- */

static size_t merge_neighbours(struct part *parts, size_t count)
{
	size_t kept = 1;

	for (size_t i = 1; i < count; i++) {
		struct part *before = &parts[kept - 1];

		if (!before->shape && !parts[i].shape && part_last(before) == parts[i].offset)
			before->size += parts[i].size;
		else
			parts[kept++] = parts[i];
	}
	return kept;
}

static bool are_uniform(const struct part *parts, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (parts[i].shape != parts[0].shape || parts[i].size != parts[0].size)
			return false;
	return true;
}

static bool are_evenly_spaced(const struct part *parts, size_t count)
{
	for (size_t i = 2; i < count; i++)
		if (parts[i].offset - parts[i - 1].offset != parts[1].offset - parts[0].offset)
			return false;
	return true;
}

static int by_low(const void *left, const void *right)
{
	const struct hull *a = left, *b = right;

	return (a->low > b->low) - (a->low < b->low);
}

static void measure_ranges(struct shape *list)
{
	int64_t high;

	for (size_t i = 0; i < list->count; i++)
		list->hulls[i] = (struct hull){ part_low(&list->parts[i]), &list->parts[i] };
	qsort(list->hulls, list->count, sizeof(list->hulls[0]), by_low);
	high = list->low = list->hulls[0].low;
	list->is_apart = true;
	for (const struct hull *hull = list->hulls; hull < list->hulls + list->count; hull++) {
		list->is_apart &= hull->low >= high && part_is_apart(hull->part);
		list->widest = MAX(list->widest, part_span(hull->part));
		high = MAX(high, hull->low + (int64_t)part_span(hull->part));
	}
	list->span = (uint64_t)(high - list->low);
}

/* A layout finds a part by a read of its guide, and then by halving. */
static uint32_t search_steps(uint64_t count)
{
	return 1 + (uint32_t)(64 - __builtin_clzll(count - 1));
}

static void measure_contents(struct shape *list)
{
	uint32_t below = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct part *part = &list->parts[i];

		list->blocks += part_blocks(part) - (i > 0 && list->last == part->offset);
		list->rows += part->shape ? part->shape->rows : 1;
		list->grain = common_divisor(part_grain(part), list->grain);
		list->last = part_last(part);
		below = MAX(below, part_steps(part));
	}
	if (below == 0)
		list->rows = 1;
	list->steps = below + 1 + (list->is_uniform ? 1 : search_steps(list->count));
}

static struct shape *make_list(const struct part *parts, size_t count)
{
	AUTO_FREE struct hull *hulls = calloc(count, sizeof(*hulls));
	struct shape *list = hulls ? malloc(sizeof(*list) + count * sizeof(*parts)) : NULL;

	if (!list)
		return NULL;
	*list = (struct shape){ .references = 1,
				.count = count,
				.is_uniform = are_uniform(parts, count),
				.hulls = take_pointer(&hulls) };
	for (size_t i = 0; i < count; i++) {
		list->parts[i] = part_share(&parts[i]);
		list->parts[i].offset -= parts[0].offset;
	}
	measure_ranges(list);
	measure_contents(list);
	return list;
}

static int join_distinct(const struct part *parts, size_t count, struct part *joined)
{
	if (are_uniform(parts, count) && are_evenly_spaced(parts, count)) {
		*joined = part_share(parts);
		return count > 1 ? part_repeat(joined, count, parts[1].offset - parts[0].offset) :
				   0;
	}
	*joined = (struct part){ .offset = parts[0].offset, .shape = make_list(parts, count) };
	for (size_t i = 0; i < count; i++)
		joined->size += parts[i].size;
	return joined->shape ? 0 : no_memory();
}

int part_join(struct part *parts, size_t count, struct part *joined)
{
	*joined = (struct part){};
	if (count == 0)
		return 0;

	const size_t kept = merge_neighbours(parts, count);
	const int error = join_distinct(parts, kept, joined);

	release_parts(parts, kept);
	return error;
}

bool part_visit(const struct part *part, int64_t base, block_visitor *visit, void *context)
{
	const struct shape *shape = part->shape;
	const int64_t offset = base + part->offset;

	if (!shape)
		return visit(context, offset, part->size);
	for (uint64_t i = 0; i < shape->count; i++)
		if (part_visit(&shape->parts[shape->is_vector ? 0 : i],
			       offset + (int64_t)i * shape->stride, visit, context))
			return true;
	return false;
}
