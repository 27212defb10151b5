/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The descriptors of the transport: connections, sends, incoming messages and receives. */
#ifndef SPINET_INTERNAL_TRANSFER_H
#define SPINET_INTERNAL_TRANSFER_H

#include <stdint.h>

#include <internal/queues.h>
#include <internal/wire.h>
#include <spinet/handler/types.h>

/*
 * The frames of one connection that go round at once on a short path, and the longest burst on any.
 * A driver handles 64 before it sends any, so with fewer than twice that the two hosts work in
 * turns. A veth's ring holds 256, over all senders.
 */
#define WINDOW 128

/* Bitmaps of segments are rings: word N of a message is at N modulo this, and nothing slides. */
#define SPAN_WORDS (WIRE_SPAN / 64)

struct list {
	uint16_t head;
	uint16_t tail;
};

struct list_node {
	uint16_t previous;
	uint16_t next;
};

/* All that a frame's headers are made from, in network order. */
struct path {
	uint16_t to_mac[3];
	uint16_t from_mac[3];
	uint16_t from_port;
	uint16_t to_port;
	uint32_t from[4]; /* IPv4 as ::ffff:a.b.c.d */
	uint32_t to[4];
	uint16_t vlan;	    /* the tag's control word, or 0 for none */
	uint16_t unbatched; /* the peer runs generic XDP, which a veth hands a GSO batch whole */
	uint32_t ipv6;
} __attribute__((aligned(8)));

enum connection_state {
	CONNECTION_FREE,
	CONNECTION_SPARE,      /* ready for a handler to take */
	CONNECTION_CONNECTING, /* sends wait, while the service shakes hands */
	CONNECTION_OPEN,
	CONNECTION_CLOSED, /* the tick fails all that it carries */
};

/* What a peer's host may do beyond sending. */
enum grant {
	GRANT_CALL = 1,
	GRANT_DIRECTORY = 2,
	GRANT_HOLD = 4,
};

enum send_state {
	SEND_WAITING, /* for a place; it has no sequence number yet */
	SEND_OPENING, /* it holds a place, by which the receiver finds the message */
	SEND_OPEN,    /* it knows the receiver's handle */
	SEND_STATES = 4,
};

enum send_queue {
	QUEUE_NONE,
	QUEUE_WAITING, /* for a place, in sending order */
	QUEUE_ACTIVE,  /* open, with segments to send */
	QUEUE_URGENT,  /* open, and owing a probe */
	QUEUE_PARKED,  /* gets beyond the connection's limit, or their target's room */
	SEND_QUEUES = 8,
};

enum stuck_reason {
	STUCK_FOR_TURN = 1,
	STUCK_FOR_ROOM = 2,
	STUCK_BEFORE_ABORTS = 4, /* and handlers' sends that have failed wait behind it */
};

/* Runs of handlers, and the time that they took. Both grow only while a tracer asks for times. */
struct timed {
	uint64_t runs;
	uint64_t ns;
};

struct connection {
	/* The service writes these before `state`, which it stores with release. */
	uint32_t handle; /* its index, and above that an epoch */
	uint32_t state;
	uint64_t key;
	uint64_t peer_key;
	uint32_t peer_handle;
	uint16_t endpoint;
	uint16_t slot; /* of the attachment that applies; changes at any time */
	uint16_t largest_segment;
	uint8_t link;
	uint8_t close_status;
	uint8_t grants; /* change at any time */

