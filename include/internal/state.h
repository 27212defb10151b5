/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A node's state: one value that every program reaches without a look-up. The node service maps it
 * too; applications never do. Its locks are a map of their own, which nobody maps.
 *
 * Element 0 of each table of descriptors is unused, so that 0 means "none". Tables have a power of
 * two of elements, so that a mask is all the verifier needs.
 */
#ifndef SPINET_INTERNAL_STATE_H
#define SPINET_INTERNAL_STATE_H

#include <stdint.h>

#include <internal/queues.h>
#include <internal/traits.h>
#include <internal/transfer.h>
#include <spinet/handler/abi.h>

#define NODE_LINKS	  16 /* link 0 is the doorbell, which carries traffic within the node */
#define NODE_ENDPOINTS	  1024
#define NODE_HEAPS	  1024
#define NODE_CONNECTIONS  16384
#define NODE_SENDS	  4096
#define NODE_RECEIVES	  16384
#define NODE_SLOTS	  512 /* the library's, the attachments', and those kept across a swap */
#define NODE_ATTACHMENTS  256
#define NODE_JOBS	  128
#define NODE_ADDRESSES	  4096
#define DIRECTORY_ENTRIES 256
#define NODE_TICKETS	  8192
#define NODE_TRACE_LINES  256
#define NODE_TRACERS	  8
#define NODE_SPARES	  256 /* connections that the service keeps ready for handlers to open */

/*
 * Heap 0 and endpoint 0 are the node's own. After its queues, that heap holds buffers; and
 * rings, unless the runtime's host gives them a heap of their own.
 */
#define NODE_BUFFERS	1024
#define BUFFER_SIZE	4096U
#define NODE_RINGS	40
#define RING_SIZE	(256U << 10)
#define BUFFERS_ADDRESS ((uint64_t)CHUNK_SIZE)
#define RINGS_ADDRESS	(BUFFERS_ADDRESS + (uint64_t)NODE_BUFFERS * BUFFER_SIZE)
#define NODE_HEAP_SIZE	(RINGS_ADDRESS + (uint64_t)NODE_RINGS * RING_SIZE)

/* Where functions are found by name: in one of so many words from listing_home() on. */
#define NODE_LISTINGS 2048
#define LISTING_WAYS  8

/* Connections whose next message waits for a function, by their index modulo this. A hint. */
#define FAULTED_CONNECTIONS 256

/* Further heaps of the node's, whose queues nobody writes. */
enum own_heap {
	OWN_SCRATCHPAD,
	OWN_RINGS,
	OWN_DETOURS,
	OWN_HEAPS,
};

#define OWN_HEAP_ADDRESS ((uint64_t)CHUNK_SIZE)

/* See bpf/detour.h. Beyond MOST_DETOURS senders are held back; the rest are for racing CPUs. */
#define NODE_DETOURS 256
#define MOST_DETOURS 192
#define DETOUR_SIZE  (32U << 10)

/* Where posted receives are found; see bpf/posted.h. */
#define MATCH_STRIPES  8
#define MATCH_BUCKETS  4096
#define MATCH_WAYS     8
#define MATCH_PATTERNS 8
#define MAX_UNHASHED   1024

/* The doorbell's devices are in a namespace of their own, with indices that no interface has. */
#define BELL_IFINDEX  0x7ffffff0 /* where datagrams and local packets arrive */
#define BLANK_IFINDEX 0x7ffffff1 /* where blank frames arrive */
#define EACH_FAN(X)   X(1) X(2) X(3) X(4) X(8) X(16) X(32) X(64)

/* Times are milliseconds on `clock`. */
#define SILENCE_LIMIT 10000 /* a peer that is asked and says nothing for this long is gone */
#define NO_DEADLINE   UINT32_MAX

enum node_program {
	PROGRAM_ENTRY,
	PROGRAM_FINISH,
	PROGRAM_FLOW,
	PROGRAM_DEPART,
	PROGRAM_BELL,
	PROGRAMS,
};

struct link {
	uint32_t ifindex; /* 0 while unused */
	uint16_t mac[3];
	uint8_t trusts_offload; /* a veth: datagrams may come with their checksum unfinished */
	uint8_t is_bond;
};

struct census {
	uint32_t senders;
	uint32_t queue; /* the longest that one of them has named */
};

/* The connections that send on a link. */
struct crowd {
	struct census now;
	struct census before;
};

struct endpoint {
	char name[32];
	uint32_t heap;	/* its application's, or 0; the service writes it */
	uint32_t job;	/* the same for that application's job */
	uint16_t stage; /* 1 + the entry of the directory that has its name, or 0; the service's */
	/* Under the lock of its matching. */
	uint32_t pending_count;
	struct list pending;
} CACHE_ALIGNED;

/* What some posted receives have in common: which parts of a message they look at. */
struct pattern {
	uint64_t ignore;
	uint32_t source_mask; /* all ones if they name a peer */
	uint32_t receives;    /* 0 while it is free */
};

