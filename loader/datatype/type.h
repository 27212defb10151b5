/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A datatype inside the library: always in normal form, with no trace of how it was written. */
#ifndef SPINET_DATATYPE_TYPE_H
#define SPINET_DATATYPE_TYPE_H

#include <spinet/datatype.h>
#include <spinet/layout.h>

#include "internal/cleanup.h"

/*
 * Every level has a count of 2 or more, and none merely continues the one below it. The span,
 * rounded up to the alignment, and the size fit in 63 bits. A type with no data is all zeros.
 */
struct spinet_datatype {
	uint64_t size;
	uint64_t span;
	int64_t lower_bound;
	uint64_t alignment;
	uint64_t block;
	uint32_t depth;
	struct spinet_layout_level levels[SPINET_LAYOUT_LEVELS]; /* the innermost first */
};

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)

/* One block of `size` bytes. */
int datatype_of_bytes(uint64_t size, uint64_t alignment, struct spinet_datatype **type);

/* Returns 1 if two of its bytes have the same place, 0 if not, or an error. */
int datatype_overlaps(const struct spinet_datatype *type);

/* The offset in the buffer just past the highest byte, for a type and origin that were checked. */
uint64_t datatype_end(const struct spinet_datatype *type, uint64_t origin);

void datatype_write_layout(const struct spinet_datatype *type, uint64_t origin,
			   struct spinet_layout *layout);

#endif