	/* The rest is under the connection's lock. First, what it sends. */
	uint32_t next_sequence;
	uint32_t peer_turn;	      /* the newest that a report has named */
	uint64_t taken;		      /* a bit for each place that a send holds */
	uint64_t due;		      /* and for those of them with something to send */
	uint32_t demand[SEND_STATES]; /* frames that the sends in each state could use */
	struct list queues[SEND_QUEUES];
	struct list reports;
	uint16_t urgent_count; /* on `reports` and QUEUE_URGENT, which need no room in the window */
	uint16_t in_flight;
	uint16_t handler_sends; /* unfinished */
	uint16_t gets;		/* unfinished ones that need a reply, and are not parked */
	uint16_t promised;	/* frames that tickets ask for */
	uint16_t unit;		/* that the peer last wanted segments cut at, or 0 */
	uint16_t largest_cut;	/* of any send: `largest_segment` may have shrunk since */
	uint8_t stuck;	    /* why the peer waits for `peer_turn`; later messages would bounce */
	uint8_t hurried;    /* and that one has been repeated for it */
	uint8_t open_first; /* new and open messages take turns */

	/* Its congestion control; see bpf/congestion.h. */
	uint8_t calm;	 /* rounds since the window was cut */
	uint32_t rtt_us; /* smoothed; 0 until it has been measured */
	uint32_t rtt_spread_us;
	uint32_t least_rtt_us;
	uint16_t window;       /* frames that may be in flight; 0 until the first send */
	uint16_t burst;	       /* frames sent ahead of the answers that pace them */
	uint16_t timed;	       /* the send whose packet is being timed, or 0 */
	uint16_t lost;	       /* frames, in this round */
	uint8_t marks_seen;    /* the peer's `marks` when the round began */
	uint8_t least_rtt_at;  /* in seconds */
	uint8_t queued_rounds; /* in a row, up to 2 */
	uint8_t recovering;    /* the last round cut the window */
	uint8_t clones; /* in this round a frame has come that cannot grow; written with no lock */
	uint8_t suspicion; /* rounds for which the path is still taken to lose packets */

	/* What it receives. */
	uint32_t turn;
	uint32_t faulted_at; /* the `since` of that message; see summon() */
	uint8_t marks;
	uint8_t opening;      /* a CPU is running the header handlers of `turn` */
	uint8_t refused_turn; /* that one has been told "not now" for want of room */
	uint8_t overtaken;    /* a later one has bounced, so its sender waits to hear of the turn */
	uint8_t counted_in;   /* the last census that it sent in */

	uint8_t heard;		 /* since the tick last looked */
	uint8_t promised_afresh; /* in this tick */
	uint32_t heard_at;
	uint32_t seen_at_tick;

	uint64_t messages_sent;
	uint64_t messages_received;
	uint64_t segments_sent;
	uint64_t segments_received;
	uint64_t repeats;
	uint64_t bytes_sent;
	uint64_t bytes_received;

	struct path path; /* the service changes it, `link` and `largest_segment` at any time */
	struct spin_address peer; /* written by whoever makes it CONNECTING */

	/* By sequence number modulo WIRE_PLACES. */
	uint16_t send_places[WIRE_PLACES];
	uint16_t message_places[WIRE_PLACES];

	/* Atomics. */
	uint64_t drops;
	struct timed timed_handlers;
} CACHE_ALIGNED;

/* The tick's view of a descriptor: it asks the peer when nothing has happened for a while. */
struct timer {
	uint32_t deadline;
	uint16_t backoff;
	uint16_t progressed;
};

/* What a forward is a copy of. */
enum following {
	FOLLOWS_NOTHING,
	FOLLOWS_INPUT,	/* its parent's segments, as they are done */
	FOLLOWS_OUTPUT, /* the same or what is emitted; but the last byte only after a completion */
};

/* Where a send's bytes come from, and who learns how it ends. It does not change after launch. */
struct send_plan {
	struct wire_envelope envelope;
	struct span source;
	uint64_t size; /* of `source`, where that is what a filler reads or where an answer goes */
	uint64_t data; /* the address of the header data */
	uint64_t argument;
	uint32_t argument_size;
	uint16_t filler; /* the slot of the function that makes each segment, or 0 */
	uint16_t tally;
	uint32_t operation;
	uint16_t heap;	    /* of the source, and of the counter and events */
	uint16_t data_heap; /* of the header data */
	uint16_t buffer;    /* of the node's, which the send frees */
	uint16_t parent;    /* the message that waits for it, and outlives it */
	uint8_t output;	    /* its number there */
	uint8_t follows;    /* an enum following */
	uint8_t counter;
	uint8_t window;
};

