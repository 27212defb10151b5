/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A member of an ordered group, but for its handlers. It has no thread, clock or endpoint, so that
 * the simulator can run it. docs/order.md has the protocol, and why it is safe.
 */
#ifndef SPINET_ORDER_MEMBER_H
#define SPINET_ORDER_MEMBER_H

#include <spinet/ordered.h>

#include "base/bits.h"
#include "order/gossip.h"
#include "order/ring.h"

#define RANK_BIT(rank) (1U << (rank))

/* The unfinished batches and repeats to one peer, and a sender's batches that are not yet taken. */
#define MOST_IN_FLIGHT 4U
#define MOST_PARCELS   (MOST_IN_FLIGHT * ORDER_MEMBERS)

/* In place of a parcel's number. */
#define BULLETIN_PARCEL MOST_PARCELS

struct member_settings {
	struct terms terms;
	const char *names[ORDER_MEMBERS]; /* for people */
	uint32_t self;
	uint32_t window;  /* at least twice `longest` */
	uint32_t longest; /* batch, and so record */
	uint64_t history; /* at least two windows for each member */
	uint64_t incarnation;
	uint64_t first_patience;
	uint64_t patience;
	bool from_now;

	/* Starts a message. Unless it returns false, member_sent() follows, but not from within. */
	bool (*send)(void *link, uint32_t rank, uint64_t tag, const void *bytes, uint32_t length,
		     uint32_t parcel);
	void *link;
};

struct peer {
	uint64_t incarnation;
	struct bulletin said; /* the latest that was meant for this incarnation, or zeros */
	uint64_t heard_at;
	uint32_t in_flight;
	struct amount taken; /* of its batches, into the history */
	struct amount granted;
	struct amount told;
	uint64_t repeated; /* the history up to here has been sent to it, in this ballot */
};

/* A buffer that stays as it is until all of its sends have ended. */
struct parcel {
	uint32_t sends;
	uint64_t ballot;
};

struct member {
	struct member_settings settings;
	struct bulletin own;
	struct peer peers[ORDER_MEMBERS];
	uint64_t now; /* as of member_tend() */
	uint64_t beat_at;
	uint64_t ran_at;
	uint64_t moved_at; /* when the ballot or the sequence last got on */
	uint32_t owed;	   /* the peers that are due a bulletin */
	uint32_t telling;  /* and those that have one on its way */

	/* These three are in the endpoint's heap. */
	struct order_region *region;
	struct bulletin *bulletins;
	uint8_t *parcel_bytes;
	struct parcel parcels[MOST_PARCELS];

	struct byte_ring history;
	uint64_t first; /* the oldest position that it ever had */
	uint64_t read;
	uint64_t own_from; /* records of this rank before it are an earlier incarnation's */
	uint64_t next_number;
	bool is_settled; /* no handler adds to the view any more, and `own.end` is final */

	/* Its own records, until they are agreed. */
	struct byte_ring outbox;
	uint64_t outbox_head;
	uint64_t outbox_sent;
	uint64_t outbox_end;
	struct amount sent;

	/* The history of a plan, which replaces nothing until the plan is installed. */
	uint8_t *fetched;

	bool is_closing;
	uint64_t closed_at; /* the position that the others should reach first, or 0 */
	uint64_t left_at;
	int error; /* positive */
	char error_text[512];
};

/* What follows the record of a change. */
struct change {
	uint16_t members;
	uint16_t joined;
};

/* ---- member.c ---- */

/* The bytes of the heap that it needs; its region is the first of them. */
uint64_t member_region_size(const struct member_settings *settings);
uint64_t member_heap_size(const struct member_settings *settings);

/* Release it even if this fails, which is for want of memory. */
bool member_init(struct member *member, const struct member_settings *settings, void *heap,
		 uint64_t now);
void member_release(struct member *member);

/* Does all that is due: for after member_hear() and member_take_repeat(), and as time passes. */
void member_tend(struct member *member, uint64_t now);

/* Does the part of that which needs no clock: for after a handler's count, or member_sent(). */
void member_work(struct member *member);

void member_sent(struct member *member, uint32_t rank, uint32_t parcel, bool is_delivered);

/* It stops reading, and leaves when the others have what it has. */
void member_close(struct member *member);
bool member_is_done(const struct member *member);

/* It leaves at once. The first failure is the one that is kept. */
__attribute__((format(printf, 3, 4))) void member_fail(struct member *member, int error,
						       const char *format, ...);

/* ---- terms.c ---- */

bool terms_are_shared(const struct member *member, const struct bulletin *bulletin);

/* Fails the member, and names the difference. */
void terms_fail(struct member *member, const struct bulletin *bulletin);

/* ---- gossip.c ---- */

/* Returns true if the sender is on other terms, and would not learn so without an answer. */
bool member_hear(struct member *member, const struct bulletin *bulletin);

/* This member's own for itself. */
const struct bulletin *said_by(const struct member *member, uint32_t rank);
uint64_t beat_of(const struct member *member);
uint32_t all_ranks(const struct member *member);
uint32_t others_of(const struct member *member, uint32_t set);
void gossip_announce(struct member *member);
void gossip_listen(struct member *member);
void gossip_tell(struct member *member);

/* The largest set with this member in which all hear one another. */
uint32_t gossip_clique(const struct member *member);

/* ---- election.c ---- */

void election_step(struct member *member);
void election_give_up(struct member *member);
void election_set_step(struct member *member, enum step step);
bool ballots_are_same(const struct ballot *a, const struct ballot *b);

/* Why it is in no working group. */
void member_describe_obstacle(const struct member *member, char *text, size_t size);

/* ---- history.c ---- */

void history_append(struct member *member, const void *bytes, uint64_t length);

/* All that it has is now agreed. */
void history_agree(struct member *member);
bool history_has_room(const struct member *member);

/* `data` has room for the longest record. Returns false if nothing is agreed that is unread. */
bool member_read(struct member *member, struct spinet_ordered_event *event, void *data);

/* For the plan of its ballot. It fails the member if that is too far behind. */
bool history_begin_fetch(struct member *member);
bool history_is_fetched(const struct member *member);
void history_repeat(struct member *member);
void member_take_repeat(struct member *member, const void *message, uint64_t length);
void history_install(struct member *member);

/* ---- traffic.c ---- */

/* Returns false if the outbox has no room. */
bool member_send(struct member *member, const void *data, uint32_t length);

void traffic_open(struct member *member);
void traffic_shut(struct member *member);

/* Once the gate is shut and empty, adds what the handlers left to the history. */
void traffic_settle(struct member *member);
void traffic_work(struct member *member);

/* A free one. There always is one while some peer has fewer than MOST_IN_FLIGHT. */
uint32_t parcel_take(struct member *member);
uint8_t *parcel_at(const struct member *member, uint32_t parcel);
uint64_t parcel_size(const struct member_settings *settings);
void parcel_send(struct member *member, uint32_t parcel, uint32_t rank, uint64_t tag,
		 uint32_t length);

#endif
