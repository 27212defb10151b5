/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The constants and structures of the handler API. Include <spinet/handler.h>, not this. */
#ifndef SPINET_HANDLER_TYPES_H
#define SPINET_HANDLER_TYPES_H

#include <stdint.h>

#include <spinet/status.h>

#define SPIN_API_VERSION 1

#define SPIN_MAX_SEGMENT	  4096 /* no segment or datagram is longer */
#define SPIN_MAX_HEADER_DATA	  1024 /* bytes that a sender may give the header handler */
#define SPIN_MAX_OBJECT		  256  /* for spin_read(), spin_write() and spin_send() */
#define SPIN_MAX_UNIT		  1024
#define SPIN_WORK_SIZE		  4096 /* bytes in the work area */
#define SPIN_MAX_SENDS		  16 /* in one run of a handler; also the forwards of one message */
#define SPIN_MAX_EVENTS		  8  /* in one run of a handler */
#define SPIN_MAX_LOOP		  65536
#define SPIN_MAX_BRANCH_HOSTS	  64 /* in a subtree, with its head */
#define SPIN_MAX_MESSAGE_STATE	  1024
#define SPIN_MAX_CONNECTION_STATE 4096
#define SPIN_MAX_ATTACHMENT_STATE 1048576
#define SPIN_MAX_CALL_PARAMETERS  512
#define SPIN_MAX_EMITTED_PER_BYTE 8
#define SPIN_MAX_EMITTED_EXTRA	  4096

/* The length of a message that a function is still emitting. */
#define SPIN_UNKNOWN_LENGTH UINT64_MAX

/* What handlers and calls return. */
enum spin_verdict {
	SPIN_VIOLATION = -2, /* a call was refused, and the message fails */
	SPIN_FAIL = -1,	     /* any handler: fail the message */
	SPIN_SUCCESS = 0,
	SPIN_PROCESS_DATA = 0, /* header: run the other handlers, with a matching receive */
	SPIN_DROP = 1,	       /* header: refuse the message; payload: count the segment dropped */
	SPIN_DEPOSIT = 2, /* header: store it in a matching receive, with no further handlers */
	SPIN_CONSUME = 3, /* header: run the other handlers, and take no receive */
	SPIN_PENDING = 4, /* header: let it wait until a receive matches; then process it */
};

enum spin_loop_verdict {
	SPIN_CONTINUE = 0,
	SPIN_BREAK = 1,
};

/* The regions that a message brings with it. The application's own are 0 to 63. */
#define SPIN_RECEIVE  0x100U /* the buffer of the matched receive */
#define SPIN_ARGUMENT 0x101U /* what a receive or a send gave its function; read-only */
#define SPIN_SEND     0x102U /* the buffer of the send whose segment a filler makes; read-only */

/* The parts of the node's scratchpad that an active message or its stage names. */
#define SPIN_VECTOR_A 0x110U /* read-only; it is the payload, too */
#define SPIN_VECTOR_B 0x111U /* read-only */
#define SPIN_VECTOR_C 0x112U /* where the output goes */

/* An endpoint somewhere. */
struct spin_address {
	uint8_t host[16];  /* IPv6, or IPv4 as ::ffff:a.b.c.d */
	char endpoint[32]; /* padded with zeros; empty means the name of the endpoint at hand */
	uint16_t port;	   /* in the CPU's byte order; 0 means this node's */
	uint16_t zero[3];
} __attribute__((aligned(8)));

/* In place of an address: whoever sent the message at hand. */
#define SPIN_SENDER ((const struct spin_address *)0)

struct spin_header {
	uint64_t length;	    /* of the whole message, or SPIN_UNKNOWN_LENGTH */
	uint64_t tag;		    /* 0 on a flow */
	uint32_t data_length;	    /* of the header data: see spin_header_data() */
	uint32_t hops;		    /* how often it has been forwarded */
	struct spin_address source; /* on a flow, its endpoint is empty */
	uint32_t operation;	    /* the sub-operation of an active message or a stage, or 0 */
	uint32_t zero;
};

struct spin_payload {
	uint64_t offset; /* of the segment in its message */
	uint32_t length; /* never 0 */
	uint32_t zero;
};

struct spin_completion {
	uint64_t dropped;	  /* bytes that a payload handler dropped, or the receive cut off */
	uint32_t status;	  /* an enum spinet_status: SPINET_OK, or why it was aborted */
	uint32_t flow_controlled; /* 1 if the sender was held back, for want of a receive or room */
};

/*
 * Equal blocks in a region, and the bytes of the segment that fill them. The first block begins at
 * `offset`, but its first `skip` bytes belong to an earlier segment. The last may be cut short.
 */
struct spin_blocks {
	uint64_t offset;
	int64_t stride; /* from one block's start to the next one's */
	uint64_t block; /* bytes in a block */
	uint64_t skip;
	uint32_t from; /* in the segment */
	uint32_t length;
};

/* The same for blocks that a table lists. Each begins at `offset` plus the offset of its entry. */
struct spin_list {
	uint64_t offset;
	uint64_t table; /* of the first block's entry, in `table_region`; aligned to 8 bytes */
	uint64_t block; /* bytes in each, with entries of int64_t; or 0, with struct spin_piece */
	uint64_t skip;
	uint32_t from;
	uint32_t length;
	uint32_t table_region;
	uint32_t zero;
};

struct spin_piece {
	int64_t offset;
	uint64_t length; /* never 0 */
};

/*
 * A subtree below this host. The hosts of a tree are numbered from 0, its head, so that each
 * subtree is a run of numbers with its own head first. The origin learns by number who missed the
 * message.
 */
struct spin_branch {
	uint32_t first; /* the number of the subtree's head: 1 or more */
	uint32_t hosts; /* how many it has, with its head */
	uint32_t data_offset;
	uint32_t data_length; /* the part of the header data that goes with it */
};

/* The two ends of a put or a get. */
struct spin_transfer {
	uint64_t offset; /* in `region`, here */
	uint64_t remote_offset;
	uint64_t length;
	uint32_t region;
	uint32_t remote_region;
	uint32_t counter; /* gains 1 when the bytes have arrived; 0 for none */
	uint32_t zero;
};

/* The most that one run emits: `per_byte` for each byte of its segment, and `extra`. */
struct spin_emission {
	uint32_t per_byte;
	uint32_t extra;
};

/* A number for each handler. */
struct spin_most {
	uint32_t header;
	uint32_t payload;
	uint32_t completion;
};

#endif