/* Under its connection's lock, from launch until `connection` is 0 again. */
struct send {
	uint32_t connection;
	uint32_t sequence;
	struct send_plan plan;
	uint64_t ready; /* bytes */

	/* Segments. */
	uint32_t base; /* the first that is not acknowledged */
	uint32_t segments;
	uint32_t ready_segments;
	uint32_t limit;
	uint32_t furthest; /* one past the highest that was ever sent */
	uint32_t sweep;	   /* those from here to `sweep_end` that are not acknowledged are lost */
	uint32_t sweep_end;
	uint32_t mark_end; /* `furthest` at `mark_serial` */

	/* Packets. Those after `answered` are in flight. */
	uint32_t serial;
	uint32_t answered;
	uint32_t mark_serial;
	uint32_t rewound_serial; /* a refusal of a packet up to here is old news */
	uint32_t timed_serial;
	uint32_t timed_at; /* microseconds */
	struct timer timer;
	uint32_t stalled_for;	 /* milliseconds of trying with no progress */
	uint32_t stalled_turn;	 /* the `peer_turn` that it last waited behind */
	uint32_t turned_away_at; /* first, if this get `was_turned_away` */

	uint16_t message;
	uint16_t reply; /* the message that answers this get, and that will end it */
	uint16_t segment_size;
	uint16_t unit;	    /* see unit_of() */
	uint16_t demand;    /* its share of the connection's `demand` */
	uint16_t in_flight; /* and of its `in_flight` */
	uint16_t missing;   /* at most so many are left for the sweep to repeat */
	uint8_t window;	    /* its plan's, or less; see spare_clones() */
	uint8_t state;
	uint8_t queue;
	uint8_t fruitless;   /* sweeps since the last progress */
	uint8_t tail_probes; /* to send when it has nothing else */
	uint8_t timed_out;   /* since `timed_at` */
	uint8_t asked;	     /* a probe that opens it is in flight */
	uint8_t owes_probe;
	uint8_t held;	 /* the enum wire_state that stops it, or 0 */
	uint8_t started; /* the receiver has taken segments, or would */
	uint8_t status;	 /* why it is being aborted */
	uint8_t was_turned_away;
	uint8_t lacks_frames; /* to open without asking; see admit_send() */
	uint8_t data_fits;    /* its segments are cut short, to leave room for its header data */

	uint64_t acknowledged[SPAN_WORDS];
} CACHE_ALIGNED;

/* A message meets up to three functions, in this order. */
enum stage_kind {
	STAGE_NAMED,	/* the library's that its sender named */
	STAGE_ATTACHED, /* its connection's */
	STAGE_RECEIVE,	/* the one that its receive named */
	STAGES,
};

struct stage {
	uint16_t slot;
	uint16_t store; /* the buffer or ring that its forwards read, or 0 */
	uint8_t active; /* its payload and completion handlers run */
	uint8_t zero[3];
};

/* Where the last stage's deposits go. */
enum sink {
	SINK_NONE,
	SINK_RECEIVE,
	SINK_DISCARD,
	SINK_ONWARD, /* nowhere: the payload itself goes on */
};

/* A receive's header handler runs once a message has been matched, and before its segments. */
enum greeting {
	GREETING_NONE,
	GREETING_DUE,
	GREETING_RUNNING,
	GREETING_FAULTED, /* the receive's function is not resident */
};

/* Forwards free the ring that they read in steps of this size. */
#define FREED_SHIFT 15

/* With the bytes that are ready for a forward: there are no more. */
#define READY_IS_ALL (1ULL << 63)

/* A send that a message waits for. */
struct output {
	uint32_t freed; /* steps; only that send writes it */
	uint16_t send;
	uint8_t first; /* its hosts' bits in `missed` */
	uint8_t hosts;
};

