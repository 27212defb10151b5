/* The ceiling of a benchmark: its bytes, or its messages, through the bare token loop. */
#ifndef SPINET_BENCH_CEILING_H
#define SPINET_BENCH_CEILING_H

#include "bench/contest.h"

#define CEILING "bare-loop"

/* One word there, and its token back. */
#define ERRAND_ROUND_TRIP ((struct errand){ ERRAND_US, 1, sizeof(uint64_t) })

/* Gives a series of the contest its ceiling. */
int ceiling_add(struct contest *contest, const struct bench *bench, uint32_t series,
		struct errand errand);

/* For series 0: the Gb/s of two loops that each move `length` on a core of its own, and of one. */
int ceiling_add_abreast(struct contest *contest, const struct bench *bench, uint64_t length);

/* The loop's programs and heaps, loaded; or NULL. */
struct bpf_object *ceiling_load(void);

#endif
