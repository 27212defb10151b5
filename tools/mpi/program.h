/* Which MPI a program uses. */
#ifndef SPINET_MPI_PROGRAM_H
#define SPINET_MPI_PROGRAM_H

#include "cli/cli.h"

enum mpi_kind {
	KIND_OPENMPI,
	KIND_MPICH,
	MPI_KINDS,
};

struct linkage {
	enum mpi_kind mpi; /* MPI_KINDS if it names none */
	bool is_static;
};

/* "openmpi" or "mpich". */
const char *mpi_kind_name(enum mpi_kind mpi);

/* For --mpi: fills an enum mpi_kind. */
cli_parser cli_parse_mpi;

/* Looks at the file that execvp() would run. A script, or no file, names no MPI. */
struct linkage program_linkage(const char *name);

/* The MPI whose launcher started this process, or MPI_KINDS. */
enum mpi_kind program_launcher(void);

#endif
