#include "support/pattern.h"

#include <inttypes.h>

uint8_t pattern_byte(uint64_t seed, uint64_t offset)
{
	const uint64_t mixed = (offset + 1 + (seed << 36)) * 0x9e3779b97f4a7c15;

	return (uint8_t)(((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93) >> 56);
}

void pattern_fill(void *bytes, uint64_t length, uint64_t seed)
{
	for (uint64_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = pattern_byte(seed, i);
}

static void assert_byte(const uint8_t *bytes, uint64_t offset, uint8_t wanted)
{
	if (bytes[offset] != wanted)
		fail_msg("byte %" PRIu64 " is %#x, not %#x", offset, bytes[offset], wanted);
}

void assert_masked_pattern(const void *bytes, uint64_t length, uint64_t seed, uint8_t key)
{
	for (uint64_t i = 0; i < length; i++)
		assert_byte(bytes, i, pattern_byte(seed, i) ^ key);
}

void assert_pattern(const void *bytes, uint64_t length, uint64_t seed)
{
	assert_masked_pattern(bytes, length, seed, 0);
}

void assert_filled(const void *bytes, uint64_t length, uint8_t value)
{
	for (uint64_t i = 0; i < length; i++)
		assert_byte(bytes, i, value);
}
