/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an accumulate combines, and how. Applications, handlers and the wire share these numbers. */
#ifndef SPINET_ELEMENT_H
#define SPINET_ELEMENT_H

#include <stdbool.h>
#include <stdint.h>

enum spinet_element {
	SPINET_UINT8 = 0,
	SPINET_UINT16 = 1,
	SPINET_UINT32 = 2,
	SPINET_UINT64 = 3,
	SPINET_INT8 = 4,
	SPINET_INT16 = 5,
	SPINET_INT32 = 6,
	SPINET_INT64 = 7,
	SPINET_FLOAT = 8,
	SPINET_DOUBLE = 9,
	SPINET_FLOAT_COMPLEX = 10, /* the real part, then the imaginary one */
	SPINET_DOUBLE_COMPLEX = 11,
};

/* Integers wrap round. Floating point is as in <spinet/handler/float.h>. */
enum spinet_operator {
	SPINET_SUM = 0,
	SPINET_PRODUCT = 1,
	SPINET_MIN = 2, /* these two: not for complex elements */
	SPINET_MAX = 3,
	SPINET_AND = 4, /* these three: for integers only */
	SPINET_OR = 5,
	SPINET_XOR = 6,
};

/* Also the header data of the function `accumulate`. */
struct spinet_combination {
	uint32_t operation; /* an enum spinet_operator */
	uint32_t element;   /* an enum spinet_element */
};

#define SPINET_LARGEST_ELEMENT 16

#define SPINET_ELEMENT_INLINE static inline __attribute__((always_inline, unused))

/* In bytes, which is also the alignment that a target needs. 0 if there is no such element. */
SPINET_ELEMENT_INLINE uint32_t spinet_element_size(uint32_t element)
{
	if (element <= SPINET_INT64)
		return 1U << element % 4;
	if (element == SPINET_FLOAT)
		return 4;
	if (element == SPINET_DOUBLE || element == SPINET_FLOAT_COMPLEX)
		return 8;
	return element == SPINET_DOUBLE_COMPLEX ? 16 : 0;
}

SPINET_ELEMENT_INLINE bool spinet_element_has(uint32_t element, uint32_t operation)
{
	if (element <= SPINET_INT64)
		return operation <= SPINET_XOR;
	if (element <= SPINET_DOUBLE)
		return operation <= SPINET_MAX;
	return element <= SPINET_DOUBLE_COMPLEX && operation <= SPINET_PRODUCT;
}

#endif
