/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Trees over a group's ranks, and which of them is cheapest. */
#ifndef SPINET_GROUP_TREE_H
#define SPINET_GROUP_TREE_H

#include <stdbool.h>
#include <stdint.h>

#define MOST_CHILDREN 9 /* of a binomial tree's root */
#define BINOMIAL      0 /* as a radix */

/* Every collective's roll call goes up the tree of this radix whose root is rank 0. */
#define ROLL_RADIX 8

/* Data of up to so many bytes travels with the roll call. */
#define LONGEST_SHORT 4096

#define MOST_CHUNKS 32U

/* Ranks are counted from the root. With a radix of k, the children of v are kv + 1 to kv + k. */
struct tree {
	uint32_t size;
	uint32_t root;
	uint32_t radix;
};

/* One member's place in a tree. */
struct family {
	bool has_parent;
	uint32_t parent;
	uint32_t child_count;
	uint32_t children[MOST_CHILDREN];
};

struct family tree_family(struct tree tree, uint32_t rank);

/* The same where members take places near their parents, by a table of hops. */
struct family tree_family_near(struct tree tree, const char *hops, uint32_t rank);

/* Whether `rank` is `head`, or below it. */
bool tree_holds(struct tree tree, uint32_t head, uint32_t rank);

/* As rank 0 has measured them. */
struct costs {
	uint32_t round_trip_ns; /* of an empty message and its report */
	uint32_t ns_per_kib;
};

/* Long data goes through a tree in chunks, each of which a member passes on once it has it. */
struct way {
	uint32_t radix;
	uint64_t chunk; /* bytes */
	bool rotates;	/* the tree of chunk N has rank N for its root */
};

/* The cheapest of those that `wanted`, an enum spinet_tree, allows. */
struct way broadcast_way(struct costs costs, uint32_t size, uint64_t length, uint32_t wanted);

/* The tree decides how sums round, so this must not depend on anything that is measured. */
struct way reduction_way(uint32_t size, uint64_t length, bool has_root);

#endif
