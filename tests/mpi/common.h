/* For the MPI programs of the tests, which know nothing of spinet. */
#ifndef SPINET_TESTS_MPI_COMMON_H
#define SPINET_TESTS_MPI_COMMON_H

#include <mpi.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "internal/cleanup.h"

#define WORLD MPI_COMM_WORLD

#define require(condition)                                                                        \
	do {                                                                                      \
		if (!(condition)) {                                                               \
			fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
			exit(EXIT_FAILURE);                                                       \
		}                                                                                 \
	} while (0)

static inline int rank_in(MPI_Comm comm)
{
	int rank;

	MPI_Comm_rank(comm, &rank);
	return rank;
}

static inline int size_of(MPI_Comm comm)
{
	int size;

	MPI_Comm_size(comm, &size);
	return size;
}

static inline int class_of(int error)
{
	int class;

	MPI_Error_class(error, &class);
	return class;
}

/* A barrier that is never offloaded. */
static inline void meet_natively(MPI_Comm comm)
{
	char all[64];

	MPI_Allgather("", 1, MPI_CHAR, all, 1, MPI_CHAR, comm);
}

/* MPICH may never leave MPI_Finalize(), so the tests look for this word. */
static inline int finish(void)
{
	meet_natively(WORLD);
	if (rank_in(WORLD) == 0)
		puts("finished");
	fflush(stdout);
	return MPI_Finalize();
}

#endif
