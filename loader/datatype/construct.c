/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The constructors. Each adds levels to a copy of its element, and merges them as it goes. */
#include <errno.h>

#include "base/error.h"
#include "datatype/type.h"

static int overflow(void)
{
	return spinet_fail(EOVERFLOW, "the type's size, extent or stride does not fit in 63 bits");
}

static int publish(const struct spinet_datatype *made, struct spinet_datatype **type)
{
	*type = malloc(sizeof(**type));
	if (!*type)
		return spinet_fail(ENOMEM, "no memory for a datatype");
	**type = *made;
	return 0;
}

static int grow_measures(struct spinet_datatype *type, uint64_t count, int64_t stride)
{
	int64_t size, reach, span, padded;

	if (count > INT64_MAX ||
	    __builtin_mul_overflow((int64_t)type->size, (int64_t)count, &size) ||
	    __builtin_mul_overflow(stride, (int64_t)count - 1, &reach) || reach == INT64_MIN ||
	    __builtin_add_overflow(type->span, llabs(reach), &span) ||
	    __builtin_add_overflow(span, type->alignment, &padded))
		return overflow();
	type->size = (uint64_t)size;
	type->span = (uint64_t)span;
	if (reach < 0)
		type->lower_bound += reach;
	return 0;
}

/* Whether the next copy, `stride` bytes on, is where one more turn of the level would put it. */
static bool continues(const struct spinet_layout_level *level, int64_t stride)
{
	int64_t next;

	return !__builtin_mul_overflow(level->stride, (int64_t)level->count, &next) &&
	       next == stride;
}

/* Makes the type `count` copies of itself, `stride` bytes apart. */
static int repeat(struct spinet_datatype *type, uint64_t count, int64_t stride)
{
	int error;

	if (count == 1)
		return 0;
	error = grow_measures(type, count, stride);
	if (error)
		return error;

	if (type->depth == 0 && stride == (int64_t)type->block)
		type->block *= count;
	else if (type->depth > 0 && continues(&type->levels[type->depth - 1], stride))
		type->levels[type->depth - 1].count *= count;
	else if (type->depth < SPINET_LAYOUT_LEVELS)
		type->levels[type->depth++] = (struct spinet_layout_level){ count, stride };
	else
		return spinet_fail(E2BIG, "the type has more than %d levels that do not merge",
				   SPINET_LAYOUT_LEVELS);
	return 0;
}

int datatype_of_bytes(uint64_t size, uint64_t alignment, struct spinet_datatype **type)
{
	const struct spinet_datatype made = {
		.size = size,
		.span = size,
		.block = size,
		.alignment = alignment,
	};

	return publish(&made, type);
}

int spinet_datatype_hvector(uint64_t count, uint64_t length, int64_t stride,
			    const struct spinet_datatype *element, struct spinet_datatype **type)
{
	struct spinet_datatype made = *element;
	int error;

	if (count == 0 || length == 0 || element->size == 0)
		return datatype_of_bytes(0, 0, type);
	error = repeat(&made, length, (int64_t)spinet_datatype_extent(element));
	if (!error)
		error = repeat(&made, count, stride);
	return error ? error : publish(&made, type);
}

int spinet_datatype_vector(uint64_t count, uint64_t length, int64_t stride,
			   const struct spinet_datatype *element, struct spinet_datatype **type)
{
	int64_t bytes = 0;

	if (count > 1 && length > 0 &&
	    __builtin_mul_overflow(stride, (int64_t)spinet_datatype_extent(element), &bytes))
		return overflow();
	return spinet_datatype_hvector(count, length, bytes, element, type);
}

int spinet_datatype_contiguous(uint64_t count, const struct spinet_datatype *element,
			       struct spinet_datatype **type)
{
	return spinet_datatype_hvector(1, count, 0, element, type);
}

void spinet_datatype_free(struct spinet_datatype *type)
{
	free(type);
}

uint64_t spinet_datatype_size(const struct spinet_datatype *type)
{
	return type->size;
}

int64_t spinet_datatype_lower_bound(const struct spinet_datatype *type)
{
	return type->lower_bound;
}

uint64_t spinet_datatype_span(const struct spinet_datatype *type)
{
	return type->span;
}

uint64_t spinet_datatype_extent(const struct spinet_datatype *type)
{
	if (type->size == 0)
		return 0;
	return (type->span + type->alignment - 1) / type->alignment * type->alignment;
}
