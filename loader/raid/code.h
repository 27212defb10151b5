/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The codes of arrays. P is the sum of the columns and Q that of column i times 2^i, in GF(256)
 * modulo x^8 + x^4 + x^3 + x^2 + 1. Sets of positions have a bit for each.
 */
#ifndef SPINET_RAID_CODE_H
#define SPINET_RAID_CODE_H

#include <stddef.h>

#include "../../handlers/raid/layout.h"

/* Those of the known positions that code_compute() reads: as many as there are columns. */
uint32_t code_sources(const struct spin_raid_shape *shape, uint32_t known);

/* Works out the bytes of any position from those of others. `bytes` has a pointer for each. */
void code_compute(const struct spin_raid_shape *shape, const uint8_t *const *bytes, uint32_t known,
		  uint32_t position, uint8_t *result, size_t length);

void code_xor(uint8_t *restrict to, const uint8_t *restrict from, size_t length);

#endif
