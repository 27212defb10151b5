/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The constructors of vectors and lists, and MPI's rules for their bounds. Libraries differ on
 * padding and on elements with no data; there these follow Open MPI.
 */
#include <sys/param.h>

#include "base/error.h"
#include "datatype/type.h"

/* The rest are for the repeating of a whole type, and a search in a table of its short rows. */
#define MOST_STEPS (SPINET_LAYOUT_STEPS - 34)

/* Wide enough for any product of two arguments, so that a result is checked only once. */
typedef __int128 wide;

struct range {
	wide low;
	wide high;
	bool is_set;
};

struct measures {
	wide size;
	struct range data;
	struct range bounds;
	uint32_t alignment;
	bool is_resized;
};

/* The blocks of any list. Where there is no array, all have the single value. */
struct blocks {
	size_t count;
	const uint64_t *lengths;
	uint64_t length;
	const struct spinet_datatype *const *elements;
	const struct spinet_datatype *element;
	const int64_t *displacements;
	int64_t scale; /* of a displacement, in bytes */
};

int datatype_overflow(void)
{
	return spinet_fail(EOVERFLOW, "the type's size, bounds or extent do not fit in 63 bits");
}

static bool fits(wide value)
{
	return value >= -INT64_MAX && value <= INT64_MAX;
}

static bool range_fits(const struct range *range)
{
	return fits(range->low) && fits(range->high) && fits(range->high - range->low);
}

static void widen(struct range *range, wide low, wide high)
{
	range->low = range->is_set ? MIN(range->low, low) : low;
	range->high = range->is_set ? MAX(range->high, high) : high;
	range->is_set = true;
}

static void add_bounds(struct measures *sum, const struct spinet_datatype *element, wide lowest,
		       wide highest)
{
	if (element->is_resized && !sum->is_resized) {
		sum->is_resized = true;
		sum->bounds.is_set = false;
	}
	if (element->is_resized == sum->is_resized)
		widen(&sum->bounds, lowest + element->lower_bound, highest + element->upper_bound);
	sum->alignment = MAX(sum->alignment, element->alignment);
	if (!sum->is_resized && sum->alignment > 1)
		sum->bounds.high += (sum->bounds.low - sum->bounds.high) & (sum->alignment - 1);
}

/* Adds `count` copies of the element, `stride` bytes apart. */
static int add_copies(struct measures *sum, const struct spinet_datatype *element, wide first,
		      uint64_t count, int64_t stride)
{
	const struct part *data = &element->data;

	if (count == 0)
		return 0;

	const wide reach = (wide)stride * (count - 1);

	if (!fits(first) || !fits(reach))
		return datatype_overflow();

	const wide lowest = first + MIN(reach, 0), highest = first + MAX(reach, 0);

	add_bounds(sum, element, lowest, highest);
	if (data->size > 0)
		widen(&sum->data, lowest + part_low(data),
		      highest + part_low(data) + part_span(data));
	sum->size += (wide)data->size * count;
	if (!fits(sum->size) || !range_fits(&sum->data) || !range_fits(&sum->bounds))
		return datatype_overflow();
	return 0;
}

static int publish(const struct spinet_datatype *made, struct spinet_datatype **type)
{
	if (made->data.shape && made->data.shape->steps > MOST_STEPS)
		return spinet_fail(E2BIG,
				   "the type nests too deep: it takes over %d steps to find a byte",
				   MOST_STEPS);
	*type = malloc(sizeof(**type));
	if (!*type)
		return spinet_fail(ENOMEM, "no memory for a datatype");
	**type = *made;
	(*type)->data = made->data.size ? part_share(&made->data) : (struct part){};
	return 0;
}

static int publish_measured(const struct part *data, const struct measures *measures,
			    struct spinet_datatype **type)
{
	const struct spinet_datatype made = {
		.data = *data,
		.lower_bound = (int64_t)measures->bounds.low,
		.upper_bound = (int64_t)measures->bounds.high,
		.alignment = measures->alignment,
		.is_resized = measures->is_resized,
	};

	return publish(&made, type);
}

int datatype_of_bytes(uint64_t size, uint32_t alignment, struct spinet_datatype **type)
{
	const struct spinet_datatype made = {
		.data.size = size,
		.upper_bound = (int64_t)size,
		.alignment = alignment,
	};

	return publish(&made, type);
}

int spinet_datatype_dup(const struct spinet_datatype *original, struct spinet_datatype **type)
{
	return publish(original, type);
}

int spinet_datatype_resized(const struct spinet_datatype *element, int64_t lower_bound,
			    int64_t extent, struct spinet_datatype **type)
{
	const struct measures measures = {
		.bounds = { lower_bound, (wide)lower_bound + extent, true },
		.alignment = element->alignment,
		.is_resized = true,
	};

	if (!range_fits(&measures.bounds))
		return datatype_overflow();
	return publish_measured(&element->data, &measures, type);
}

void spinet_datatype_free(struct spinet_datatype *type)
{
	if (type)
		cleanup_part(&type->data);
	free(type);
}

/* ---- Vectors ---- */

static int repeat(const struct spinet_datatype *element, uint64_t count, int64_t stride,
		  struct spinet_datatype **type)
{
	AUTO(part) struct part data = part_share(&element->data);
	struct measures measures = {};
	int error = add_copies(&measures, element, 0, count, stride);

	if (!error)
		error = part_repeat(&data, count, stride);
	return error ? error : publish_measured(&data, &measures, type);
}

int spinet_datatype_contiguous(uint64_t count, const struct spinet_datatype *element,
			       struct spinet_datatype **type)
{
	return repeat(element, element->data.size ? count : 0, spinet_datatype_extent(element),
		      type);
}

