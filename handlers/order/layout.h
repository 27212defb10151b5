/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What order.c shares with its application: the tags of its messages, and its region. */
#ifndef SPINET_HANDLERS_ORDER_LAYOUT_H
#define SPINET_HANDLERS_ORDER_LAYOUT_H

#include <stdint.h>

#include <spinet/handler/types.h>

#define ORDER_REGION  0
#define ORDER_COUNTER 1 /* grows when there may be something to deliver */

#define ORDER_MEMBERS 16

/* Numbers and batches are counted modulo this. Credit keeps fewer than that under way. */
#define ORDER_SLOTS 256U

/*
 * A tag has ORDER_OPEN, the key of a view, and then a note. Any message without ORDER_OPEN is the
 * application's.
 */
#define ORDER_OPEN	(1ULL << 63)
#define ORDER_KEY_SHIFT 24
#define ORDER_NOTE	((1ULL << ORDER_KEY_SHIFT) - 1)

enum order_kind {
	ORDER_DATA = 1,		 /* a batch, from its sender to all */
	ORDER_NUMBERED_DATA = 2, /* the sequencer's own, which needs no ORDER_NUMBER */
	ORDER_NUMBER = 3,	 /* from the sequencer, once it has the batch, to the holders */
	ORDER_ACKNOWLEDGE = 4,	 /* from a holder that has both a batch and its number */
	ORDER_ACCEPT = 5,	 /* from the sequencer to all */
};

#define ORDER_MAKE_NOTE(kind, sender, batch, number)                                      \
	((uint64_t)(kind) << 20 | (uint64_t)(sender) << 16 | (batch) % ORDER_SLOTS << 8 | \
	 (number) % ORDER_SLOTS)
#define ORDER_KIND_OF(note)   ((uint32_t)((note) >> 20) % 16)
#define ORDER_SENDER_OF(note) ((uint32_t)((note) >> 16) % ORDER_MEMBERS)
#define ORDER_BATCH_OF(note)  ((uint32_t)((note) >> 8) % ORDER_SLOTS)
#define ORDER_NUMBER_OF(note) ((uint32_t)(note) % ORDER_SLOTS)

/* The word of a number, and that of a batch: a note of no kind, these flags, and a count. */
#define ORDER_ENTRY	  ((1ULL << 20) - 1)
#define ORDER_HAS_NUMBER  (1ULL << 24)
#define ORDER_HAS_DATA	  (1ULL << 25) /* of a batch, whose count is its length */
#define ORDER_IS_ACCEPTED (1ULL << 26) /* of a number, whose count is the acknowledgements */
#define ORDER_COUNT_SHIFT 32

/* They change only while the gate is shut and empty. Sets have a bit for each rank. */
struct order_roles {
	uint32_t self;
	uint32_t sequencer;
	uint32_t members;
	uint32_t holders;    /* the sequencer, and the r members that acknowledge */
	uint32_t resilience; /* r, or less in a small view */
	uint32_t window;     /* bytes of one sender that may be under way */
	uint32_t longest;    /* batch */
	uint32_t zero;
};

/* Where a sender's next batch goes. Only that sender's header handlers use it. */
struct order_cursor {
	uint32_t batch;
	uint32_t offset;
};

/*
 * After this comes a stage of `window` + `longest` bytes for each rank. A batch begins in the first
 * `window` of them and is never split.
 */
struct order_region {
	/*
	 * The tag of the view, with the number of handlers that are inside in place of a note. The
	 * application shuts it by clearing ORDER_OPEN, and owns the region once that number is 0.
	 */
	uint64_t gate;
	uint64_t next_number; /* at the sequencer */
	struct order_roles roles;
	struct spin_address addresses[ORDER_MEMBERS];
	struct order_cursor cursors[ORDER_MEMBERS];
	/* Handlers add to these, and the application zeroes each as it takes a batch. */
	uint64_t numbers[ORDER_SLOTS];
	uint64_t batches[ORDER_MEMBERS][ORDER_SLOTS];
};

#define ORDER_STAGE_AT(roles, rank) \
	(sizeof(struct order_region) + (uint64_t)(rank) * ((roles)->window + (roles)->longest))

#endif
