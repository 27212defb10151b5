/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "group/tree.h"

#include <sys/param.h>

#include <spinet/group.h>

#include "endpoint/embedding.h"

#define SHORTEST_CHUNK	(16U << 10)
#define REDUCTION_CHUNK (128U << 10)
#define CHUNK_UNIT	64ULL /* a multiple of every element's size */

/* Of one member in one broadcast, which leaves room for several at once. */
#define MOST_SENDS 64U

_Static_assert(SPINET_MAX_MEMBERS <= 1 << MOST_CHILDREN && ROLL_RADIX <= MOST_CHILDREN,
	       "a family could have too many children");

static uint32_t place_of(struct tree tree, uint32_t rank)
{
	return (rank + tree.size - tree.root) % tree.size;
}

static uint32_t parent_of(struct tree tree, uint32_t place)
{
	return tree.radix == BINOMIAL ? place & (place - 1) : (place - 1) / tree.radix;
}

static void add_child(struct family *family, struct tree tree, uint32_t place)
{
	if (place < tree.size)
		family->children[family->child_count++] = (place + tree.root) % tree.size;
}

/* The largest subtree comes first, as it has the farthest to go. */
struct family tree_family(struct tree tree, uint32_t rank)
{
	const uint32_t place = place_of(tree, rank);
	const uint32_t span = place ? place & -place : SPINET_MAX_MEMBERS;
	struct family family = { .has_parent = place != 0 };

	if (place)
		family.parent = (parent_of(tree, place) + tree.root) % tree.size;
	for (uint32_t step = span / 2; tree.radix == BINOMIAL && step; step /= 2)
		add_child(&family, tree, place + step);
	for (uint32_t child = 1; child <= tree.radix; child++)
		add_child(&family, tree, place * tree.radix + child);
	return family;
}

struct family tree_family_near(struct tree tree, const char *hops, uint32_t rank)
{
	uint16_t parents[SPINET_MAX_MEMBERS] = { 0 };
	uint16_t ranks[SPINET_MAX_MEMBERS];
	uint32_t own = 0;

	for (uint32_t place = 1; place < tree.size; place++)
		parents[place] = (uint16_t)parent_of(tree, place);
	embed(hops, tree.size, tree.root, parents, ranks);
	while (ranks[own] != rank)
		own++;

	struct family family = tree_family((struct tree){ tree.size, 0, tree.radix }, own);

	family.parent = ranks[family.parent];
	for (uint32_t i = 0; i < family.child_count; i++)
		family.children[i] = ranks[family.children[i]];
	return family;
}

bool tree_holds(struct tree tree, uint32_t head, uint32_t rank)
{
	uint32_t place = place_of(tree, rank);

	while (place > place_of(tree, head))
		place = parent_of(tree, place);
	return place == place_of(tree, head);
}

static uint64_t chunk_for(uint64_t length, uint32_t chunks)
{
	return roundup(howmany(length, chunks), CHUNK_UNIT);
}

static uint32_t depth_of(struct tree tree)
{
	uint32_t depth = 0;

	for (uint32_t place = tree.size - 1; place; depth++)
		place = tree.radix == BINOMIAL ? place / 2 : parent_of(tree, place);
	return depth;
}

/*
 * A hop takes half a round trip, and each message keeps its sender's link for a quarter of one and
 * for its bytes. The first chunk goes all the way, and the others follow at the root's pace. In a
 * binomial tree, those who are served last have the least to pass on.
 */
static uint64_t predict_ns(struct costs costs, struct tree tree, uint64_t length, uint32_t chunks)
{
	const uint64_t fan = tree_family(tree, tree.root).child_count;
	const uint64_t message =
		costs.round_trip_ns / 4 + chunk_for(length, chunks) * costs.ns_per_kib / 1024;
	const uint64_t level = tree.radix == BINOMIAL ? message : fan * message;

	if (fan * chunks > MOST_SENDS)
		return UINT64_MAX;
	return depth_of(tree) * (costs.round_trip_ns / 2 + level) + (chunks - 1) * fan * message;
}

static bool is_allowed(uint32_t radix, uint32_t wanted)
{
	if (wanted == SPINET_TREE_KARY)
		return radix > 1;
	return wanted == SPINET_TREE_CHEAPEST ||
	       radix == (wanted == SPINET_TREE_CHAIN ? 1 : BINOMIAL);
}

struct way broadcast_way(struct costs costs, uint32_t size, uint64_t length, uint32_t wanted)
{
	const uint64_t most_chunks = MIN(MAX(length / SHORTEST_CHUNK, 1), MOST_CHUNKS);
	uint64_t least_ns = UINT64_MAX;
	struct way best = { 0 };

	for (uint32_t radix = 0; radix <= ROLL_RADIX; radix++) {
		for (uint32_t chunks = 1; chunks <= most_chunks && is_allowed(radix, wanted);
		     chunks *= 2) {
			const uint64_t ns =
				predict_ns(costs, (struct tree){ size, 0, radix }, length, chunks);

			if (ns < least_ns)
				best = (struct way){ radix, chunk_for(length, chunks), false };
			least_ns = MIN(least_ns, ns);
		}
	}
	return best;
}

/*
 * A chain loads each link with one copy and not two, but needs as many chunks as members to fill.
 * Each chunk starts a window of frames afresh, so there are no more than are needed to fill it.
 * With no root, each member has a chain for one chunk. That is a ring, which is full from the
 * start.
 */
struct way reduction_way(uint32_t size, uint64_t length, bool has_root)
{
	const bool fills_chain = size <= MOST_CHUNKS && length >= (uint64_t)size * REDUCTION_CHUNK;
	const uint32_t chunks = MIN(MAX(2 * size, MOST_CHUNKS / 2), MOST_CHUNKS);

	if (fills_chain && !has_root)
		return (struct way){ 1, chunk_for(length, size), true };
	return (struct way){ fills_chain ? 1 : 2, MAX(chunk_for(length, chunks), REDUCTION_CHUNK),
			     false };
}
