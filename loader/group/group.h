/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the files of a group share.
 *
 * Collectives are numbered from 0. A member's neighbours are its parent and its children in the
 * roll call's tree. It watches each with a receive, which fails if that member dies. And it sends
 * each one notice in the group's life: "I have finished all collectives before N, and take part in
 * no other, because...". So the news of a failure spreads along the tree, and every part that a
 * dead member has cut off has a neighbour of that member in it.
 */
#ifndef SPINET_GROUP_GROUP_H
#define SPINET_GROUP_GROUP_H

#include "endpoint/own.h"
#include "group/plan.h"
#include "group/roster.h"

#define UNBROKEN UINT64_MAX

struct notice {
	uint64_t number; /* of the first collective that fails */
	uint32_t status;
	uint32_t rank; /* at fault */
	char text[240];
};

/* So a watch fails on the roster of a neighbour that has begun again. */
_Static_assert(sizeof(struct notice) < sizeof(struct roster) + 2 * sizeof(struct member),
	       "a roster must be longer than a notice");

/* A send or a receive that is no part of a collective. */
struct errand {
	struct listener listener;
	struct spinet_group *group;
	uint32_t id; /* 0 unless it is under way */
	bool is_cancelled;
	bool has_news; /* `end` is yet to be looked at */
	struct spinet_event end;
};

struct neighbour {
	uint32_t rank;
	bool is_gone; /* it has died, or sent its notice, and so needs none */
	bool is_told;
	struct errand watch;
	struct errand telling;
};

struct collective;

struct spinet_group {
	struct tenant tenant;
	struct spinet_endpoint *endpoint;
	struct roster *roster;
	spinet_peer *peers; /* by rank; 0 until it is connected */
	struct costs costs;
	char *hops; /* between the members, if they are of one fabric: endpoint/embedding.h */

	uint32_t neighbour_count;
	struct neighbour neighbours[1 + ROLL_RADIX];
	struct notice *notices; /* in the heap: the one that it sends, and then each neighbour's */
	struct notice failure;	/* its `number` is UNBROKEN, or only falls */

	uint64_t oldest; /* the first that has not ended, or `next` */
	uint64_t next;
	uint32_t most_waiting; /* plan_most_waiting() of all that have not ended */
	struct collective *collectives[SPINET_MAX_COLLECTIVES];
};

static inline bool group_is_broken(const struct spinet_group *group)
{
	return group->failure.number != UNBROKEN;
}

/* ---- group.c ---- */

/* "rank N (TEXT)" */
struct member_name {
	char text[MEMBER_TEXT + 24];
};

struct member_name member_name(const struct spinet_group *group, uint32_t rank);

int group_create(struct spinet_endpoint *endpoint, const char *const *members, size_t count,
		 uint32_t id, struct spinet_group **group);

/* Notes that the collectives from `number` on fail. group_review() acts on it. */
void group_break(struct spinet_group *group, uint64_t number, uint32_t status, uint32_t rank,
		 const char *format, ...) __attribute__((format(printf, 5, 6)));

/* The same for a member that cannot be reached, with the status that says so. */
void group_lose(struct spinet_group *group, uint32_t rank, uint32_t status);

/* Does all that follows from what has happened: cancels, sends notices, ends collectives. */
void group_review(struct spinet_group *group);

/* Connects to the ranks. One that cannot be reached breaks the group. */
int group_connect(struct spinet_group *group, const uint32_t *ranks, uint32_t count);

void neighbour_hear(struct spinet_group *group, struct neighbour *neighbour,
		    const struct notice *notice);
int neighbours_watch(struct spinet_group *group);
bool neighbours_are_told(const struct spinet_group *group);

/* Closes it, but gives its notices only until the deadline. */
void group_leave(struct spinet_group *group, uint64_t deadline);

/* ---- errand.c ---- */

/* The command for a message of the group. A receive takes only one of just this length. */
struct command group_command(const struct spinet_group *group, uint16_t kind, spinet_peer peer,
			     uint64_t tag, uint64_t address, uint64_t length);

/* The same for bytes in the heap, in a message that belongs to no collective. */
struct command errand_command(const struct spinet_group *group, uint16_t kind, spinet_peer peer,
			      enum purpose purpose, const void *bytes, uint64_t length);

int errand_start(struct spinet_group *group, struct errand *errand, struct command command);
void errand_cancel(struct errand *errand);

/* Says whether it has ended since the last call. */
bool errand_take_news(struct errand *errand);

/* Cancels it, and waits for its end. */
void errand_stop(struct errand *errand);

/* Waits, whatever signals come. Returns false at the deadline. */
bool group_await(struct spinet_group *group, bool (*is_over)(const void *subject),
		 const void *subject, uint64_t deadline);

/* ---- collective.c ---- */

/* What a member does to its own memory as a collective starts. */
struct prelude {
	void *to;
	const void *from;
	uint64_t length;
	void *scratch; /* of the heap, which is freed when the collective ends or cannot start */
};

/* Needs the plan's `call`, `source` and `target`. */
spinet_operation collective_start(struct spinet_group *group, struct plan *plan,
				  struct prelude prelude, void *context);

/* spinet_group_wait(), with a deadline. */
int collective_await(struct spinet_group *group, spinet_operation collective, uint64_t deadline);

/* Cancels the steps of those that must fail, and says whether any earlier one is still going on. */
bool collectives_cancel(struct spinet_group *group);

/* Ends those that have failed, and have no step left. */
void collectives_fail(struct spinet_group *group);

#endif
