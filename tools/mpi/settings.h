/* What `spinet mpi` tells the library that it preloads, through the program's environment. */
#ifndef SPINET_MPI_SETTINGS_H
#define SPINET_MPI_SETTINGS_H

#include <stdint.h>

#define MPI_HEAP_VARIABLE    "SPINET_MPI_HEAP"	  /* bytes */
#define MPI_STRICT_VARIABLE  "SPINET_MPI_STRICT"  /* set or not */
#define MPI_SUMMARY_VARIABLE "SPINET_MPI_SUMMARY" /* "text" or "json" */

#define MPI_DEFAULT_HEAP (UINT64_C(64) << 20)
#define MPI_LARGEST_HEAP (UINT64_C(63) << 30)

#endif
