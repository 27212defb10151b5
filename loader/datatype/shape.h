/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The normal form of a type's data, with no trace of how it was written. Shapes never change and
 * are shared, so the form is as large as the type's description, whatever its number of blocks.
 */
#ifndef SPINET_DATATYPE_SHAPE_H
#define SPINET_DATATYPE_SHAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "internal/cleanup.h"

/* Bytes that follow each other in a message. A part holds a reference to its shape. */
struct part {
	int64_t offset; /* of the first */
	uint64_t size;
	struct shape *shape; /* NULL if they follow each other in the buffer too */
};

/* The range that a part of a list touches. */
struct hull {
	int64_t low;
	const struct part *part;
};

/* Offsets within a shape count from its first byte. */
struct shape {
	uint64_t references;
	uint64_t count; /* of elements or parts: 2 or more */
	int64_t low;
	uint64_t span;
	int64_t last;	 /* just past its last byte */
	uint64_t blocks; /* runs of bytes that are neighbours in both message and buffer */
	uint64_t rows;	 /* vectors and lists of plain parts, and plain parts outside those */
	uint64_t grain;	 /* divides every offset and every plain part's size */
	uint32_t steps;	 /* the most reads of a layout that lead to one of its bytes */
	bool is_apart;	 /* ranges alone show that it does not overlap itself */

	/* A vector repeats parts[0]. It never merely continues that part. */
	bool is_vector;
	int64_t stride;

	/* A list has no empty part, and is no vector in disguise. */
	bool is_uniform;    /* its parts differ only in their offsets */
	struct hull *hulls; /* sorted */
	uint64_t widest;    /* of the parts' spans */

	struct part parts[];
};

static inline int64_t part_low(const struct part *part)
{
	return part->offset + (part->shape ? part->shape->low : 0);
}

static inline uint64_t part_span(const struct part *part)
{
	return part->shape ? part->shape->span : part->size;
}

static inline uint64_t part_blocks(const struct part *part)
{
	return part->shape ? part->shape->blocks : part->size > 0;
}

static inline uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static inline uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b == 0 ? a : common_divisor(b, a % b);
}

struct part part_share(const struct part *part);
void cleanup_part(struct part *part);

/* The callers of these two have seen that the size and span of the result fit in 63 bits. */

/* Makes the part `count` copies of itself, `stride` bytes apart. */
int part_repeat(struct part *part, uint64_t count, int64_t stride);

/* Makes one part of many, none of them empty. It takes their references, even if it fails. */
int part_join(struct part *parts, size_t count, struct part *joined);

/* Visits the plain parts in the order of the message, until one visit returns true. */
typedef bool block_visitor(void *context, int64_t offset, uint64_t size);
bool part_visit(const struct part *part, int64_t base, block_visitor *visit, void *context);

/* overlap.c. 1 if two bytes have the same place, 0 if not, or an error. The span fits a heap. */
int part_overlaps(const struct part *part);

#endif
