/*
 * Windows from MPI_Win_allocate(). Their memory is a region, and their locks are words of it, so no
 * access or lock needs the target's program. The MPI underneath has a window on the same memory,
 * which only serves as the handle.
 */
#ifndef SPINET_MPI_LIBRARY_WINDOW_H
#define SPINET_MPI_LIBRARY_WINDOW_H

#include "mpi/library/request.h"

/* Offsets in a window's region. */
#define WINDOW_LOCK  0 /* MPI_Win_lock()'s */
#define WINDOW_GUARD 8 /* held to accumulate what no atomic can change */
#define WINDOW_DATA  64

/* After the data, for accesses that find the heap full. */
#define WINDOW_ROOM (UINT64_C(64) << 10)

/* What each rank tells the others. */
struct exposure {
	int64_t size;
	int64_t unit;
	int64_t region;
};

enum holding {
	HOLDS_NOTHING,
	HOLDS_UNCHECKED,
	HOLDS_SHARED,
	HOLDS_EXCLUSIVE,
};

struct target {
	struct window *window;
	int job_rank;
	struct exposure exposure;
	enum holding holding;
	atomic_uint accesses; /* unfinished */

	/* Under transport_lock(): the bounds of the accumulates that may be unfinished. */
	uint64_t changed_start;
	uint64_t changed_end;
};

struct window {
	struct handle key;
	MPI_Win handle;
	struct comm *comm; /* NULL if it is not offloaded, */
	enum way why;	   /* for this reason */
	struct target *targets;
	uint8_t *memory;
	uint8_t *room;
	pthread_mutex_t room_lock;

	int *started; /* the ranks of MPI_Win_start() */
	int started_count;
	struct incoming **completions; /* that MPI_Win_post() expects */
	int completion_count;
};

/* ---- window.c ---- */

/* NULL if it is not offloaded, and then *why is set. */
struct window *window_find(MPI_Win handle, enum way *why);
int window_raise(const struct window *window, int error);
void window_flush(const struct window *window);

/* ---- access.c. Offsets are in the target's region; the origin's bytes may be anywhere. ---- */

/* The accesses of one call. */
struct errand {
	struct target *target;
	atomic_uint *accesses; /* counts the unfinished ones too, unless it is NULL */
	enum way way;	       /* the worst so far */
};

/* With a combination it accumulates. */
void access_write(struct errand *errand, uint64_t offset, const uint8_t *data, uint64_t length,
		  const struct spinet_combination *combination);
void access_read(struct errand *errand, uint64_t offset, uint8_t *data, uint64_t length);

/* The old word goes to `old`, unless that is NULL. */
void access_atomic(struct errand *errand, uint64_t offset, const struct spinet_atomic *atomic,
		   void *old);

/* The same, but it waits for the old word. */
uint64_t access_word(struct target *target, uint64_t offset, const struct spinet_atomic *atomic);

void access_flush(const struct target *target);

/* ---- accumulate.c ---- */

/* Where an access goes: `count` elements of a type at an offset. */
struct reach {
	uint64_t offset;
	struct buffer elements;
};

/* Goes through a reach's runs, joining neighbours. */
struct walk {
	const struct reach *reach;
	MPI_Count element;
	size_t index;
	uint64_t offset; /* of the run at hand, in the region */
	uint64_t length;
	uint64_t done; /* the bytes before it */
};

bool walk_next(struct walk *walk);

struct change {
	MPI_Op operation;
	const uint8_t *operands; /* packed; NULL for MPI_NO_OP */
	const uint8_t *expected; /* makes it a compare-and-swap */
	uint8_t *old;		 /* packed; may be NULL */
};

void accumulate(struct errand *errand, const struct reach *reach, const struct change *change);

#endif
