/* What spinet's side and MPI's side (rank/) of a benchmark agree on. */
#ifndef SPINET_BENCH_CASES_H
#define SPINET_BENCH_CASES_H

#include "bench/bench.h"
#include "internal/clock.h"

/* The file that a rank writes is an array of these. */
struct case_sample {
	uint64_t series;
	double value;
};

/* Each series of a turn has some steps that are not timed, and then runs for a time. */
struct pace {
	uint64_t length_ns;
	uint64_t end_ns;
	uint64_t steps; /* begun so far */
};

#define PACE_WARM_UPS 2
#define PACE_LEAST    2 /* timed steps, however long they take */

static inline uint64_t pace_length_ns(bool quick)
{
	return (quick ? 2 : 10) * MILLISECOND_NS;
}

/* Begins another step, or returns false. */
static inline bool pace_step(struct pace *pace)
{
	if (pace->steps == PACE_WARM_UPS)
		pace->end_ns = now_ns() + pace->length_ns;
	if (pace->steps >= PACE_WARM_UPS + PACE_LEAST && now_ns() >= pace->end_ns)
		return false;
	pace->steps++;
	return true;
}

static inline bool pace_is_timed(const struct pace *pace)
{
	return pace->steps > PACE_WARM_UPS;
}

static inline double as_us(uint64_t ns)
{
	return (double)ns / 1000;
}

static inline double as_gbps(uint64_t bytes, uint64_t ns)
{
	return 8 * (double)bytes / (double)ns;
}

/* ---- rma ---- */

enum rma_series {
	RMA_GET,
	RMA_FETCH_ADD,
	RMA_GET_COMPUTING,
	RMA_FETCH_ADD_COMPUTING,
	RMA_SERIES,
};

/* The target's word as each series begins. */
#define RMA_WORD UINT64_C(0x0123456789abcdef)

/* A target that computes makes a library call this often, or MPI might never answer. */
#define RMA_SLICE_NS (2 * MILLISECOND_NS)

static inline bool rma_adds(enum rma_series series)
{
	return series == RMA_FETCH_ADD || series == RMA_FETCH_ADD_COMPUTING;
}

/* The target's word after so many accesses. */
static inline uint64_t rma_word(enum rma_series series, uint64_t accesses)
{
	return RMA_WORD + (rma_adds(series) ? accesses : 0);
}

static inline void rma_compute(void)
{
	const uint64_t end_ns = now_ns() + RMA_SLICE_NS;

	while (now_ns() < end_ns)
		continue;
}

/* ---- rate ---- */

#define RATE_WINDOW  64 /* messages */
#define RATE_WINDOWS 8	/* in a sample */

/* In thousands of messages a second. */
static inline double rate_of(uint64_t ns)
{
	return 1000 * RATE_WINDOW * RATE_WINDOWS / as_us(ns);
}

/* ---- broadcast: a launch for each size ---- */

#define BROADCAST_SHORT	     8
#define BROADCAST_SHORT_NAME "broadcast-short"
#define BROADCAST_LONG	     (4 * MIB)
#define BROADCAST_LONG_NAME  "broadcast-long"

/* ---- mpi ---- */

#define PROGRAM_LENGTH (4 * MIB)

enum program_series {
	PROGRAM_LATENCY,
	PROGRAM_BANDWIDTH,
	PROGRAM_OVERLAP,
	PROGRAM_HALO_WAITING,
	PROGRAM_HALO_CALLS,
	PROGRAM_ALLREDUCE,
	PROGRAM_SERIES,
};

/* ---- matching ---- */

enum matching_series {
	MATCHING_ONE,
	MATCHING_MANY,
	MATCHING_SERIES,
};

#define MATCHING_MOST 10000

/* The receives that are posted ahead of the timed one have the tags from 1 to this. */
static inline uint32_t matching_others(enum matching_series series)
{
	return series == MATCHING_MANY ? MATCHING_MOST - 1 : 0;
}

/* It varies, so that no lucky place in a hash table counts. Each message holds its own tag. */
static inline uint32_t matching_tag(uint64_t step)
{
	return (uint32_t)(MATCHING_MOST + step % MATCHING_MOST);
}

#endif
