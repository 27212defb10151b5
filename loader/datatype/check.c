/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whether elements of a type fit a buffer, and can be received there. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/error.h"
#include "datatype/type.h"

int datatype_find_end(const struct spinet_datatype *type, int64_t origin, uint64_t count,
		      uint64_t *end)
{
	*end = 0;
	if (count == 0 || type->data.size == 0)
		return 0;

	const __int128 reach = (__int128)spinet_datatype_extent(type) * MIN(count - 1, INT64_MAX);
	const __int128 first = (__int128)origin + part_low(&type->data);
	const __int128 low = first + MIN(reach, 0);
	const __int128 high = first + MAX(reach, 0) + part_span(&type->data);

	if (low < -INT64_MAX)
		return datatype_overflow();
	if (low < 0)
		return spinet_fail(ERANGE,
				   "the type begins %" PRId64 " bytes before its buffer, "
				   "as it has a negative stride or displacement",
				   (int64_t)-low);
	if (high > SPINET_MAX_HEAP)
		return spinet_fail(ERANGE, "the type ends beyond the largest heap, of %llu GiB",
				   SPINET_MAX_HEAP >> 30);
	*end = (uint64_t)high;
	return 0;
}

static int elements_overlap(const struct spinet_datatype *type, uint64_t count, uint64_t end)
{
	if (type->data.size == 0)
		return 0;
	if (count > end / type->data.size)
		return 1;

	AUTO(part) struct part all = part_share(&type->data);
	const int error = part_repeat(&all, count, spinet_datatype_extent(type));

	return error ? error : part_overlaps(&all);
}

int spinet_datatype_check(const struct spinet_datatype *type, int64_t origin, uint64_t count)
{
	uint64_t end;
	const int error = datatype_find_end(type, origin, count, &end);
	const int overlaps = error ? error : elements_overlap(type, count, end);

	if (overlaps <= 0)
		return overlaps;
	if (count == 1)
		return spinet_fail(EINVAL,
				   "the type overlaps itself, so it cannot receive; check its "
				   "strides and displacements against its block lengths");
	return spinet_fail(EINVAL,
			   "the type overlaps itself within %" PRIu64 " elements, so it cannot "
			   "receive them; check its extent, strides and displacements",
			   count);
}
