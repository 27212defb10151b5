/* The text of a datatype. What is said of a type must be true of the bytes that it lists. */
#include <inttypes.h>

#include "datatype/type.h"
#include "fuzz/support/fuzz.h"

#define LARGEST_WALK 16384

struct walk {
	int64_t lowest;
	int64_t end;
	uint64_t size;
	bool overlaps;
	bool seen[LARGEST_WALK];
};

static void walk_levels(struct walk *walk, const struct spinet_datatype *type, uint32_t depth,
			int64_t place)
{
	for (uint64_t i = 0; depth > 0 && i < type->levels[depth - 1].count; i++)
		walk_levels(walk, type, depth - 1,
			    place + (int64_t)i * type->levels[depth - 1].stride);
	for (int64_t at = place; depth == 0 && at < place + (int64_t)type->block; at++) {
		walk->overlaps |= walk->seen[at - type->lower_bound];
		walk->seen[at - type->lower_bound] = true;
		walk->lowest = at < walk->lowest ? at : walk->lowest;
		walk->end = at >= walk->end ? at + 1 : walk->end;
		walk->size++;
	}
}

static void compare_with_its_bytes(const struct spinet_datatype *type)
{
	struct walk walk = {};

	walk_levels(&walk, type, type->depth, 0);
	require(walk.size == spinet_datatype_size(type));
	require(walk.lowest == spinet_datatype_lower_bound(type));
	require((uint64_t)(walk.end - walk.lowest) == spinet_datatype_span(type));
	require(refused(spinet_datatype_check(type, (uint64_t)-walk.lowest)) == walk.overlaps);
	require(walk.lowest == 0 || spinet_datatype_check(type, 0) == -ERANGE);
}

static void print_and_parse_again(const struct spinet_datatype *type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *again = NULL;
	char text[64 * (SPINET_LAYOUT_LEVELS + 1)] = "";
	char *end = text;

	for (uint32_t i = type->depth; i-- > 0;)
		end += sprintf(end, "hvector(%" PRIu64 ", 1, %" PRId64 ", ", type->levels[i].count,
			       type->levels[i].stride);
	end += sprintf(end, "contiguous(%" PRIu64 ", byte)", type->block);
	memset(end, ')', type->depth);
	require(spinet_datatype_parse(text, &again) == 0);
	require(again->size == type->size && again->span == type->span);
	require(again->block == type->block && again->depth == type->depth);
	require(memcmp(again->levels, type->levels, type->depth * sizeof(type->levels[0])) == 0);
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
	require(spinet_datatype_extent(type) >= type->span);
	require(spinet_datatype_extent(type) <= INT64_MAX && type->size <= INT64_MAX);
	print_and_parse_again(type);
	if (type->size <= LARGEST_WALK && type->span <= LARGEST_WALK)
		compare_with_its_bytes(type);
	return 0;
}
