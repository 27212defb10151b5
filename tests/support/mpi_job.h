/* Running MPI programs in the test's lab, with spinet and without. */
#ifndef SPINET_TESTS_MPI_JOB_H
#define SPINET_TESTS_MPI_JOB_H

#include "lab/mpi.h"
#include "support/command.h"
#include "support/report.h"

#define EACH_MPI(mpi) for (enum mpi_kind mpi = 0; (mpi) < MPI_KINDS; (mpi)++)

/* Goes before a program's words, and may be followed by more options. */
#define OFFLOADED bed.binary, "mpi", "--strict", "--json"

#define start_job(mpi, ...)                                                                    \
	start_spinet(NO_HOST, "lab", "mpirun", "--lab", bed.name, "--mpi", mpi_kind_name(mpi), \
		     __VA_ARGS__)

/* For a program that prints "finished" before MPI_Finalize(). Gives its output. */
#define run_job(mpi, ...) job_finish(start_job(mpi, __VA_ARGS__), mpi, "finished")

/* The same under `spinet mpi`. Gives its summary, which the teardown frees. */
#define run_offloaded(mpi, ...) job_summary(start_job(mpi, __VA_ARGS__), mpi)

/* Until it has said that. */
void job_await(struct command *job, const char *text);

/* Awaits a good end. MPICH may hang in MPI_Finalize(), so once it has said `last` it is ended. */
const char *job_finish(struct command *job, enum mpi_kind mpi, const char *last);
json_t *job_summary(struct command *job, enum mpi_kind mpi);

/* A program of tests/mpi. */
const char *mpi_program(enum mpi_kind mpi, const char *name);

/* Adds up "calls" or "bytes" in a summary's `list`, for a call and a way; NULL is any. */
uint64_t summary_total(json_t *summary, const char *list, const char *call, const char *way,
		       const char *key);

/* Runs seeded random programs with no spinet, and with it for each heap; the traces must agree. */
struct comparison {
	enum mpi_kind mpi;
	uint32_t ranks_per_host;
	uint32_t first_seed;
	uint32_t seeds;
	const char *heaps[3];
};

/* Gives the last summary. */
json_t *compare_random_programs(const struct comparison *comparison);

/* Each also checks on the link that spinet carried the data, and TCP did not. */
void check_netpipe(enum mpi_kind mpi, const char *longest);
void check_lammps(uint32_t steps);

#endif
