/* Starting an MPI program on a lab's hosts, with a rank on each, over TCP on their links. */
#ifndef SPINET_LAB_MPI_H
#define SPINET_LAB_MPI_H

#include <limits.h>

#include "lab/lab.h"

enum lab_mpi {
	LAB_OPENMPI,
	LAB_MPICH,
	LAB_MPIS,
};

struct lab_mpi_job {
	enum lab_mpi mpi;
	/*
	 * For the agent and the MPI's own files; the caller makes and removes it. The MPI hands
	 * this path to a shell, so it may have only letters, digits, '/', '-', '_' and '.'.
	 */
	const char *folder;
	/* The program and its arguments, then NULL. No shell sees them, but none may be ":". */
	const char *const *words;
	/* "NAME=VALUE" for every rank, then NULL; or NULL. They may override what selects TCP. */
	const char *const *variables;
	uint32_t ranks_per_host; /* 0 for 1 */
};

/* "openmpi" or "mpich". */
const char *lab_mpi_name(enum lab_mpi mpi);

/* Finds the file that execvp() would run, or sets errno. */
bool lab_find_program(const char *name, char path[PATH_MAX]);

/* Whether its launcher is on the PATH, under Debian's name. Prints nothing. */
bool lab_mpi_is_installed(enum lab_mpi mpi);

/*
 * Becomes the launcher, on n0, and returns only if that fails. The process must have one thread.
 * All that it starts are residents of the lab, so lab_down() ends them.
 */
int lab_mpi_exec(const struct lab *lab, const struct lab_mpi_job *job);

#endif
