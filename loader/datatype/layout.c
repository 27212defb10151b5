/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From a type to the layout that `unpack` reads. */
#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "datatype/type.h"

uint64_t datatype_end(const struct spinet_datatype *type, uint64_t origin)
{
	return type->size == 0 ? 0 : origin + (uint64_t)type->lower_bound + type->span;
}

int spinet_datatype_check(const struct spinet_datatype *type, uint64_t origin)
{
	const uint64_t below = (uint64_t)-type->lower_bound;
	int overlaps;

	if (below > origin)
		return spinet_fail(ERANGE,
				   "the type begins %" PRIu64 " bytes before its buffer, "
				   "as it has a negative stride",
				   below - origin);
	if (origin > SPINET_MAX_HEAP || datatype_end(type, origin) > SPINET_MAX_HEAP)
		return spinet_fail(ERANGE, "the type ends beyond the largest heap, of %llu GiB",
				   SPINET_MAX_HEAP >> 30);
	overlaps = datatype_overlaps(type);
	if (overlaps > 0)
		return spinet_fail(EINVAL, "the type overlaps itself, so it cannot receive; "
					   "check its strides against its block lengths");
	return overlaps;
}

void datatype_write_layout(const struct spinet_datatype *type, uint64_t origin,
			   struct spinet_layout *layout)
{
	const struct spinet_layout_level unused = { .count = 1 };

	layout->head = (struct spinet_layout_head){
		.version = SPINET_LAYOUT_VERSION,
		.depth = type->depth,
		.size = type->size,
		.block = type->block,
		.first = origin,
	};
	for (uint32_t i = 0; i < SPINET_LAYOUT_LEVELS; i++)
		layout->levels[i] = i < type->depth ? type->levels[i] : unused;
}
