/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What one CPU knows about the frame at hand. It carries over tail calls; nobody else writes it. */
#ifndef SPINET_BPF_RUN_H
#define SPINET_BPF_RUN_H

#include <stdbool.h>
#include <stddef.h>

#include <internal/counters.h>
#include <internal/state.h>

/* The first three are enum handler_kind. */
enum phase {
	PHASE_HEADER = HANDLER_HEADER,
	PHASE_PAYLOAD = HANDLER_PAYLOAD,
	PHASE_COMPLETION = HANDLER_COMPLETION,
	PHASE_DONE,
};

/* Whether a header handler's verdict asks for the other handlers. */
static inline __attribute__((always_inline, unused)) bool verdict_goes_on(int32_t verdict)
{
	return verdict == SPIN_PROCESS_DATA || verdict == SPIN_CONSUME || verdict == SPIN_PENDING;
}

/* One frame's visit to the node: the part of the run that is zeroed for each. */
struct visit {
	uint16_t connection;
	uint16_t message;
	uint16_t receive;
	uint16_t endpoint;
	uint16_t heap; /* that events are reserved in */
	uint16_t slot;
	uint8_t phase;
	uint8_t stage;
	uint8_t link;	    /* that the frame came from */
	uint8_t ecn;	    /* that it came with, until that is counted */
	uint8_t sink;	    /* for the stage at hand */
	uint8_t is_replay;  /* the packet was made here, or is the one that its message keeps */
	uint8_t is_filling; /* the function at hand makes a segment that leaves */
	uint8_t charged;    /* a bit for each stage whose `spent_ns` is this frame's */

	/* What the handlers did. */
	int32_t verdict;
	uint8_t called;	   /* one has run, and its results are yet to be collected */
	uint8_t failure;   /* an enum spinet_status */
	uint8_t violation; /* an enum violation, until it has been traced */
	uint8_t violator;  /* the enum handler_kind that did it */
	uint8_t status;	   /* of the message, as far as this frame has seen */
	uint8_t broken;
	uint8_t dropped;
	uint8_t asked; /* a header handler has called spin_match() */
	uint8_t intent_count;
	uint8_t event_count;
	uint8_t target_count;
	uint8_t recycle_into; /* the attachment at the one target, or 0 */
	uint8_t is_active;    /* run->active is the message's, and its forwards get the origin */

	/* What is reserved for them. */
	uint8_t sends;
	uint8_t buffers;
	uint8_t rings;
	uint8_t events;
	uint8_t sends_left; /* of what the running handler has declared */
	uint8_t events_left;

	/* What becomes of the frame. */
	uint8_t answers;  /* that a flow's handlers have asked for */
	uint8_t fate;	  /* of a datagram: an enum flow_fate */
	uint8_t replying; /* `out` is ready to go back */
	uint8_t ticketed; /* more frames than this one are wanted */
	uint16_t turn;	  /* the connection that this frame is promised to */
} __attribute__((aligned(8)));

/* The bytes that follow `out`. */
struct cargo {
	struct span source;
	uint64_t offset;
	uint64_t data;
	uint32_t length;
	uint32_t data_length;
	uint32_t heap;
	uint32_t data_heap;
	uint64_t filler; /* its slot, or 0 */
};

/* What a filler needs of its send, which may end while it runs. */
struct filling {
	uint64_t size;
	uint64_t argument;
	uint32_t argument_size;
	uint32_t operation;
};

/* A region that an access has been checked against. */
struct reach {
	struct span span;
	uint64_t size;
	uint32_t heap;
	uint32_t counter;
};

struct noted_intent {
	struct spin_intent intent;
	uint8_t object[SPIN_MAX_OBJECT];
};

struct handler_event {
	uint64_t tag;
	uint64_t value;
};

/* Where a scatter or gather stands. It is here so that no loop carries state on the stack. */
struct strider {
	uint64_t address; /* of the block at hand; for a list, the offset that its entries add to */
	uint64_t stride;
	uint64_t block;
	uint64_t skip;
	uint32_t at; /* in the frame */
	uint32_t end;