int spinet_datatype_hvector(uint64_t count, uint64_t length, int64_t stride,
			    const struct spinet_datatype *element, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *block = NULL;
	const int error =
		repeat(element, count ? length : 0, spinet_datatype_extent(element), &block);

	return error ? error : repeat(block, length ? count : 0, stride, type);
}

int spinet_datatype_vector(uint64_t count, uint64_t length, int64_t stride,
			   const struct spinet_datatype *element, struct spinet_datatype **type)
{
	int64_t bytes = 0;

	if (count > 1 && length > 0 &&
	    __builtin_mul_overflow(stride, spinet_datatype_extent(element), &bytes))
		return datatype_overflow();
	return spinet_datatype_hvector(count, length, bytes, element, type);
}

/* ---- Lists ---- */

static uint64_t length_of(const struct blocks *blocks, size_t i)
{
	return blocks->lengths ? blocks->lengths[i] : blocks->length;
}

static const struct spinet_datatype *element_of(const struct blocks *blocks, size_t i)
{
	return blocks->elements ? blocks->elements[i] : blocks->element;
}

static int measure_list(const struct blocks *blocks, struct measures *sum)
{
	int error = 0;

	for (size_t i = 0; !error && i < blocks->count; i++)
		error = add_copies(
			sum, element_of(blocks, i), (wide)blocks->displacements[i] * blocks->scale,
			length_of(blocks, i), spinet_datatype_extent(element_of(blocks, i)));
	return error;
}

/* Equal neighbours share a shape, which is how a list is seen to be uniform. */
static int collect_parts(const struct blocks *blocks, struct part *parts, size_t *count)
{
	const struct spinet_datatype *before = NULL;

	for (size_t i = 0; i < blocks->count; i++) {
		const struct spinet_datatype *element = element_of(blocks, i);
		const uint64_t size = length_of(blocks, i) * element->data.size;
		struct part *part = &parts[*count];

		if (size == 0)
			continue;
		++*count;
		if (element == before && size == part[-1].size) {
			*part = part_share(&part[-1]);
		} else {
			*part = part_share(&element->data);
			if (part_repeat(part, length_of(blocks, i),
					spinet_datatype_extent(element)))
				return -ENOMEM;
		}
		part->offset = blocks->displacements[i] * blocks->scale + element->data.offset;
		before = element;
	}
	return 0;
}

static int make_list(const struct blocks *blocks, struct spinet_datatype **type)
{
	AUTO_FREE struct part *parts = calloc(MAX(blocks->count, 1), sizeof(*parts));
	AUTO(part) struct part data = {};
	struct measures measures = {};
	size_t count = 0;
	int error;

	if (!parts)
		return spinet_fail(ENOMEM, "no memory for a datatype of %zu blocks", blocks->count);
	error = measure_list(blocks, &measures);
	if (!error)
		error = collect_parts(blocks, parts, &count);
	while (error && count > 0)
		cleanup_part(&parts[--count]);
	if (!error)
		error = part_join(parts, count, &data);
	return error ? error : publish_measured(&data, &measures, type);
}

int spinet_datatype_indexed(size_t count, const uint64_t *lengths, const int64_t *displacements,
			    const struct spinet_datatype *element, struct spinet_datatype **type)
{
	const struct blocks blocks = { element->data.size ? count : 0, .lengths = lengths,
				       .element = element, .displacements = displacements,
				       .scale = spinet_datatype_extent(element) };

	return make_list(&blocks, type);
}

int spinet_datatype_hindexed(size_t count, const uint64_t *lengths, const int64_t *displacements,
			     const struct spinet_datatype *element, struct spinet_datatype **type)
{
	const struct blocks blocks = { element->data.size ? count : 0, .lengths = lengths,
				       .element = element, .displacements = displacements,
				       .scale = 1 };

	return make_list(&blocks, type);
}

int spinet_datatype_indexed_block(size_t count, uint64_t length, const int64_t *displacements,
				  const struct spinet_datatype *element,
				  struct spinet_datatype **type)
{
	const struct blocks blocks = { count, .length = length, .element = element,
				       .displacements = displacements,
				       .scale = spinet_datatype_extent(element) };

	return make_list(&blocks, type);
}

int spinet_datatype_hindexed_block(size_t count, uint64_t length, const int64_t *displacements,
				   const struct spinet_datatype *element,
				   struct spinet_datatype **type)
{
	const struct blocks blocks = { count, .length = length, .element = element,
				       .displacements = displacements, .scale = 1 };

	return make_list(&blocks, type);
}

int spinet_datatype_struct(size_t count, const uint64_t *lengths, const int64_t *displacements,
			   const struct spinet_datatype *const *elements,
			   struct spinet_datatype **type)
{
	const struct blocks blocks = { count, .lengths = lengths, .elements = elements,
				       .displacements = displacements, .scale = 1 };

	return make_list(&blocks, type);
}

/* ---- Measures ---- */

uint64_t spinet_datatype_size(const struct spinet_datatype *type)
{
	return type->data.size;
}

int64_t spinet_datatype_lower_bound(const struct spinet_datatype *type)
{
	return type->lower_bound;
}

int64_t spinet_datatype_extent(const struct spinet_datatype *type)
{
	return type->upper_bound - type->lower_bound;
}

int64_t spinet_datatype_true_lower_bound(const struct spinet_datatype *type)
{
	return part_low(&type->data);
}

uint64_t spinet_datatype_true_extent(const struct spinet_datatype *type)
{
	return part_span(&type->data);
}

uint64_t spinet_datatype_blocks(const struct spinet_datatype *type)
{
	return part_blocks(&type->data);
}
