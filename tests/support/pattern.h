/* Bytes that never repeat and depend on a seed, so that a misplaced or foreign one shows. */
#ifndef SPINET_TESTS_PATTERN_H
#define SPINET_TESTS_PATTERN_H

#include "support/bed.h"

uint8_t pattern_byte(uint64_t seed, uint64_t offset);
void pattern_fill(void *bytes, uint64_t length, uint64_t seed);
void assert_pattern(const void *bytes, uint64_t length, uint64_t seed);

/* Each byte is the pattern's, exclusive-or `key`. */
void assert_masked_pattern(const void *bytes, uint64_t length, uint64_t seed, uint8_t key);

void assert_filled(const void *bytes, uint64_t length, uint8_t value);

#endif
