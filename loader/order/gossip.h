/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What members tell one another outside the normal path. A bulletin is all of its sender's state
 * that matters to others, so it does no harm to lose or delay one. Sets have a bit for each rank.
 */
#ifndef SPINET_ORDER_GOSSIP_H
#define SPINET_ORDER_GOSSIP_H

#include "../../handlers/order/layout.h"

#define GOSSIP_VERSION 1

enum gossip_tag {
	TAG_BULLETIN = 1,
	TAG_REPEAT = 2,
};

/* What all members must agree on. */
struct terms {
	uint32_t count;
	uint32_t resilience;
	uint64_t silence; /* in nanoseconds, like every time */
	struct spin_address hosts[ORDER_MEMBERS];
	uint32_t spellings[ORDER_MEMBERS]; /* a hash of each host's name, in lower case */
};

/* One attempt to make a view. */
struct ballot {
	uint64_t number; /* a round times ORDER_MEMBERS, and the leader's rank */
	uint64_t leader; /* its incarnation: a leader that restarts may use a number again */
};

struct view {
	uint64_t number; /* of its ballot; 0 for none */
	uint64_t origin; /* random, and the same in all views of a group */
	uint16_t members;
	uint16_t holders;
	uint16_t sequencer;
	uint16_t zero;
};

/* A view, and the history that it begins with. */
struct plan {
	struct view view;
	uint64_t tail; /* the source has the bytes from here */
	uint64_t end;
	uint16_t source;
	uint16_t joined;
	uint32_t is_change; /* that the application is told of */
};

/* How far a member has come with its ballot. */
enum step {
	STEP_STOPPED, /* it has none, or has given it up */
	STEP_PROMISED,
	STEP_FETCHING,
	STEP_READY,
	STEP_INSTALLED,
	STEP_RUNNING,
};

/* Of one sender, since the view began. */
struct amount {
	uint64_t batches;
	uint64_t bytes;
};

struct bulletin {
	uint64_t version;     /* first, in every version */
	uint64_t incarnation; /* random, and not 0 */
	uint64_t addressee;   /* the incarnation that it has last heard of */
	uint64_t serial;
	uint16_t rank;
	uint16_t hears;
	uint16_t invited; /* to the ballot */
	uint8_t step;
	uint8_t has_run; /* in any view */
	uint8_t has_left;
	uint8_t zero[7];
	struct ballot ballot; /* the highest that it has promised */
	struct view view;     /* the last that it has installed */
	struct plan plan;

	/* Positions in the history. */
	uint64_t tail;	 /* the oldest that it offers */
	uint64_t agreed; /* its progress counter */
	uint64_t end;	 /* from `agreed` on, a later view may yet replace them */
	uint64_t fetch_from;
	uint64_t fetched; /* bytes from there */

	struct amount credit; /* how far the addressee may send in `view` */
	struct terms terms;
};

/* Bytes of the history follow. */
struct repeat {
	struct ballot ballot;
	uint64_t position;
};

#endif
