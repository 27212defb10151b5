/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A datatype in the flat form that the `unpack` function reads from SPIN_ARGUMENT. The message is
 * cut into equal blocks, and a block's number into digits, the lowest for levels[0]. Its place is
 *
 *	first + digit[0] * levels[0].stride + digit[1] * levels[1].stride + ...
 *
 * so any byte of a message can be placed with no knowledge of those before it.
 */
#ifndef SPINET_LAYOUT_H
#define SPINET_LAYOUT_H

#include <stdint.h>

#define SPINET_LAYOUT_VERSION 1
#define SPINET_LAYOUT_LEVELS  16

struct spinet_layout_level {
	uint64_t count; /* 1 or more */
	int64_t stride; /* in bytes */
};

struct spinet_layout_head {
	uint32_t version;
	uint32_t depth; /* the levels in use; the others have a count of 1 */
	uint64_t size;	/* of the message */
	uint64_t block; /* bytes in a block */
	uint64_t first; /* where in the buffer the message's first byte goes */
};

struct spinet_layout {
	struct spinet_layout_head head;
	struct spinet_layout_level levels[SPINET_LAYOUT_LEVELS];
};

#endif
