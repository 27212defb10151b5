/* The text of a datatype. What is said of a type must be true of the bytes that it lists. */
#include <sys/param.h>

#include "datatype/type.h"
#include "fuzz/support/fuzz.h"

#define LARGEST_WALK 16384

struct walk {
	int64_t origin;
	int64_t lowest;
	int64_t end;
	int64_t last;
	uint64_t size;
	uint64_t blocks;
	bool overlaps;
	bool seen[LARGEST_WALK];
};

static bool walk_block(void *context, int64_t offset, uint64_t size)
{
	struct walk *walk = context;
	const int64_t begin = offset + walk->origin;

	walk->blocks += walk->size == 0 || begin != walk->last;
	walk->last = begin + (int64_t)size;
	walk->lowest = MIN(walk->lowest, begin);
	walk->end = MAX(walk->end, walk->last);
	walk->size += size;
	require(begin >= 0 && walk->last <= LARGEST_WALK);
	for (int64_t at = begin; at < walk->last; at++) {
		walk->overlaps |= walk->seen[at];
		walk->seen[at] = true;
	}
	return false;
}

static void compare_with_its_bytes(const struct spinet_datatype *type)
{
	struct walk walk = { .origin = -spinet_datatype_true_lower_bound(type),
			     .lowest = INT64_MAX };

	part_visit(&type->data, 0, walk_block, &walk);
	require(walk.size == spinet_datatype_size(type));
	require(walk.blocks == spinet_datatype_blocks(type));
	require(walk.lowest == 0 && (uint64_t)walk.end == spinet_datatype_true_extent(type));
	require(refused(spinet_datatype_check(type, walk.origin, 1)) == walk.overlaps);
	require(spinet_datatype_check(type, walk.origin - 1, 1) == -ERANGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = fuzz_text(data, size);
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

	forget_error();
	if (refused(spinet_datatype_parse(text, &type))) {
		require(!type && strstr(spinet_error(), "line ") == spinet_error());
		return 0;
	}

	const uint64_t bytes = spinet_datatype_size(type), span = spinet_datatype_true_extent(type);
	const int64_t layout = spinet_datatype_layout_size(type);

	require(bytes <= INT64_MAX && span <= INT64_MAX);
	require(layout >= 0 && (uint64_t)layout <= (1U << 20) + 1024 * size);
	if (bytes > 0 && bytes <= LARGEST_WALK && span <= LARGEST_WALK)
		compare_with_its_bytes(type);
	return 0;
}