	/* For a list. */
	uint64_t table; /* the address of the entry at hand */
	uint64_t table_end;
	uint64_t piece_place;
	uint64_t piece_length;
	uint64_t chunk_address;
	uint32_t table_heap;
	uint8_t is_exact; /* its blocks have a loop of their own */
	uint8_t is_far;	  /* they do not keep to one chunk */
};

/* An accumulate's integers and operator, as masks that spare its loops a branch. */
struct lanes {
	uint64_t tops;	  /* the top bit of each element in a word, */
	uint64_t top_bit; /* and its number in the first */
	uint64_t is_signed;
	uint64_t wants_max;
	uint64_t if_both; /* what a bitwise operator makes of two ones, */
	uint64_t if_one;  /* and of one */
};

/* Where an accumulate stands. */
struct combiner {
	uint64_t address;
	uint32_t from; /* in the segment */
	uint32_t left;
	uint32_t method;  /* an enum method */
	uint32_t is_wide; /* its floating-point numbers are doubles */
	struct lanes lanes;
	uint64_t terms[4]; /* room for the steps of one piece */
};

/* The region that a function reached last, in this run of its program. */
struct known_region {
	struct reach reach;
	uint32_t number;
	uint32_t rights; /* that it has been found to have; 0 if there is none */
};

struct run {
	struct counters counters; /* first, where the service reads it */
	struct visit visit;

	/* The frame as it came. */
	struct wire_header in;
	struct path path; /* back to its sender; from depart on, that of the packet that leaves */
	uint32_t ip_at;
	uint32_t udp_at;
	uint32_t udp_length;
	uint32_t payload_at;
	uint32_t payload_length;
	uint32_t segment_length; /* which is more, where a receive truncates the message */
	uint64_t payload_offset;
	uint64_t emitted_before; /* by its message, when the segment was claimed */

	/* Where a flow's last datagram went, and 1 + the node's `address_changes` before that. */
	uint64_t own_address[2];
	uint64_t own_address_edition;

	struct wire_header out;
	struct cargo cargo;
	struct filling filling;

	uint64_t may_emit;    /* bytes, in this run of a handler */
	uint64_t began_ns;    /* of the function at hand, or 0 if it is not timed */
	uint64_t spent_ns[4]; /* by stage, of a budget */

	/* Arguments that are too large for registers. */
	struct event event;
	struct send_plan plan;
	struct reach reach;
	struct known_region known_region;
	struct spinet_atomic atomic; /* its `value` becomes the old one */
	struct strider strider;
	struct combiner combiner;
	struct command command;
	struct connection_key connection_key;
	struct flow_key flow_key;
	struct peer_key peer_key;
	uint64_t best_rank;
	uint32_t next_tick;
	uint32_t heaps_left; /* whose commands are to be read, from the visit's on */

	struct wire_active active;
	uint32_t targets[SPIN_MAX_SENDS]; /* the connections that the output leaves by */
	struct handler_event events[SPIN_MAX_EVENTS];
	struct noted_intent intents[SPIN_MAX_SENDS];
};

/* All that a handler can write. It is a map of its own, so that the run is out of its reach. */
struct workspace {
	struct spin_arguments arguments;
	struct spin_header header;
	struct spin_payload payload;
	struct spin_completion completion;
	uint8_t header_data[SPIN_MAX_HEADER_DATA + SPIN_MAX_OBJECT];
	uint8_t parameters[SPIN_MAX_CALL_PARAMETERS];
	uint8_t bytes[2 * SPIN_MAX_SEGMENT]; /* twice, so that a masked offset and length fit */
	uint8_t work[2 * SPIN_WORK_SIZE];
};

_Static_assert(offsetof(struct workspace, parameters) ==
		       offsetof(struct workspace, header_data) + SPIN_CALL_PARAMETERS_AT,
	       "compiled functions know where they are");

#endif
