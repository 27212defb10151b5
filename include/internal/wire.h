/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What follows the UDP header. docs/wire.md tells how it is used. All is little-endian. */
#ifndef SPINET_INTERNAL_WIRE_H
#define SPINET_INTERNAL_WIRE_H

#include <stdbool.h>
#include <stdint.h>

#include <spinet/handler/types.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire's fields are read in place");

#define WIRE_VERSION 1

#define WIRE_PLACES	 64 /* messages of a connection whose handle the sender does not yet know */
#define WIRE_SPAN	 1024 /* segments that may be sent, from the word of the first missing one */
#define WIRE_EAGER	 16   /* a message of more segments asks before it sends any */
#define WIRE_SHORT_GET	 8    /* bytes, which come back in its last report */
#define WIRE_MAX_HOPS	 16
#define WIRE_MIN_SEGMENT 512
#define WIRE_MAX_SEGMENT 3072
#define WIRE_MAX_LENGTH	 (1ULL << 40)

enum wire_kind {
	/* From a message's sender. Each of the first three can open the message. */
	WIRE_SEGMENT = 1,
	WIRE_PROBE = 2,	 /* asks for a report */
	WIRE_ABORT = 3,	 /* fails the message, unless it has completed */
	WIRE_FORGET = 4, /* the report of its failure has arrived */
	/* From its receiver. */
	WIRE_REPORT = 5,
	/* This kind and all above it are those of control.h, and go to the node service. */
	WIRE_CONTROL = 16,
};

enum wire_operation {
	WIRE_SEND = 0,	  /* `region` is the space that it is matched in */
	WIRE_RECYCLE = 1, /* a send within a node; `function` is the number of an attachment */
	WIRE_PUT = 2,	  /* `tag` is the offset in `region` */
	WIRE_GET = 3,	  /* the same, with the length as header data */
	WIRE_ATOMIC = 4,  /* the same, with a struct spinet_atomic */
	WIRE_REPLY = 5,	  /* to the get whose handle is `region`, and whose sequence is `tag` */
	WIRE_ACTIVE = 6, /* a send whose header data is a struct wire_active, and then parameters */
};

enum wire_state {
	WIRE_EARLY = 1,	    /* not opened: out of turn, or cut at the wrong unit */
	WIRE_BUSY = 2,	    /* not now: no room. Ask again later. */
	WIRE_PENDING = 3,   /* opened, and waiting for a receive */
	WIRE_RECEIVING = 4, /* opened; see `index`, `done` and `limit` */
	WIRE_ENDED = 5,	    /* completed, with all that it was forwarded to; see `status` */
	WIRE_READY = 6,	    /* about no message: the one at `turn` may come again at once */
};

enum wire_flag {
	WIRE_QUIET = 1,	     /* this segment needs no report: a later one will ask */
	WIRE_OPEN_ENDED = 2, /* `length` is only a bound, and more follows this segment */
	WIRE_SEALED = 4,     /* it was open-ended, and `length` is now the true one */
};

/* Every packet of a message repeats this, so that any of them can open it. */
struct wire_envelope {
	uint64_t length;
	uint64_t tag;
	uint32_t function;    /* the low bits of a name_id(), or 0 */
	uint16_t data_length; /* bytes of header data between this header and the payload */
	uint16_t region;
	uint8_t operation;
	uint8_t hops;
	uint8_t flags;
	uint8_t queue; /* by how much its round trips exceed their least; see queue_us() */
	uint16_t function_high;
	uint16_t unread; /* any value: a sender may use it to steer the UDP checksum */
};

/* Bytes of a node's scratchpad. With a length of 0 there is none. */
struct wire_vector {
	uint32_t offset;
	uint32_t length;
};

enum wire_vector_name {
	VECTOR_A,
	VECTOR_B,
	VECTOR_C,
	VECTORS,
};

/* What a function is called with, beside its payload and its parameters. */
struct wire_call {
	struct wire_vector vectors[VECTORS];
	uint32_t operation;
	uint32_t parameters_size;
};

