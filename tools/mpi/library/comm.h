/*
 * Communicators. As one is made, its ranks agree whether spinet carries its messages: all of them
 * or none, because only one place can match.
 */
#ifndef SPINET_MPI_LIBRARY_COMM_H
#define SPINET_MPI_LIBRARY_COMM_H

#include <stdatomic.h>

#include "mpi/library/summary.h"

struct member {
	int job_rank;
	int rank;
};

struct comm {
	atomic_uint users; /* its handle, and unfinished requests */
	MPI_Comm handle;   /* MPI_COMM_NULL once that has been freed */
	uint32_t context;
	int rank;
	int size;
	int *job_ranks;
	struct member *members; /* by rising job_rank */
	struct team *team;	/* NULL if its collectives are not offloaded */
};

void comms_open(void);

/* NULL if it is not offloaded, and then *why is set. */
struct comm *comm_find(MPI_Comm handle, enum way *why);

/* Another context for the ranks of `handle`, which all call this; or NULL on all of them. */
struct comm *comm_make(MPI_Comm handle, bool has_collectives, enum way *why);

struct comm *comm_hold(struct comm *comm);
void comm_drop(struct comm *comm);

int comm_rank_of(const struct comm *comm, int job_rank);

/* Calls the communicator's error handler, and returns `error`. */
int comm_raise(const struct comm *comm, int error);

/* Whether all of its ranks say so. It returns when all have called it. */
bool comm_agree(MPI_Comm handle, bool says_so);

/* Empty messages of the library's own. The program's must not be in this context yet, or ever. */
enum signal {
	SIGNAL_BARRIER,
	SIGNAL_POST,
	SIGNAL_COMPLETE,
};

struct outgoing *comm_signal(const struct comm *comm, int rank, enum signal signal);
struct incoming *comm_expect(const struct comm *comm, int rank, enum signal signal);
void comm_barrier(const struct comm *comm);

#endif
