#include "bench/content.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "bench/bench.h"

#define HUGE_PAGE (2 * MIB)

uint8_t *content_alloc(uint64_t size)
{
	const uint64_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : 64;
	const uint64_t rounded = (size + alignment - 1) / alignment * alignment;
	uint8_t *bytes = aligned_alloc(alignment, rounded);

	if (!bytes) {
		cli_note("no memory for a buffer of %" PRIu64 " bytes", size);
		return NULL;
	}
	if (alignment == HUGE_PAGE)
		madvise(bytes, rounded, MADV_HUGEPAGE);
	return memset(bytes, 0, rounded);
}

void content_fill(uint8_t *bytes, uint64_t size)
{
	uint64_t state = 1;

	for (uint64_t i = 0; i < size; i++) {
		state = state * UINT64_C(6364136223846793005) + 1;
		bytes[i] = (uint8_t)(state >> 56) | 1;
	}
}

int content_check(const uint8_t *found, const uint8_t *expected, uint64_t size)
{
	uint64_t at = 0;

	if (memcmp(found, expected, size) == 0)
		return 0;
	while (at < size - 1 && found[at] == expected[at])
		at++;
	return bench_fail("byte %" PRIu64 " of %" PRIu64 " arrived as 0x%02x, not 0x%02x", at, size,
			  found[at], expected[at]);
}

int content_check_word(uint64_t found, uint64_t expected)
{
	if (found == expected)
		return 0;
	return bench_fail("a word arrived as 0x%" PRIx64 ", not 0x%" PRIx64, found, expected);
}

int content_check_and_clear(uint8_t *found, const uint8_t *expected, uint64_t size)
{
	if (content_check(found, expected, size) < 0)
		return -1;
	memset(found, 0, size);
	return 0;
}
