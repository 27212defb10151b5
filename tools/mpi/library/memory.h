/* MPI_Alloc_mem(), whose memory is in the heap as long as that has room. */
#ifndef SPINET_MPI_LIBRARY_MEMORY_H
#define SPINET_MPI_LIBRARY_MEMORY_H

#include <stdbool.h>

/* Whether the program has any. Then the heap must outlast MPI_Finalize(), as malloc()'s would. */
bool memory_is_lent(void);

#endif
