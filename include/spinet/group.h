/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Groups of endpoints, and their collectives. Every member calls a group's collectives in the same
 * order. Each is an operation that the nodes carry out with no further call, and that ends in one
 * COLLECTED event. It succeeds only if every member has called it with the same root, length and
 * operation. Its buffers are in the heap, and are the group's until it ends.
 *
 * A collective that fails breaks the group: all later ones fail too, on every member. A call that
 * returns an error has started nothing. -EAGAIN: let earlier operations end, and call again.
 */
#ifndef SPINET_GROUP_H
#define SPINET_GROUP_H

#include <spinet/base.h>
#include <spinet/element.h>
#include <spinet/endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_MAX_MEMBERS     512
#define SPINET_MAX_GROUP_ID    65534
#define SPINET_MAX_COLLECTIVES 128 /* of one group, from its oldest unfinished one on */

struct spinet_group;

struct spinet_group_options {
	size_t size;
	/* How long to wait for the other members. Default: a minute. May be SPINET_FOREVER. */
	int64_t timeout_ns;
	uint32_t id; /* the same on every member; tells the groups of an endpoint apart */
	uint8_t padding[4];
};

/*
 * Joins the group of these "HOST[:PORT][/ENDPOINT]", of which one is this endpoint; an absent name
 * is this endpoint's own. A member's rank is its index. Returns when all have joined, and leaves
 * the endpoint's other events to be read; a signal does not end the wait. -EPROTO: a member has
 * another list. -ETIMEDOUT: one has not come. -ECONNRESET: one has died, or could not join.
 * -EEXIST: the endpoint is in a group with this id.
 */
int spinet_group_open(struct spinet_endpoint *endpoint, const char *const *members, size_t count,
		      const struct spinet_group_options *options, struct spinet_group **group);

/*
 * Leaves the group, and waits for other members' nodes but not for their applications. Its
 * unfinished collectives are cancelled. Closing the endpoint does this too.
 */
void spinet_group_close(struct spinet_group *group);

/* This member's rank, and the number of members. */
uint32_t spinet_group_rank(const struct spinet_group *group);
uint32_t spinet_group_size(const struct spinet_group *group);

/* Why the group is broken, naming the member or the difference; or NULL if it seems whole. */
const char *spinet_group_failure(const struct spinet_group *group);

/*
 * Sleeps until a collective has ended, and takes its event. Other events are left to be read. -EIO:
 * it has failed. -ETIMEDOUT: it goes on; with a timeout of 0 this is a test. Or as spinet_wait().
 * Given the error of a call that could not start one, it returns that.
 */
int spinet_group_wait(struct spinet_group *group, spinet_operation collective, int64_t timeout_ns);

/* The way of a broadcast. */
enum spinet_tree {
	SPINET_TREE_CHEAPEST = 0,
	SPINET_TREE_BINOMIAL = 1,
	SPINET_TREE_KARY = 2,
	SPINET_TREE_CHAIN = 3,
};

struct spinet_collective_options {
	size_t size;
	void *context; /* comes back in its event */
	uint32_t tree; /* for a broadcast: an enum spinet_tree, the same on every member */
	uint8_t padding[4];
};

/* Ends when every member has called it. */
spinet_operation spinet_group_barrier(struct spinet_group *group,
				      const struct spinet_collective_options *options);

/* Copies the root's `length` bytes at `data` to those of every other member. */
spinet_operation spinet_group_broadcast(struct spinet_group *group, void *data, uint64_t length,
					uint32_t root,
					const struct spinet_collective_options *options);

/* The cheapest enum spinet_tree for this length, by what the group measured as it opened. */
uint32_t spinet_group_tree(const struct spinet_group *group, uint64_t length);

/*
 * Combines all members' `length` bytes at `data`, element by element, into the root's `result`,
 * which may be `data` itself. Another member's `result` is room to work in; if that is NULL, it may
 * need `length` free bytes of heap. The order of the operands depends only on the group's size, the
 * root and the length.
 */
spinet_operation spinet_group_reduce(struct spinet_group *group, const void *data, void *result,
				     uint64_t length, enum spinet_operator operation,
				     enum spinet_element element, uint32_t root,
				     const struct spinet_collective_options *options);

/* The same, but every member gets the very bits that a reduce would give rank 0. */
spinet_operation spinet_group_allreduce(struct spinet_group *group, const void *data, void *result,
					uint64_t length, enum spinet_operator operation,
					enum spinet_element element,
					const struct spinet_collective_options *options);

/*
 * These three move blocks of `length` bytes. `blocks` has one for each member, by rank, and in a
 * gather or a scatter only the root's is used. `own` may be this member's place in it.
 */
spinet_operation spinet_group_gather(struct spinet_group *group, const void *own, void *blocks,
				     uint64_t length, uint32_t root,
				     const struct spinet_collective_options *options);
spinet_operation spinet_group_scatter(struct spinet_group *group, const void *blocks, void *own,
				      uint64_t length, uint32_t root,
				      const struct spinet_collective_options *options);
spinet_operation spinet_group_allgather(struct spinet_group *group, const void *own, void *blocks,
					uint64_t length,
					const struct spinet_collective_options *options);

#ifdef __cplusplus
}
#endif

#endif
