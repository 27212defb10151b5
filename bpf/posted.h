/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An endpoint's posted receives, all under the lock of its matching.
 *
 * Receives that ask for the same thing form a ring, oldest first, which hangs in a way of a hash
 * table. A message looks in one bucket for each pattern in use, so the number of receives does not
 * matter. Those for which there is no pattern or way share one ring, which is searched. Ranks say
 * which of the candidates was posted first.
 */
#ifndef SPINET_BPF_POSTED_H
#define SPINET_BPF_POSTED_H

#include "tables.h"

#define NO_WAY	  UINT32_MAX
#define NO_RANK	  (1ULL << 62) /* after every other, and of receive 0 */
#define RANK_STEP NODE_RECEIVES

/* No branch for each condition: the loops that call this are verified turn by turn. */
INLINE uint64_t mismatch(const struct receive_command *plan, uint32_t from,
			 const struct message *message)
{
	uint64_t differences = ((plan->tag ^ message->match_tag) & ~plan->ignore) |
			       (uint64_t)from * (from ^ message->connection) |
			       (uint32_t)(plan->space ^ message->envelope.region);

	OPAQUE(differences);
	return differences;
}

/* ---- Rings ---- */

INLINE struct list_node *posted_node(uint32_t index)
{
	return ELEMENT(spinet_node.posted_nodes, index);
}

INLINE void ring_append(uint16_t *oldest, uint32_t index)
{
	const uint16_t first = *oldest ? *oldest : (uint16_t)index;
	const uint16_t last = *oldest ? posted_node(first)->previous : (uint16_t)index;

	*posted_node(index) = (struct list_node){ .previous = last, .next = first };
	posted_node(last)->next = posted_node(first)->previous = (uint16_t)index;
	*oldest = first;
}

INLINE void ring_remove(uint16_t *oldest, uint32_t index)
{
	const struct list_node node = *posted_node(index);

	posted_node(node.previous)->next = node.next;
	posted_node(node.next)->previous = node.previous;
	if (*oldest == index)
		*oldest = node.next == index ? 0 : node.next;
}

/* ---- The table ---- */

INLINE uint16_t *way_at(uint32_t way)
{
	return ELEMENT(spinet_node.ways, way);
}

/* The first way of a bucket. The endpoints of one lock share that lock's part of the table. */
INLINE uint32_t bucket_of(const struct heap *heap, const struct pattern *pattern, uint64_t tag,
			  uint32_t connection, uint64_t space)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	const uint64_t source =
		space << 48 | (uint64_t)heap->endpoint << 32 | (connection & pattern->source_mask);
	uint64_t hash = ((tag | pattern->ignore) * golden ^ source) * golden;

	hash = (hash ^ hash >> 29) * golden;
	return (heap->endpoint % MATCH_STRIPES * MATCH_BUCKETS +
		(uint32_t)(hash >> 40) % MATCH_BUCKETS) *
	       MATCH_WAYS;
}

/* The number of the receive's pattern, or of a free one, or MATCH_PATTERNS. */
INLINE uint32_t choose_pattern(const struct heap *heap, const struct pattern *wanted)
{
	uint32_t choice = MATCH_PATTERNS;

#pragma nounroll
	for (uint32_t i = MATCH_PATTERNS; i-- > 0;) {
		const struct pattern *pattern = &heap->patterns[i];

		if (!pattern->receives)
			choice = i;
		else if (pattern->ignore == wanted->ignore &&
			 pattern->source_mask == wanted->source_mask)
			return i;
	}
	return choice;
}

INLINE bool asks_the_same(const struct receive *a, const struct receive *b)
{
	uint64_t differences = ((a->plan.tag ^ b->plan.tag) & ~a->plan.ignore) |
			       (a->plan.ignore ^ b->plan.ignore) | (a->from ^ b->from) |
			       (uint32_t)(a->heap ^ b->heap) |
			       (uint32_t)(a->plan.space ^ b->plan.space);

	OPAQUE(differences);
	return differences == 0;
}