enum active_flag {
	ACTIVE_HAS_ENTRY = 1,
	ACTIVE_REPLIES = 2, /* where no entry applies, the output goes to the origin */
};

/* A forward of an active message has only the origin. So may one that recycles. */
struct wire_active {
	struct spin_address origin; /* the first stage ignores it, and takes the sender */
	struct wire_call call;
	uint32_t onward; /* from an endpoint to itself: its connection that the output leaves by */
	uint8_t entry;
	uint8_t flags;
	uint8_t zero[2];
};

/* A report is a snapshot, so it does no harm to lose, repeat or delay one. */
struct wire_report {
	union {
		uint64_t done[2]; /* WIRE_RECEIVING: a bit for each segment, in words of 64 */
		uint16_t unit;	  /* WIRE_EARLY: what `segment_size` must be a multiple of, or 0 */
		struct {	  /* WIRE_ENDED */
			uint64_t missed; /* a bit for each host of the subtree without it */
			uint64_t answer; /* to an atomic or a short get; else see wire_culprit() */
		};
	};
	union {
		uint32_t limit;	     /* WIRE_RECEIVING: the first segment with no room yet */
		uint32_t has_answer; /* WIRE_ENDED */
	};
	uint32_t turn; /* the sequence number that the receiver opens next */
	uint8_t state;
	uint8_t status;
	union {
		uint8_t cause;	 /* WIRE_ENDED: the first failure further on, if any */
		uint8_t skipped; /* WIRE_RECEIVING: words from that of `index` to `done` */
	};
	uint8_t queue;	 /* the longest that the link's senders have seen, if it has several */
	uint8_t marks;	 /* counts the connection's packets that came with ECN's mark */
	uint8_t grant;	 /* frames that the connection may have in flight on a short path */
	uint16_t unread; /* as in the envelope */
};

struct wire_header {
	uint8_t version;
	uint8_t kind;
	uint16_t segment_size; /* that of the packet that opened the message counts */
	uint32_t connection;   /* the addressee's handle, which includes an epoch */
	uint64_t key;	       /* chosen by the addressee */
	uint32_t sequence;     /* of the message on its connection */
	uint16_t send;	       /* the sender's handle for it */
	uint16_t message;      /* the receiver's, or 0 while the sender does not know it */
	uint32_t serial;       /* counts a send's packets; a report echoes the newest seen */
	uint32_t index;	       /* of the segment; in a report, of the first that is not done */
	union {
		struct wire_envelope envelope;
		struct wire_report report;
	};
};

_Static_assert(sizeof(struct wire_header) == 64, "1,408 bytes of payload must fit an MTU of 1,500");

/* Whether an operation finds its receive by matching. The others say where their bytes go. */
static inline bool is_matched(uint32_t operation)
{
	return operation <= WIRE_RECYCLE || operation == WIRE_ACTIVE;
}

/*
 * Where a message failed further on: how many forwards away, and by which. `branch` has a digit for
 * each forwarder, the nearest lowest, whose base is the number of that one's forwards.
 */
static inline uint64_t wire_culprit(uint8_t distance, uint64_t branch)
{
	return (uint64_t)distance << 32 | (branch < UINT32_MAX ? branch : UINT32_MAX);
}

#define NAME_ID_BITS 48

/* How a function's name travels: its 32-bit FNV-1a, never 0, below the top of its 64-bit one. */
static inline uint64_t name_id(const char *name)
{
	uint32_t low = 2166136261U;
	uint64_t high = 14695981039346656037ULL;

	for (; *name; name++) {
		low = (low ^ (uint8_t)*name) * 16777619U;
		high = (high ^ (uint8_t)*name) * 1099511628211ULL;
	}
	return high >> NAME_ID_BITS << 32 | (low ? low : 1);
}

static inline uint64_t envelope_function(const struct wire_envelope *envelope)
{
	return (uint64_t)envelope->function_high << 32 | envelope->function;
}

static inline void envelope_name_function(struct wire_envelope *envelope, uint64_t name)
{
	envelope->function = (uint32_t)name;
	envelope->function_high = (uint16_t)(name >> 32);
}

#endif
