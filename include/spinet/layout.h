/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A datatype in the flat form that `pack` and `unpack` read from SPIN_ARGUMENT: a head, then nodes
 * and tables. A node cuts its bytes of the message into elements, and says where each begins. An
 * element is plain bytes, or another node's. So the way from the head to any byte of a message
 * needs no knowledge of the bytes before it.
 *
 * A link is an offset from the start of the layout, and a multiple of 8.
 */
#ifndef SPINET_LAYOUT_H
#define SPINET_LAYOUT_H

#include <stdint.h>

#define SPINET_LAYOUT_VERSION 2

/* The most reads that lead from the head to a byte. */
#define SPINET_LAYOUT_STEPS 288

enum spinet_layout_kind {
	SPINET_LAYOUT_STRIDED = 1, /* elements of `unit` bytes, `stride` apart */
	SPINET_LAYOUT_INDEXED = 2, /* elements of `unit` bytes; `table` has an int64_t for each */
	SPINET_LAYOUT_PIECES = 3,  /* plain bytes; `table` has a struct spin_piece for each */
	SPINET_LAYOUT_MIXED = 4,   /* `table` has a node for each */
};

struct spinet_layout_node {
	int64_t offset; /* added to the places of all its elements */
	uint64_t size;	/* its bytes of the message, which may end within an element */
	uint64_t unit;
	union {
		int64_t stride;
		/* Where elements differ in size, these two links find the one that has a byte. */
		struct {
			uint32_t guide;	 /* a struct spinet_layout_guide for each `unit` bytes */
			uint32_t starts; /* a uint64_t for each element: the bytes before it */
		};
	};
	uint32_t table;
	uint32_t child; /* of STRIDED and INDEXED: the node of an element, or 0 for plain bytes */
	uint32_t kind;
	uint32_t zero;
};

/* The elements that share some bytes of the message. */
struct spinet_layout_guide {
	uint64_t start; /* of the first */
	uint32_t first;
	uint32_t last;
};

/* A message is any number of roots, `stride` bytes apart, and may end within one. */
struct spinet_layout {
	uint32_t version;
	uint32_t zero;
	int64_t stride;
	struct spinet_layout_node root;
};

#endif