/* The way of the receives that ask the same, or a free one, or NO_WAY. */
INLINE uint32_t choose_way(uint32_t bucket, const struct receive *receive)
{
	uint32_t choice = NO_WAY;

#pragma nounroll
	for (uint32_t i = 0; i < MATCH_WAYS; i++) {
		const uint32_t oldest = *way_at(bucket + i);

		if (!oldest)
			choice = bucket + i;
		else if (asks_the_same(receive_at(oldest), receive))
			return bucket + i;
	}
	return choice;
}

/* Returns false if there is no room for it. */
INLINE bool receive_post(struct heap *heap, uint32_t index)
{
	struct receive *receive = receive_at(index);
	struct pattern wanted = { receive->plan.ignore, receive->from ? UINT32_MAX : 0, 0 };

	WRITE_ONCE(receive->way, choose_way(bucket_of(heap, &wanted, receive->plan.tag,
						      receive->from, receive->plan.space),
					    receive));
	WRITE_ONCE(receive->pattern, (uint16_t)choose_pattern(heap, &wanted));
	if (READ_ONCE(receive->pattern) < MATCH_PATTERNS && READ_ONCE(receive->way) != NO_WAY) {
		struct pattern *pattern = ELEMENT(heap->patterns, READ_ONCE(receive->pattern));

		wanted.receives = pattern->receives + 1;
		*pattern = wanted;
		ring_append(way_at(receive->way), index);
	} else if (heap->unhashed_count < MAX_UNHASHED) {
		receive->way = NO_WAY;
		heap->unhashed_count++;
		ring_append(&heap->unhashed, index);
	} else {
		return false;
	}
	heap->posted_count++;
	receive->rank = ++heap->posts * RANK_STEP + index;
	receive->state = RECEIVE_POSTED;
	return true;
}

/* After this, no message takes it. */
INLINE void receive_close(struct heap *heap, uint32_t index)
{
	struct receive *receive = receive_at(index);
	const bool was_posted = receive->state == RECEIVE_POSTED;

	receive->state = RECEIVE_CLOSED;
	if (!was_posted)
		return;
	heap->posted_count--;
	if (receive->way == NO_WAY) {
		heap->unhashed_count--;
		ring_remove(&heap->unhashed, index);
	} else {
		ELEMENT(heap->patterns, receive->pattern)->receives--;
		ring_remove(way_at(receive->way), index);
	}
}

/* ---- Finding the oldest match. `best` is in memory, out of the verifier's sight. ---- */

INLINE void consider(uint64_t *best, const struct receive *receive)
{
	const uint64_t rank = READ_ONCE(*best);

	WRITE_ONCE(*best, rank + ((receive->rank - rank) & mask_if_less(receive->rank, rank)));
}

INLINE void search_bucket(uint64_t *best, uint32_t bucket, uint32_t heap,
			  const struct message *message)
{
#pragma nounroll
	for (uint32_t i = 0; i < MATCH_WAYS; i++) {
		const uint32_t oldest = *way_at(bucket + i);
		const struct receive *receive = receive_at(oldest);

		if (oldest && receive->heap == heap &&
		    !mismatch(&receive->plan, receive->from, message))
			consider(best, receive);
	}
}

INLINE void search_unhashed(uint64_t *best, const struct heap *heap, const struct message *message)
{
	uint32_t index = heap->unhashed;

#pragma nounroll
	for (uint32_t turn = 0; turn < MAX_UNHASHED && turn < READ_ONCE(heap->unhashed_count);
	     turn++) {
		const struct receive *receive = receive_at(index);

		if (!mismatch(&receive->plan, receive->from, message)) {
			consider(best, receive);
			return;
		}
		index = posted_node(index)->next;
	}
}

INLINE uint32_t find_posted(struct run *run, uint32_t heap_index, const struct message *message)
{
	const struct heap *heap = heap_at(heap_index);
	uint64_t *best = &run->best_rank;

	WRITE_ONCE(*best, NO_RANK);
#pragma nounroll
	for (uint32_t i = 0; i < MATCH_PATTERNS; i++) {
		const struct pattern *pattern = &heap->patterns[i];

		if (pattern->receives)
			search_bucket(best,
				      bucket_of(heap, pattern, message->match_tag,
						message->connection, message->envelope.region),
				      heap_index, message);
	}
	search_unhashed(best, heap, message);
	return READ_ONCE(*best) % RANK_STEP;
}

#endif
