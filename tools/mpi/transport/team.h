/* The collectives of one communicator, on a group. They go on in order, even with a full heap. */
#ifndef SPINET_MPI_TRANSPORT_TEAM_H
#define SPINET_MPI_TRANSPORT_TEAM_H

#include "mpi/transport/transport.h"

enum collective_kind {
	COLLECTIVE_BARRIER,
	COLLECTIVE_BROADCAST,
	COLLECTIVE_REDUCE,
	COLLECTIVE_ALLREDUCE,
};

struct plan {
	enum collective_kind kind;
	uint32_t root;
	struct spinet_combination combination;
	uint64_t length;
	/* Both in the heap, or the same memory outside it. Every rank's result may be written. */
	const uint8_t *data;
	uint8_t *result;
};

struct team;
struct collective;

/* NULL if this rank has no room for one of that size. */
struct team *team_make(int size);

/* Returns when all members have called it, and lets nothing else happen meanwhile. */
bool team_join(struct team *team, const int *ranks, uint32_t context);

/* Once its collectives are done. */
void team_close(struct team *team);

/* The caller frees it once it is done. */
struct collective *collective_start(struct team *team, const struct plan *plan);
bool collective_is_done(const struct collective *collective);

#endif
