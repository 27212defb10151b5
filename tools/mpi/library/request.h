/*
 * Offloaded operations, as MPI shows them. The program holds each by a request of the MPI
 * underneath, a persistent one that is never started. So Fortran can convert it, and MPI's own
 * waits pass over it in a mixed array.
 */
#ifndef SPINET_MPI_LIBRARY_REQUEST_H
#define SPINET_MPI_LIBRARY_REQUEST_H

#include "mpi/library/comm.h"
#include "mpi/library/datatype.h"
#include "mpi/transport/team.h"

enum mode {
	MODE_STANDARD,
	MODE_SYNCHRONOUS,
	MODE_BUFFERED,
	MODE_REPLACED, /* its buffer is the receive's too */
};

/* One direction of an operation. It has no buffer if it is unused, or for MPI_PROC_NULL. */
struct side {
	struct buffer buffer;
	struct envelope envelope;
};

struct operation {
	struct comm *comm;
	struct side send;
	struct side receive;
	enum mode mode;
	bool is_from_nobody;
	bool is_shown;

	/* Those that are not NULL are under way. */
	struct outgoing *outgoing;
	struct incoming *incoming;
	struct collective *collective;
	atomic_uint *accesses; /* to a window, that are unfinished */
	uint8_t *stage;	       /* of the collective; the receive's buffer gets its bytes */
};

struct request {
	struct handle key;
	MPI_Request handle;
	SLIST_ENTRY(request) link;
	struct operation operation;
	bool is_persistent;
	bool is_active;
};

/* ---- operation.c ---- */

/* Starts its receive and its send. */
void operation_start(struct operation *operation);

bool operation_is_done(const struct operation *operation);

/* For one that is done: puts the bytes in place, and gives its error. It may be called again. */
int operation_show(struct operation *operation, MPI_Status *status);

/* After that, to start it again or to drop it. */
void operation_end(struct operation *operation);
void operation_drop(struct operation *operation);

/* All of these, for a blocking call that has started it. Raises its error. */
int operation_await(struct operation *operation, MPI_Status *status);

void status_set(MPI_Status *status, const struct comm *comm, const struct outcome *outcome);

/* ---- request.c ---- */

/* Takes the operation over. One that is not persistent has been started. */
int request_make(const struct operation *operation, bool is_persistent, MPI_Request *handle);

/* NULL if it is not offloaded. */
struct request *request_find(MPI_Request handle);

/* For one that is done. Raises its error, or `as` in its place unless that is 0. */
int request_finish(struct request *request, MPI_Request *handle, MPI_Status *status, int as);

void requests_close(void);

/* A turn of a wait. `idle` counts those in a row in which nothing has happened. */
void progress_turn(uint64_t *idle);

/* For a call that only tests. */
void progress_once(void);

#define WAIT_UNTIL(condition)                   \
	for (uint64_t idle_ = 0; !(condition);) \
	progress_turn(&idle_)

#endif