struct heap {
	/* The service writes these. */
	uint32_t open;
	uint32_t endpoint;
	/* Under the lock of the endpoint's matching. */
	uint64_t posts; /* ever */
	uint32_t posted_count;
	uint16_t unhashed; /* the oldest of a ring */
	uint16_t unhashed_count;
	uint32_t is_probed;   /* a probe has found nothing, and no message has come since */
	uint32_t probed_from; /* the connection that it named, or 0 */
	uint32_t sought;      /* pending messages that the seeker has taken */
	/* Under the lock of its events. */
	uint32_t event_tail;
	/* Atomics. */
	uint32_t handler_events; /* posted or reserved, ever */
	uint32_t arrivals;	 /* events of persistent receives, posted or to come, ever */
	int32_t sends;		 /* the application's unfinished ones */
	int32_t receives;
	uint32_t reading; /* a CPU is reading its commands, and owns the rest */
	uint32_t command_head;
	uint32_t is_waiting;  /* its last send found the node's table full, */
	uint32_t waits_since; /* and so has every one since this time */
	uint32_t faulted_at;  /* for the filler of its next send; see summon() */
	uint32_t seeker;      /* a persistent receive that is taking the pending messages */

	struct pattern patterns[MATCH_PATTERNS] CACHE_ALIGNED; /* under the lock of matching */
} CACHE_ALIGNED;

enum residence {
	SLOT_PINNED, /* outside the count of the node's slots, and never evicted */
	SLOT_RESIDENT,
	SLOT_EVICTED,
	SLOT_UNLOADED, /* it has no program yet */
	SLOT_FAILED,   /* nor could it get one just now */
};

/* The service fills a slot before anything names it, and reuses it once nothing does. */
struct slot {
	struct function_traits traits;
	uint16_t directed; /* its output goes where the directory says */
	uint16_t entry;
	uint32_t attachment;
	uint32_t endpoint;   /* whose regions and counters a flow's handlers have, or 0 */
	char name[32];	     /* the attachment's, or in the library */
	uint16_t heap;	     /* of the application that bound it, or 0 */
	uint16_t is_shared;  /* it is the library's one instance for all endpoints */
	uint32_t may_detour; /* the policy would let it run in the socket engine's process, */
	uint32_t is_away;    /* and it does */
	uint32_t residence;
	uint32_t loaded_at; /* the node's `next_load` when it last became resident */
	/* The runtime writes these. */
	uint32_t used_at;   /* the node's `uses` */
	uint32_t wanted_by; /* 1 + the job that has faulted on it, until the service takes that */
};

/* What is counted for an attachment, by atomics. */
struct meter {
	struct timed timed;
	uint64_t over_budget; /* packets */
} CACHE_ALIGNED;

/* A listing is this key times NODE_SLOTS, plus a slot. With job 0 it holds for all endpoints. */
static inline uint64_t listing_key(uint64_t name, uint32_t job)
{
	return name % (1ULL << NAME_ID_BITS) * NODE_JOBS + job % NODE_JOBS;
}

static inline uint32_t listing_home(uint64_t key)
{
	return (uint32_t)(key * 0x9e3779b97f4a7c15ULL >> 32) % NODE_LISTINGS;
}

enum pool_kind {
	POOL_SENDS,
	POOL_MESSAGES,
	POOL_RECEIVES,
	POOL_BUFFERS,
	POOL_RINGS,
	POOLS = 8,
};

/* Numbers from 1. The last one freed is the next one taken, which keeps `highest` low. */
struct pool {
	uint32_t capacity;
	uint32_t highest;
	uint32_t free_count;
	uint32_t reserved;
	uint16_t free[NODE_RECEIVES];
} CACHE_ALIGNED;

enum ticket_kind {
	TICKET_TRANSMIT = 1, /* for a connection */
	TICKET_RESUME = 2,   /* for a message */
	TICKET_COMMANDS = 3, /* for a heap */
	TICKET_ANSWER = 4,   /* for a buffer, with an answer that its datagram had no room for */
	TICKET_WAKE = 5,     /* for a connection, whose peer waits for a function */
};

/* Work that waits for frames. It is only a hint: the tick finds what is lost here. */
struct ticket {
	uint16_t kind;
	uint16_t subject;
	uint32_t frames;
};

struct tickets {
	uint32_t head;
	uint32_t tail;
	uint32_t owed;	  /* frames, over all tickets */
	uint32_t coming;  /* blank frames on their way */
	uint32_t overdue; /* as many of them were at the last tick */
	struct ticket ring[NODE_TICKETS];
} CACHE_ALIGNED;

enum detour_state {
	DETOUR_FREE,
	DETOUR_BUSY, /* a CPU is filling or emptying it */
	DETOUR_WAITING,
	DETOUR_DONE,
};

/* The counts are under the lock of the tickets. */
struct detours {
	uint32_t taken;
	uint32_t ended;
	uint32_t states[NODE_DETOURS];
} CACHE_ALIGNED;

/* How the runtime keeps the service ticking, and lets it sleep. */
enum ticker_state {
	TICKER_QUIET,  /* the service sets it at each tick */
	TICKER_BUSY,   /* the runtime has begun something since */
	TICKER_ASLEEP, /* whoever changes it sounds the node's alarm */
};

