/*
 * What the oracle writes for each type: this head, the text, `length` places, `length` packed
 * bytes, and unless the type overlaps, `room` unpacked bytes.
 */
#ifndef SPINET_TESTS_ORACLE_ANSWER_H
#define SPINET_TESTS_ORACLE_ANSWER_H

#include <stdint.h>

/* What a buffer holds before MPI_Unpack. */
#define ANSWER_GAP 0xee

struct answer_head {
	uint64_t text_size; /* with its final zero */
	int64_t size;
	int64_t lower_bound;
	int64_t extent;
	int64_t true_lower_bound;
	int64_t true_extent;

	/* `count` elements make a message of `length` bytes, and just fit a buffer of `room`. */
	uint64_t count;
	uint64_t length;
	uint64_t room;
	int64_t origin;
	uint64_t overlaps;
};

/* What a buffer holds before MPI_Pack. */
static inline uint8_t answer_source_byte(uint64_t place)
{
	return (uint8_t)((place + 1) * 0x9e3779b97f4a7c15ULL >> 56) % ANSWER_GAP;
}

#endif