/* A handler runs between claim and commit; only `done` is ever reported. */
struct segment_word {
	uint64_t claimed;
	uint64_t done;
};

/*
 * An incoming message. It belongs to the CPU that opens it until it is published, and is under its
 * connection's lock from then until `connection` is 0 again.
 */
struct message {
	uint32_t connection;
	uint32_t sequence;
	struct wire_envelope envelope;

	/* Segments. */
	uint32_t base;	 /* the first that is not done */
	uint32_t latest; /* the `index` of the last packet: reports tell of the segments near it */
	uint32_t segments;
	uint32_t limit;
	uint32_t serial;
	uint16_t send;
	uint16_t segment_size;

	uint16_t holds; /* claims, the opener and the matcher: it cannot complete before they end */
	uint16_t receive;
	uint16_t endpoint;
	uint8_t sink;
	uint8_t in_order;
	uint8_t published;
	uint8_t waiting;	 /* for a receive */
	uint8_t flow_controlled; /* its sender has been held back */
	uint8_t reporting;	 /* it is on the connection's `reports` */
	uint8_t completing;
	uint8_t completed;
	/*
	 * A failure here does not stop the forwards of STAGE_NAMED: one host's refusal must not
	 * cost its subtree the broadcast. So `status` ends the work here, and `broken` the
	 * transfer.
	 */
	uint8_t status;
	uint8_t broken;
	uint8_t cause;
	uint8_t output_count;
	uint8_t outputs_live;
	uint8_t relays;	 /* how many of the outputs, the first ones, are STAGE_NAMED's */
	uint16_t listed; /* 1 + the endpoint whose `pending` it is on, under that lock; or 0 */

	uint16_t buffer; /* of the node's, in which its one segment waits for a receive */
	uint16_t get;	 /* the send that it answers */
	uint8_t is_buffered;
	uint8_t greeting;
	uint8_t has_answer;
	uint8_t debt;	     /* for packets over a budget, with no lock; see bpf/timing.h */
	uint32_t offset;     /* in the buffer of a receive that appends, in APPEND_UNITs */
	uint32_t faulted_at; /* for its receive's function; see summon() */

	uint8_t emitter;    /* the stage whose function emits its output, or 0 */
	uint8_t is_awaited; /* its sender holds later messages back until it hears of this one */

	uint64_t answer;
	uint64_t placed;  /* its length, unless its receive truncates it */
	uint64_t most;	  /* neither it nor what its attached function emits can be longer */
	uint64_t emitted; /* its handlers run one at a time, and write this with no lock */
	uint64_t ready;	  /* bytes, for the forwards that follow its input */
	uint64_t output;  /* and for those that follow its output */
	uint64_t match_tag;
	uint64_t dropped;
	uint64_t missed;
	struct wire_call call;
	struct timer timer;
	struct stage stages[4]; /* STAGES, rounded up */
	struct output outputs[SPIN_MAX_SENDS];
	struct segment_word words[SPAN_WORDS];
} CACHE_ALIGNED;

enum receive_state {
	RECEIVE_CLOSED,	 /* it takes no further message */
	RECEIVE_SEEKING, /* among the pending ones */
	RECEIVE_POSTED,
};

/* Under the lock of its endpoint's matching; a message that has taken it reads it freely. */
struct receive {
	struct receive_command plan;
	uint64_t rank; /* in the order of posting, and below that its own index */
	/* Bytes that the application has taken from a stream's ring, or that were appended. */
	uint64_t consumed;
	uint64_t function;
	uint32_t operation;
	uint32_t from;
	uint32_t way;  /* that it is posted in, or NO_WAY */
	uint16_t heap; /* 0 while it is free */
	uint16_t message;
	uint16_t users; /* the last of them frees it, once it is closed */
	uint16_t pattern;
	uint16_t counter;
	uint8_t state;
	uint8_t status; /* why a persistent one was closed */
	uint8_t cancelled;
};

#endif