struct trace_record {
	uint64_t number; /* from 1; 0 while it is being written */
	uint64_t time;
	uint32_t attachment;
	uint16_t violation; /* an enum violation, in place of the line */
	uint16_t violator;  /* an enum handler_kind */
	struct spin_trace_line line;
};

/* `flows` holds a port's slot, and this bit if `flow_sources` has rules for the port. */
#define FLOW_HAS_SOURCES 0x8000U

struct flow_key {
	uint8_t host[16];
	uint16_t source_port; /* 0 for any; ports are in network order */
	uint16_t port;
};

struct connection_key {
	struct spin_address peer;
	uint64_t endpoint;
};

enum directory_action {
	DIRECTORY_STORE = 1,
	DIRECTORY_RECYCLE = 2,
	DIRECTORY_FORWARD = 3,
	DIRECTORY_REPLY = 4,
};

struct directory_entry {
	uint16_t action;
	uint16_t count;	     /* of targets; 0 while nothing has the name to recycle into */
	uint32_t attachment; /* to recycle into; 0 for a stage */
	uint64_t function;   /* its name_id(), or 0 */
	struct wire_call call;
	struct spin_address targets[SPIN_MAX_SENDS];
	uint64_t parameters[SPIN_MAX_CALL_PARAMETERS / 8];
};

struct node_state {
	/* The service writes these, a word at a time. */
	uint16_t port; /* in network order */
	uint16_t generic;
	uint32_t largest_frame; /* that any connection sends */
	uint32_t bell_size;	/* of a datagram that gives the runtime such a frame */
	uint32_t default_slot;
	uint32_t own_heaps[OWN_HEAPS]; /* each is 0 until it has been needed */
	uint32_t rings_address;	       /* in their heap */
	uint32_t detours_are_short;    /* the runtime's, but seldom changed */
	uint32_t scratchpad_size;
	uint32_t directory_edition;    /* odd while entries change */
	uint32_t next_load;	       /* counts the functions that have become resident; never 0 */
	uint32_t is_all_reserved;      /* only jobs have slots */
	uint32_t address_changes;      /* counted after each, in `own_addresses` */
	uint32_t tracing;	       /* the enum trace_kind that any tracer wants, */
	uint8_t tracers[NODE_TRACERS]; /* and that each does */
	struct link links[NODE_LINKS];
	uint64_t listings[NODE_LISTINGS];
	uint32_t attachments[NODE_ATTACHMENTS];	     /* the slot of each */
	uint64_t attachment_names[NODE_ATTACHMENTS]; /* of those that receives may name; else 0 */
	struct slot slots[NODE_SLOTS];
	uint16_t flows[65536];
	uint32_t clock CACHE_ALIGNED;
	uint32_t closing; /* heaps and connections: with any, the tick looks at receives */

	/* The tick writes these. */
	uint32_t ticks CACHE_ALIGNED;
	uint32_t next_tick; /* from now; NO_DEADLINE if nothing is in flight */
	uint32_t ticked_at;
	uint32_t next_heap; /* whose backlog is read first */
	uint32_t census;
	uint32_t census_at;
	struct crowd crowds[NODE_LINKS];

	uint32_t ticker CACHE_ALIGNED; /* an enum ticker_state */
	uint32_t trouble;	       /* packets are being lost or refused: tick faster */
	uint32_t backlog;	       /* a heap has commands that are left to the tick */
	uint32_t news;		       /* a connection needs the service */
	uint32_t wants_heaps[OWN_HEAPS];
	uint32_t has_faulted; /* and so does a slot */
	uint32_t has_loaded;  /* the service sets it, and the next tick moves on what has waited */
	uint32_t uses CACHE_ALIGNED;
	uint16_t faulted[FAULTED_CONNECTIONS];
	uint64_t trace_count CACHE_ALIGNED;
	struct trace_record trace[NODE_TRACE_LINES];
	uint64_t trace_losses[NODE_TRACERS];
	struct meter meters[NODE_ATTACHMENTS];

	uint8_t zeros[SPIN_MAX_SEGMENT]; /* nobody writes them */
	struct tickets tickets;
	struct detours detours;
	struct pool pools[POOLS];
	struct endpoint endpoints[NODE_ENDPOINTS];
	struct heap heaps[NODE_HEAPS];
	struct connection connections[NODE_CONNECTIONS];
	struct send sends[NODE_SENDS];
	struct message messages[NODE_MESSAGES];
	struct receive receives[NODE_RECEIVES];

	/* A descriptor's neighbours in the list that it is on. */
	struct list_node send_nodes[NODE_SENDS];
	struct list_node report_nodes[NODE_MESSAGES];
	struct list_node pending_nodes[NODE_MESSAGES];
	struct list_node posted_nodes[NODE_RECEIVES];

	uint16_t ways[MATCH_STRIPES * MATCH_BUCKETS * MATCH_WAYS] CACHE_ALIGNED;
};

#endif
