/* The header data that combiner.c takes. */
#ifndef SPINET_TESTS_COMBINER_H
#define SPINET_TESTS_COMBINER_H

#include <stdint.h>

struct combiner_request {
	uint32_t operation;
	uint32_t element;
	uint32_t region;
	uint32_t split; /* each longer segment is two calls, the first of this many bytes */
	uint64_t offset;
	uint32_t excess;    /* bytes more than the segment has */
	uint32_t too_early; /* the header handler makes a call */
	uint64_t mask;	    /* exclusive-or, on each segment's first word */
};

#endif
