/* Starting an MPI program on a lab's hosts, with a rank on each, over TCP on their links. */
#ifndef SPINET_LAB_MPI_H
#define SPINET_LAB_MPI_H

#include "lab/lab.h"
#include "mpi/program.h"

struct lab_mpi_job {
	enum mpi_kind mpi;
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

/* Whether its launcher is on the PATH, under Debian's name. Prints nothing. */
bool lab_mpi_is_installed(enum mpi_kind mpi);

/*
 * Becomes the launcher, on n0, and returns only if that fails. The process must have one thread.
 * All that it starts are residents of the lab, so lab_down() ends them.
 */
int lab_mpi_exec(const struct lab *lab, const struct lab_mpi_job *job);

#endif
