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
#define QUEUE_RECEIVES	 10240
#define QUEUE_STREAMS	 128   /* among them */
#define QUEUE_OPERATIONS 16384 /* sends come first */
#define QUEUE_COUNTERS	 256
#define QUEUE_REGIONS	 64

/* The library has counters too, after the application's. */
enum own_counter {
	COUNTER_PROBES = QUEUE_COUNTERS, /* that have been answered */
	COUNTER_NEWS,			 /* a message has come since a probe found none */
	FIRST_TALLY, /* each counts the remote accesses to a peer that have ended */
	ALL_COUNTERS = 1024,
};

/*
 * An endpoint's pending messages are searched under a lock, so they are bounded. Senders are held
 * back at MAX_PENDING; the margin is for the messages that other CPUs are opening at that moment.
 */
#define MAX_PENDING    1024
#define PENDING_MARGIN 128

/*
 * No event is ever dropped, because the ring holds all that can be unread: two events for a send,
 * one for a receive, the PROGRESS of one turn of each stream's ring, and two shares. Handlers
 * reserve from theirs. That of persistent receives holds senders back when it is full, but then
 * the pending messages may still come on top.
 */
#define QUEUE_EVENTS	     16384
#define QUEUE_HANDLER_EVENTS 1024
#define QUEUE_ARRIVALS	     512
#define PROGRESS_STEPS	     4

_Static_assert(2 * QUEUE_SENDS + QUEUE_RECEIVES + (PROGRESS_STEPS + 1) * QUEUE_STREAMS +
			       QUEUE_HANDLER_EVENTS + QUEUE_ARRIVALS + MAX_PENDING +
			       2 * PENDING_MARGIN <
		       QUEUE_EVENTS,
	       "the event ring could overflow");

/* The `mask` of a buffer that is no ring. */
#define NO_RING UINT64_MAX

/* Bytes in a heap: byte N is at address + (N & mask). */
struct span {
	uint64_t address;
	uint64_t mask;
};

/* As the `bytes` of COMMAND_CANCEL_RECEIVE: a receive that has a message goes on. */
#define UNLESS_MATCHED UINT64_MAX

enum command_kind {
	COMMAND_SEND = 1,
	COMMAND_RECEIVE = 2,
	COMMAND_ADVANCE_SEND = 3,
	COMMAND_ADVANCE_RECEIVE = 4,
	COMMAND_CANCEL_SEND = 5,
	COMMAND_CANCEL_RECEIVE = 6,
	COMMAND_PROBE = 7,
	COMMAND_ADD_TO_COUNTER = 8,
	COMMAND_SET_COUNTER = 9,
};

/* A message, or a remote access. */
struct send_command {
	struct span source; /* for a get or an atomic, where the answer goes */
	uint64_t length;
	uint64_t tag;
	uint64_t data;
	uint64_t size;	/* of `source`, where it is not the message itself */
	uint64_t ready; /* of a stream that was advanced while it was deferred */
	uint64_t argument;
	uint64_t filler; /* a name_id(), or 0 */
	uint32_t argument_size;
	uint16_t data_length;
	uint16_t siblings; /* sends of one broadcast share a window */
	uint16_t region;
	uint8_t operation; /* an enum wire_operation */
	uint8_t zero[5];
};

/* Appended messages begin at multiples of this, and their offsets are counted in it. */
#define APPEND_UNIT 16U

struct receive_command {
	struct span buffer;
	uint64_t size;
	uint64_t shortest;
	uint64_t longest;
	uint64_t tag;
	uint64_t ignore;
	uint64_t argument;
	uint64_t argument_size;
	uint8_t discard;
	uint8_t truncate;
	uint8_t persistent;
	uint8_t append;
	uint8_t quiet;
	uint8_t zero;
	uint16_t space; /* the `region` of the messages that it takes; 0 is the application's */
};

struct command {
	uint16_t kind;
	uint16_t is_cancelled; /* while it was deferred */
	uint32_t operation;    /* never 0; its low bits index `handles` and `deferred` */
	uint32_t connection;
	uint32_t zero;
	uint64_t function; /* a name_id(), or 0 */
	uint16_t counter;
	uint16_t tally;
	uint32_t trigger;   /* it is deferred until this counter */
	uint64_t threshold; /* is at least this */
	union {
		struct send_command send;
		struct receive_command receive;
		uint64_t bytes;
		uint64_t amount;
	};
};

/* But for the last, these are enum spinet_event_kind, whose header is not for BPF. */
enum event_kind {
	EVENT_SENT = 1,
	EVENT_DELIVERED = 2,
	EVENT_RECEIVED = 3,
	EVENT_PROGRESS = 4,
	EVENT_HANDLER = 5,
	EVENT_ARRIVED = 6,
	EVENT_COUNTED = 7,
	EVENT_PROBED = 255,
};

struct event {
	uint32_t operation;
	uint32_t connection;
	uint64_t tag;
	uint64_t length;
	uint64_t value; /* for EVENT_DELIVERED, the hosts that missed it, or the answer */
	uint8_t kind;
	uint8_t status;
	uint8_t cause;
	uint8_t stage;	 /* that failed a send; its peer is 1 */
	uint32_t offset; /* in APPEND_UNITs; for a send that failed, the branch of wire_culprit() */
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
	uint32_t counter;
	uint32_t opens; /* ever; `rights` has it too, above RIGHT_BITS, so that reopening shows */
};

#define RIGHT_BITS 8

/*
 * Commands that wait for a counter: for each, a list by rising threshold. `links` has the lists'
 * heads, and from ALL_COUNTERS on the successors of `deferred`; a link is an index of the latter
 * kind. Only the CPU that reads the heap's commands changes a list.
 */
struct triggers {
	uint32_t is_due; /* some bit of `due` may be set; whoever sets this has the commands read */
	uint64_t due[ALL_COUNTERS / 64]; /* counters whose first command may be ready */
	uint64_t least[ALL_COUNTERS];	 /* that command's threshold, at least 1; or 0 for none */
	uint16_t links[ALL_COUNTERS + QUEUE_SENDS];
	uint16_t tails[ALL_COUNTERS];
	struct command deferred[QUEUE_SENDS]; /* `operation` is 0 in a free one */
};

/* Header data that the library keeps for a send. */
#define COPIED_HEADER_DATA 32

#define CACHE_ALIGNED __attribute__((aligned(64)))

struct queues {
	/* The application writes these, each with release. */
	uint32_t command_tail CACHE_ALIGNED;
	uint32_t handler_events_read;
	uint32_t arrivals_read;
	/* The runtime writes these, each by exchange. */
	uint32_t command_head CACHE_ALIGNED;
	uint32_t event_tail;
	/* The application sets it before it sleeps; whoever clears it sounds the heap's alarm. */
	uint32_t armed CACHE_ALIGNED;
	/* The node service sets it when the node is unloaded. */
	uint32_t closed;
	/* And this is what it knows as `bell_size`. */
	uint32_t bell_size;

	uint64_t counters[ALL_COUNTERS] CACHE_ALIGNED;
	uint8_t failures[ALL_COUNTERS]; /* a status of those that a tally has counted */
	struct event probed;		/* the answer to the last probe */
	struct triggers triggers CACHE_ALIGNED;
	uint8_t header_data[QUEUE_SENDS][COPIED_HEADER_DATA];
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
