/*
 * Random legal MPI programs. Every rank draws the same program from the seed, and does its own
 * part. MPI fixes each result, so two runs must leave the same traces.
 */
#ifndef SPINET_TESTS_MPI_RANDOM_H
#define SPINET_TESTS_MPI_RANDOM_H

#include "mpi/common.h"

/* Every type is made of ints, and has a number of them that divides this. */
#define UNIT 12

/* All ranks of a communicator draw alike, or one draws alone from a copy. */
struct dice {
	uint64_t state;
};

int roll(struct dice *dice, int below);
struct dice split_off(struct dice *dice);

/* A number of ints: often none or few, sometimes beyond a packet, an eager send or a ring. */
int roll_length(struct dice *dice);

struct place {
	int *memory;
	size_t ints; /* in all of it, with gaps and margins */
	bool is_mpi_memory;
	void *base;
	int count;
	MPI_Datatype type;
};

/* The last two are a darray and a subarray, which Open MPI 4.1 misplaces at a window's target. */
#define SHAPES	      9
#define TARGET_SHAPES 7

/* A type of `ints` ints, which spans up to twice as many. */
MPI_Datatype roll_type(struct dice *dice, int ints, int shapes);

/* Filled with small random numbers. It holds `ints`, or if that is not `exact` perhaps more. */
struct place place_make(struct dice *dice, int ints, bool exact);
struct place place_make_plain(struct dice *dice, int ints);
void place_free_type(struct place *place);
void place_free(struct place *place);

void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Every byte of it goes into the trace's digest. */
void trace_ints(const char *what, const int *ints, size_t count);

/* By one of MPI's waits or tests. */
void complete_all(struct dice *dice, int count, MPI_Request *requests, MPI_Status *statuses);

void round_of_messages(struct dice *dice, MPI_Comm comm, int number);
void round_of_collectives(struct dice *dice, MPI_Comm comm);
void round_of_accesses(struct dice *dice, MPI_Comm comm);

#endif
