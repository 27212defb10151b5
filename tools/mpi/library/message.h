/* What sends and receives share with probes. */
#ifndef SPINET_MPI_LIBRARY_MESSAGE_H
#define SPINET_MPI_LIBRARY_MESSAGE_H

#include "mpi/library/request.h"

/* Fills in what a receive or a probe asks for. False if it is not sound, or asks nobody. */
bool message_source(const struct comm *comm, int source, int tag, struct envelope *envelope);

#endif
