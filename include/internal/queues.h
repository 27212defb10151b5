/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The first chunk of every heap: how an application and the runtime talk. The application can write
 * all of it, so the runtime copies what it reads, keeps its own positions, and trusts no index.
 */
#ifndef SPINET_INTERNAL_QUEUES_H
#define SPINET_INTERNAL_QUEUES_H

#include <stdint.h>

/* A heap is an array of chunks, because the verifier bounds an offset into any one map value. */
#define CHUNK_SHIFT 20
#define CHUNK_SIZE  (1U << CHUNK_SHIFT)

#define QUEUE_COMMANDS	 1024
#define QUEUE_SENDS	 1024 /* unfinished; the library keeps to these, and the runtime checks */
#define QUEUE_RECEIVES	 1024
#define QUEUE_OPERATIONS (QUEUE_SENDS + QUEUE_RECEIVES)
#define QUEUE_COUNTERS	 256
#define QUEUE_REGIONS	 64

/*
 * No event is ever dropped, because the ring holds all that can be unread: for each operation two
 * events and the PROGRESS of one turn of its ring, and the share that handlers reserve from.
 */
#define QUEUE_EVENTS	     16384
#define QUEUE_HANDLER_EVENTS 1024
#define PROGRESS_STEPS	     4

_Static_assert((2 + PROGRESS_STEPS + 1) * QUEUE_OPERATIONS + QUEUE_HANDLER_EVENTS < QUEUE_EVENTS,
	       "the event ring could overflow");

/* The `mask` of a buffer that is no ring. */
#define NO_RING UINT64_MAX

/* Bytes in a heap: byte N is at address + (N & mask). */
struct span {
	uint64_t address;
	uint64_t mask;
};

enum command_kind {
	COMMAND_SEND = 1,
	COMMAND_RECEIVE = 2,
	COMMAND_ADVANCE_SEND = 3,
	COMMAND_ADVANCE_RECEIVE = 4,
	COMMAND_CANCEL_SEND = 5,
	COMMAND_CANCEL_RECEIVE = 6,
};

struct send_command {
	struct span source;
	uint64_t length;
	uint64_t tag;
	uint64_t data;
	uint32_t data_length;
	uint32_t siblings; /* sends of one broadcast share a window */
};

struct receive_command {
	struct span buffer;
	uint64_t size;
	uint64_t shortest;
	uint64_t longest;
	uint64_t tag;
	uint64_t ignore;
	uint64_t argument;
	uint64_t argument_size;
	uint64_t discard;
};

struct command {
	uint32_t kind;
	uint32_t operation; /* never 0; its low bits index `handles` */
	uint32_t connection;
	uint32_t function;
	uint32_t counter;
	uint32_t zero;
	union {
		struct send_command send;
		struct receive_command receive;
		uint64_t bytes;
	};
};

/* These are enum spinet_event_kind, whose header is not for BPF. */
enum event_kind {
	EVENT_SENT = 1,
	EVENT_DELIVERED = 2,
	EVENT_RECEIVED = 3,
	EVENT_PROGRESS = 4,
	EVENT_HANDLER = 5,
};

struct event {
	uint32_t operation;
	uint32_t connection;
	uint64_t tag;
	uint64_t length;
	uint64_t value; /* for EVENT_DELIVERED, the hosts that missed it */
	uint8_t kind;
	uint8_t status;
	uint8_t cause;
	uint8_t zero[5];
};

/* These are enum spinet_rights. */
enum region_right {
	RIGHT_READ = 1,
	RIGHT_WRITE = 2,
	RIGHT_REMOTE_READ = 4,
	RIGHT_REMOTE_WRITE = 8,
};

struct region {
	uint64_t address;
	uint64_t size;
	uint32_t rights;     /* written last, with release; 0 while it is closed */
	uint32_t connection; /* 0 for any */
};

#define CACHE_ALIGNED __attribute__((aligned(64)))

struct queues {
	/* The application writes these, each with release. */
	uint32_t command_tail CACHE_ALIGNED;
	uint32_t handler_events_read;
	/* The runtime writes these, each by exchange. */
	uint32_t command_head CACHE_ALIGNED;
	uint32_t event_tail;
	/* The application sets it before it sleeps; whoever clears it sounds the heap's alarm. */
	uint32_t armed CACHE_ALIGNED;
	/* The node service sets it when the node is unloaded. */
	uint32_t closed;
	/* And this is what it knows as `bell_size`. */
	uint32_t bell_size;

	uint64_t counters[QUEUE_COUNTERS] CACHE_ALIGNED;
	struct region regions[QUEUE_REGIONS];
	uint16_t handles[QUEUE_OPERATIONS]; /* the runtime's note of each operation's descriptor */
	struct command commands[QUEUE_COMMANDS];
	struct event events[QUEUE_EVENTS];
};

_Static_assert(sizeof(struct queues) <= CHUNK_SIZE, "the queues must fit a chunk");

/* The doorbell's datagram. Its padding makes the kernel give it a frame that can grow. */
#define BELL_ETHERTYPE 0x88b5 /* IEEE 802's "local experimental" */

struct bell {
	uint8_t addresses[12];
	uint16_t ethertype;
	uint16_t heap; /* whose commands to read; the node's own heap asks for a tick */
};

#endif
