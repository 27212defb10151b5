/* One turn of an MPI: a launch of the program in rank/. */
#ifndef SPINET_BENCH_RANKS_H
#define SPINET_BENCH_RANKS_H

#include "bench/contest.h"
#include "bench/tcp.h"
#include "lab/mpi.h"

/* If that MPI or its build of the program is missing, this says so. */
bool ranks_can_run(enum mpi_kind mpi);

/* The labs that an MPI runs on. */
int ranks_make_labs(const struct bench *bench, uint32_t hosts, struct tcp_labs *labs);

/*
 * Runs on the contender's lab and cores, adds to its series, and ends all else that runs there. A
 * contender of spinet's runs under `spinet mpi`.
 */
int ranks_run(const struct bench *bench, struct contender *contender, enum mpi_kind mpi,
	      const char *const *variables);

#endif
