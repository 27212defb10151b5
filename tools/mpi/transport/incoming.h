/* Shared by receive.c, which matches, and arrival.c, which gets bytes that missed a receive. */
#ifndef SPINET_MPI_TRANSPORT_INCOMING_H
#define SPINET_MPI_TRANSPORT_INCOMING_H

#include "mpi/transport/state.h"

struct incoming {
	struct listener listener;
	TAILQ_ENTRY(incoming) link; /* in the backlog */
	struct envelope from;
	struct bytes bytes;
	uint8_t *stage;	 /* for memory_give() */
	uint64_t placed; /* the bytes that have gone from there to the program's buffer */
	spinet_operation operation;
	struct outcome outcome;
	bool is_stream;
	bool is_in_backlog;
	bool is_done;
};

/* A message that the node's matching has finished with, and whose receive lacks its bytes. */
struct arrival {
	struct listener listener;
	TAILQ_ENTRY(arrival) link; /* among the unmatched, and later the fetches */
	struct envelope envelope;
	uint64_t tag;
	uint64_t length;
	uint8_t *copy; /* for memory_give(); NULL if it has been refused */
	bool is_coming;
	struct incoming *taker;

	uint8_t *ring;
	uint64_t fetched;
};

TAILQ_HEAD(arrival_queue, arrival);

struct envelope envelope_of(const struct spinet_event *event);

/* Sets the outcome for a message of `length`, of which `packed` has what fits, or is NULL. */
void incoming_finish(struct incoming *incoming, const struct envelope *envelope, uint64_t length,
		     const uint8_t *packed, enum route route);

/* Of a message that a receive has refused. */
struct arrival *arrival_make(const struct spinet_event *event);

/* Takes what a probe has just found out of the node, with its bytes if at most `longest`. */
struct arrival *arrival_claim(const struct spinet_event *found, uint64_t longest);

/* Whether so many claims are under way that more should wait. */
bool arrivals_are_busy(void);

/* The arrival is freed when the receive is done. */
void arrival_deliver(struct arrival *arrival, struct incoming *taker);

void arrivals_continue(void);

#endif
