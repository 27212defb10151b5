/* What the files of the transport share. All of it is under transport_lock(). */
#ifndef SPINET_MPI_TRANSPORT_STATE_H
#define SPINET_MPI_TRANSPORT_STATE_H

#include <string.h>
#include <sys/param.h>

#include "internal/cleanup.h"
#include "internal/clock.h"
#include "mpi/transport/transport.h"

/*
 * A message's tag, from the top: context, synchronous, serial, MPI's tag. The serial tells a
 * sender's unfinished messages apart, so that one of them can be claimed and fetched.
 */
#define TAG_BITS	31
#define SERIALS		(1U << 20)
#define TAG_MASK	((UINT64_C(1) << TAG_BITS) - 1)
#define SERIAL_MASK	((uint64_t)(SERIALS - 1) << TAG_BITS)
#define SYNCHRONOUS_BIT (UINT64_C(1) << 51)
#define CONTEXT_SHIFT	52

/* The tags of context 0. */
enum {
	ASK_CLAIM = 0, /* my sends are stuck behind those that wait for you */
	ASK_FETCH = 1, /* send the message with this serial again, as */
	ANSWER = 2,
};

/* Rings that are set aside, so that messages move whatever else fills the heap. */
#define RING_SIZE (UINT64_C(256) << 10)

enum ring_use {
	RING_SEND,
	RING_ANSWER,
	RING_FETCH,
	RING_USES,
};

#define RINGS_FOR_EACH_USE 4

TAILQ_HEAD(outgoing_queue, outgoing);

struct partner {
	char address[sizeof(struct transport_address) + 1];
	spinet_peer peer;
	int host;
	struct outgoing_queue backlog; /* not yet given to the node */
	uint32_t sends;		       /* that the node has */
	bool has_moved;		       /* one has ended since the last look */
	bool is_asked;		       /* to claim them, and none has ended since */
	bool has_asked;		       /* for its own to be claimed */
};

struct transport {
	struct spinet_endpoint *endpoint;
	struct partner *partners;
	int ranks;
	int own;
	uint32_t neighbours; /* the ranks that share this node's tables, with this one */
	uint32_t askers;     /* partners with `has_asked` */
};

extern struct transport transport;

static inline uint32_t serial_of(uint64_t tag)
{
	return (uint32_t)((tag & SERIAL_MASK) >> TAG_BITS);
}

static inline uint64_t tag_of(const struct envelope *envelope)
{
	return (uint64_t)envelope->context << CONTEXT_SHIFT | ((uint64_t)envelope->tag & TAG_MASK);
}

static inline bool is_set(const bool *flag)
{
	return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

#define publish(flag) __atomic_store_n(flag, true, __ATOMIC_RELEASE)

/* endpoint.c */
int rank_of_peer(spinet_peer peer);
void require_success(const struct spinet_event *event, int rank);
spinet_operation require_operation(spinet_operation operation);

/* False if the endpoint has too many sends just now. */
bool ask(int rank, uint64_t tag);

/* memory.c */
uint64_t memory_reserve(void);
bool memory_open(uint64_t heap_size);
uint8_t *ring_take(enum ring_use use);
void ring_give(enum ring_use use, uint8_t *ring);

/* send.c */
void sends_answer(uint32_t serial, int rank);
void sends_continue(bool looks);

/* team.c */
void teams_continue(void);

/* receive.c */
void receives_continue(bool looks);

#endif
