/* Which MPI a program uses, and where spinet's parts for that MPI are. */
#ifndef SPINET_MPI_PROGRAM_H
#define SPINET_MPI_PROGRAM_H

#include <limits.h>

#include "cli/cli.h"
#include "lab/mpi.h"

struct linkage {
	enum lab_mpi mpi; /* LAB_MPIS if it names none */
	bool is_static;
};

/* For --mpi: fills an enum lab_mpi. */
cli_parser cli_parse_mpi;

/* Looks at the file that execvp() would run. A script, or no file, names no MPI. */
struct linkage program_linkage(const char *name);

/* The MPI whose launcher started this process, or LAB_MPIS. */
enum lab_mpi program_launcher(void);

/* Finds libexec/spinet/PART-NAME, in the build folder or where `make install` puts it. */
bool program_find_part(const char *part, const char *name, char path[PATH_MAX]);

#endif
