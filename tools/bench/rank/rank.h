/*
 * MPI's side of the benchmarks: a program of two ranks or more, built once for each MPI, which
 * takes one turn. An error of MPI's ends the job, as does a wrong byte.
 */
#ifndef SPINET_BENCH_RANK_RANK_H
#define SPINET_BENCH_RANK_RANK_H

#include <mpi.h>

#include "bench/workloads/cases.h"

/* The leader receives the messages and makes the accesses. It keeps the time and the samples. */
#define LEADER	 0
#define FOLLOWER 1

#define WORLD MPI_COMM_WORLD

struct rank {
	bool leads;
	bool quick;
	FILE *samples;
	uint64_t payload; /* the bytes that must have crossed the link */
};

/* Ends the job unless `holds`. The cause has been printed. */
void rank_require(bool holds);

void rank_expect_word(uint64_t found, uint64_t expected);

/* Counts a step's bytes, and keeps its sample if it was timed. */
void rank_record(struct rank *rank, const struct pace *pace, uint32_t series, double value,
		 uint64_t bytes);

static inline struct pace rank_pace(const struct rank *rank)
{
	return (struct pace){ .length_ns = pace_length_ns(rank->quick) };
}

/* A word to and from the other rank, beside the messages that are measured. */
void rank_tell(const struct rank *rank, uint64_t word);
uint64_t rank_hear(const struct rank *rank);

void rank_latency(struct rank *rank);
void rank_datatypes(struct rank *rank);
void rank_rate(struct rank *rank);
void rank_matching(struct rank *rank);
void rank_rma(struct rank *rank);
void rank_program(struct rank *rank);
void rank_accumulate(struct rank *rank);
void rank_collectives(struct rank *rank);
void rank_short_broadcast(struct rank *rank);
void rank_long_broadcast(struct rank *rank);

#endif
