/*
 * Standing in for MPI's calls, and reaching the MPI underneath.
 *
 * The library defines each call under its profiling name too, because Open MPI's Fortran bindings
 * and MPICH's mpi_f08 call only those. So a call that it defines is reached as NATIVE(Name).
 */
#ifndef SPINET_MPI_LIBRARY_NATIVE_H
#define SPINET_MPI_LIBRARY_NATIVE_H

#include <mpi.h>

#include "internal/cleanup.h"
#include "mpi/transport/transport.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Begins the definition of MPI_name and PMPI_name. */
#define CALL(name, ...)                                                           \
	extern int PMPI_##name(__VA_ARGS__) __attribute__((alias("MPI_" #name))); \
	int MPI_##name(__VA_ARGS__)

#define NATIVE(name)                                                                \
	(*({                                                                        \
		static void *known_;                                                \
		(__typeof__(PMPI_##name) *)native_function(&known_, "PMPI_" #name); \
	}))

/* NOLINTEND(bugprone-macro-parentheses) */

#define UNWRAP(...) __VA_ARGS__

#ifdef OPEN_MPI
#define IS_OPEN_MPI true
#else
#define IS_OPEN_MPI false
#endif

/* MPI 4 has each call a second time, with a suffix and wider counts. A job may mix the two. */
#if MPI_VERSION >= 4
#define FOR_EACH_WIDTH(define, ...) define(, int, __VA_ARGS__) define(_c, MPI_Count, __VA_ARGS__)
#else
#define FOR_EACH_WIDTH(define, ...) define(, int, __VA_ARGS__)
#endif

void *native_look_up(const char *name);

static inline void *native_function(void **known, const char *name)
{
	void *function = __atomic_load_n(known, __ATOMIC_RELAXED);

	if (!function) {
		function = native_look_up(name);
		__atomic_store_n(known, function, __ATOMIC_RELAXED);
	}
	return function;
}

/* These do not change between MPI_Init() and MPI_Finalize(). */
struct job {
	bool is_offloaded;
	bool has_threads; /* some rank has MPI_THREAD_MULTIPLE */
	MPI_Comm world;	  /* copies, for the library's own calls */
	MPI_Comm self;
	int largest_tag;
};

extern struct job job;

/* A tag for messages on job.self, which no other thread has just now. */
int native_own_tag(void);

/* Lets the MPI underneath get on with its own requests. */
void native_progress(void);

/* Has that MPI's waits call transport_progress(), and says whether they do. */
bool native_hook(void);
void native_unhook(void);

#endif
