/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One member's part of a collective: sends and receives that counters chain together, so that its
 * node can carry them all out by itself.
 *
 * Every plan has a roll call. It goes up a tree that is the same for all collectives, whatever
 * their arguments, so members that disagree still meet there. Rank 0 then sends a release down that
 * tree. Short data travels with these two. Long data has a tree of its own, and a second wave up
 * the roll call's says that all of it has arrived.
 */
#ifndef SPINET_GROUP_PLAN_H
#define SPINET_GROUP_PLAN_H

#include "group/call.h"
#include "group/tree.h"

/* A plan numbers its counters from 1. */
enum plan_counter {
	COUNTER_MAIN = 1, /* what the roll call's tree waits for */
	COUNTER_PACE,	  /* sends that have ended */
	COUNTER_FIRST_CHUNK,
	PLAN_COUNTERS = COUNTER_FIRST_CHUNK + MOST_CHUNKS,
};

struct step {
	uint64_t address; /* in the heap */
	uint64_t length;
	uint64_t tag;
	uint32_t rank;
	uint16_t threshold; /* it starts when `trigger` has gained this much; with 0, at once */
	uint8_t trigger;
	uint8_t counter; /* gains 1 when a receive has succeeded, or a send has ended; or 0 */
	bool is_receive;
	bool combines;
};

struct plan {
	/* The caller sets these. The addresses are in the heap. */
	struct call call;
	uint64_t number;
	struct costs costs;
	const char *hops; /* the group's */
	uint32_t size;
	uint32_t rank;
	uint64_t source; /* this member's operands or block; the blocks that a root scatters */
	uint64_t target; /* what a member receives in, or combines in */

	struct step *steps; /* the caller frees them */
	uint32_t count;
	uint32_t capacity;
	uint16_t gains[PLAN_COUNTERS]; /* that the steps so far bring each counter */
	bool is_incomplete;	       /* for want of memory */
};

/* Whether this member's part of a reduction begins with its operands at `target`. */
bool plan_needs_operands(const struct plan *plan);

/* A bound on the messages that can reach one member before it calls. All members find the same. */
uint32_t plan_most_waiting(const struct plan *plan);

/* Returns false if there is no memory for the steps. */
bool plan_make(struct plan *plan);

#endif
