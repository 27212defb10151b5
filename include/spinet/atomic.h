/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an atomic does to a word of a region. Applications, handlers and the wire share this. */
#ifndef SPINET_ATOMIC_H
#define SPINET_ATOMIC_H

#include <stdint.h>

enum spinet_atomic_operation {
	SPINET_ATOMIC_ADD = 0,
	SPINET_ATOMIC_AND = 1,
	SPINET_ATOMIC_OR = 2,
	SPINET_ATOMIC_XOR = 3,
	SPINET_ATOMIC_SWAP = 4,
	SPINET_ATOMIC_COMPARE_SWAP = 5, /* only if the word equals `expected` */
	SPINET_ATOMIC_MASKED_SWAP = 6,	/* only the bits of `mask` */
};

/* Its size never changes. */
struct spinet_atomic {
	uint32_t operation; /* an enum spinet_atomic_operation */
	uint32_t bytes;	    /* 4 or 8 */
	uint64_t value;
	uint64_t expected;
	uint64_t mask;
};

#endif
