/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Totally ordered reliable broadcast. Every member receives all members' messages, and the changes
 * of the membership, in one sequence. It needs no privilege. One thread at a time may use a member,
 * which also has a thread of its own, so that it takes part while the application computes.
 */
#ifndef SPINET_ORDERED_H
#define SPINET_ORDERED_H

#include <spinet/base.h>
#include <spinet/hosts.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_ORDERED_MAX_MEMBERS 16
#define SPINET_ORDERED_MAX_MESSAGE 65536 /* bytes */

/* Stands for a resilience of 0, as 0 in an option is the default. */
#define SPINET_ORDERED_NO_RESILIENCE UINT32_MAX

struct spinet_ordered;

struct spinet_ordered_options {
	size_t size;
	/* Bytes kept for a slow reader, and for members that come back; default: 16 MiB. */
	uint64_t history;
	/* A member that is silent for so long is left out; default: 500 ms. */
	uint64_t silence_ns;
	/*
	 * This member fails after so long outside a working group, or never with SPINET_FOREVER;
	 * default: 60 s at the start, and then 15 s.
	 */
	int64_t timeout_ns;
	/* The crashes that a received message survives; default: the largest minority. */
	uint32_t resilience;
	/* In a group that is running, begin with the change that admits this member. */
	bool from_now;
	uint8_t padding[3];
};

/*
 * Makes a member of the entry that spinet_hosts_open_endpoint() picks, whose index is its rank.
 * Every member has the same list, which may be freed afterwards. It does not wait: a group begins
 * when all are present, and one that comes to a running group receives the sequence from its start.
 */
int spinet_ordered_open(const struct spinet_hosts *hosts,
			const struct spinet_ordered_options *options,
			struct spinet_ordered **order);

/*
 * Waits until this member's messages are in the sequence and the living members have them. Then
 * leaves, and frees it. Fails, with the cause, if some of its messages may not be in the sequence.
 */
int spinet_ordered_close(struct spinet_ordered *order);

/*
 * Broadcasts a copy of a message, after this member's earlier ones. In a burst it may wait, to
 * leave with others, for the next spinet_ordered_receive() or a few milliseconds. -EAGAIN: too many
 * are under way; receive, and try again. Or fails as spinet_ordered_receive().
 */
int spinet_ordered_send(struct spinet_ordered *order, const void *data, size_t length);

enum spinet_ordered_kind {
	SPINET_ORDERED_MESSAGE = 1,
	SPINET_ORDERED_CHANGE = 2, /* of members or sequencer; the sequence begins with one */
};

/* One element of the sequence, the same on every member. Sets have a bit for each rank. */
struct spinet_ordered_event {
	uint32_t kind;	   /* an enum spinet_ordered_kind */
	uint32_t rank;	   /* of the sender; for a change, of the sequencer */
	uint64_t position; /* grows along the sequence */
	const void *data;  /* aligned for any type; holds until the next receive */
	uint64_t length;
	uint64_t members; /* of a change: the members from here on */
	uint64_t joined;  /* and those among them that are new processes */
};

/*
 * Returns 1 with the next event, or 0 at the timeout; -EINTR if a signal handler ran. A member that
 * has failed first gives all that it had, and then its cause: -EINVAL if members disagree on the
 * hosts, the resilience or the silence, -ETIMEDOUT if it was outside a working group for too long,
 * -ESTALE if it is too far behind to rejoin, or -ENOTCONN if the node is gone.
 */
int spinet_ordered_receive(struct spinet_ordered *order, struct spinet_ordered_event *event,
			   int64_t timeout_ns);

/*
 * A descriptor for poll() or epoll. After spinet_ordered_receive() with a timeout of 0 has returned
 * 0, it becomes readable when that is worth calling again. The member owns it.
 */
int spinet_ordered_fd(struct spinet_ordered *order);

/* This member's place in the list of hosts. */
uint32_t spinet_ordered_rank(const struct spinet_ordered *order);

/* NULL while this member is in a working group; else what it waits for, until the next call. */
const char *spinet_ordered_obstacle(struct spinet_ordered *order);

#ifdef __cplusplus
}
#endif

#endif
