/* The numbers that `accumulate` sends, and what they should make of the target's. */
#ifndef SPINET_BENCH_OPERANDS_H
#define SPINET_BENCH_OPERANDS_H

#include "bench/bench.h"

#define OPERANDS_LENGTH MIB

/* Also the series of the benchmark. */
enum access {
	ACCESS_PUT,
	ACCESS_SUM_INT32,
	ACCESS_SUM_INT64,
	ACCESS_SUM_DOUBLE,
	ACCESSES,
};

struct operands {
	uint8_t *sent;
	uint8_t *before;
	uint8_t *after;
};

/* Free them even if this fails. */
int operands_make(struct operands *operands, enum access access);
void operands_free(struct operands *operands);

/* Compares the target's bytes with `after`, and sets them back to `before`. */
int operands_check(const struct operands *operands, uint8_t *target);

#endif
