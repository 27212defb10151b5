/* One turn of another library at a cipher or a hash: a launch of its program in peer/. */
#ifndef SPINET_BENCH_LIBRARIES_H
#define SPINET_BENCH_LIBRARIES_H

#include "bench/contest.h"

struct library_job {
	const char *function;
	const char *key; /* text */
	const uint8_t *input;
	uint64_t length;
	uint32_t repeats;
	uint8_t *result; /* gets `result_length` bytes */
	uint64_t result_length;
};

/* If spinet was built without that library, this says so. */
bool library_can_run(const char *library, const char *function);

/* Adds the rate of each repeat to `rates`, in Gb/s, unless that is NULL. */
int library_run(const char *library, const struct library_job *job, struct samples *rates);

#endif
