/* Counting what is offloaded, and why the rest is not. docs/mpi.md explains each word. */
#ifndef SPINET_MPI_LIBRARY_SUMMARY_H
#define SPINET_MPI_LIBRARY_SUMMARY_H

#include "mpi/library/native.h"

#define EACH_ACTIVITY(X)          \
	X(SEND, "send")           \
	X(RECEIVE, "receive")     \
	X(BARRIER, "barrier")     \
	X(BROADCAST, "broadcast") \
	X(REDUCE, "reduce")       \
	X(ALLREDUCE, "allreduce") \
	X(PUT, "put")             \
	X(GET, "get")             \
	X(ACCUMULATE, "accumulate")

/* The first three are those of enum route. */
#define EACH_WAY(X)                                                                        \
	X(IN_PLACE, "in_place", "in place")                                                \
	X(STAGED, "staged", "staged through the heap")                                     \
	X(HELD, "held", "held in the library for want of room")                            \
	X(ONE_HOST, "one_host", "its ranks share a host")                                  \
	X(INTERCOMMUNICATOR, "intercommunicator", "on an intercommunicator")               \
	X(OTHER_JOB, "other_job", "it has ranks of another job")                           \
	X(UNFOLLOWED, "unfollowed", "its communicator is from MPI_Comm_idup or a session") \
	X(NO_CONTEXT, "no_context", "there were too many communicators")                   \
	X(NO_GROUP, "no_group", "no room was left for its communicator's collectives")     \
	X(OPERATION, "operation", "handlers lack that operation on that type")             \
	X(WINDOW_KIND, "window_kind", "its window is not from MPI_Win_allocate")           \
	X(NO_WINDOW, "no_window", "no room was left for its window")

#define ACTIVITY_NAME(name, ...) ACTIVITY_##name,
#define WAY_NAME(name, ...)	 WAY_##name,

enum activity {
	EACH_ACTIVITY(ACTIVITY_NAME) ACTIVITIES
};

enum way {
	EACH_WAY(WAY_NAME) WAYS
};

void summary_open(void);
void summary_count(enum activity activity, enum way way, uint64_t bytes);

/* For a call that goes to the MPI underneath, and whose arguments may be wrong. */
void summary_count_native(enum activity activity, enum way way, MPI_Count count, MPI_Datatype type);

/* Every rank calls it. `obstacle` is why nothing was offloaded, or NULL. */
void summary_print(const char *obstacle);

#endif
