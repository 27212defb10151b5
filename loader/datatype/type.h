/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A datatype inside the library: its data in normal form, and MPI's bounds. */
#ifndef SPINET_DATATYPE_TYPE_H
#define SPINET_DATATYPE_TYPE_H

#include <spinet/datatype.h>
#include <spinet/layout.h>

#include "datatype/shape.h"

/* Every bound, and the distance between any two of a kind, fits in 63 bits. */
struct spinet_datatype {
	struct part data; /* all zeros if there is none */
	int64_t lower_bound;
	int64_t upper_bound;
	uint32_t alignment;
	bool is_resized; /* its bounds are MPI's markers, which outrank those of any data */
};

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)

/* One block of `size` bytes. */
int datatype_of_bytes(uint64_t size, uint32_t alignment, struct spinet_datatype **type);

int datatype_overflow(void);

/* A word without this prefix, in any letter case, if it has it. */
const char *without_prefix(const char *word, const char *prefix);

/* ---- check.c ---- */

/* Sets `end` to the offset just past the highest byte, or fails if the elements fit no buffer. */
int datatype_find_end(const struct spinet_datatype *type, int64_t origin, uint64_t count,
		      uint64_t *end);

/* ---- layout.c ---- */

/* A compiled type, outside any heap. */
struct program {
	uint8_t *bytes; /* begin with a struct spinet_layout */
	size_t size;
};

void cleanup_program(const struct program *program);

/* The program serves any number of elements. A type with no data has none: its size is 0. */
int datatype_compile(const struct spinet_datatype *type, int64_t origin, struct program *program);

#endif
