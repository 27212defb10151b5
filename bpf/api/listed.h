/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The calls that spread a segment over the blocks that a table lists, and collect it from them.
 * The application can change the table at any time, so each entry is read once, and then checked.
 */
#ifndef SPINET_BPF_API_LISTED_H
#define SPINET_BPF_API_LISTED_H

#include "blocks.h"

#define PIECES_AT_ONCE 16U

/* Words of the table, if `bytes` of them lie in one chunk. */
INLINE const word_t *table_words(const struct strider *strider, uint64_t address,
				 const uint32_t bytes)
{
	uint8_t *chunk = heap_chunk(strider->table_heap, (uint32_t)(address >> CHUNK_SHIFT));
	const uint64_t offset = wrap(address, CHUNK_SIZE);

	if (!chunk || offset > CHUNK_SIZE - bytes)
		return NULL;
	OPAQUE(chunk); /* or the sum may be formed before the test for NULL */
	return (const word_t *)(chunk + offset);
}

INLINE const word_t *next_entries(const struct strider *strider, const uint32_t bytes)
{
	return table_words(strider, strider->table, bytes);
}

/*
 * Moves whole blocks of one length. With a chunk, it stops at the first that lies in another; with
 * none, it looks up each block's.
 */
INLINE void list_by_cut(const struct xdp_md *frame, struct run *run, const bool gathers,
			const word_t *entries, const bool is_far, uint8_t *chunk,
			const struct cut cut)
{
	struct strider *strider = &run->strider;
	const uint64_t turns = (strider->end - strider->at) / cut.head;
	const uint64_t base = strider->address, last = run->reach.size - cut.head;
	const uint64_t region = run->reach.span.address - (is_far ? 0 : strider->chunk_address);
	struct cursor cursor = cursor_at(frame, strider->at, cut.head, cut);
	uint64_t turn = 0;

#pragma nounroll
	for (; has_turn(turn, turns, most_turns(cut)); turn++) {
		const uint64_t place = base + READ_ONCE(entries[turn]);
		const uint64_t address = region + place;

		if (place > last)
			break;
		if (is_far)
			chunk = heap_chunk(run->reach.heap, (uint32_t)(address >> CHUNK_SHIFT));
		if (!chunk || !move_block(gathers, chunk, is_far ? address % CHUNK_SIZE : address,
					  &cursor, cut))
			break;
	}
	strider->table += turn * sizeof(*entries);
	strider->at += (uint32_t)turn * cut.head;
	strider->is_far |= turn < MIN(turns, most_turns(cut));
}

INLINE void move_near(const struct xdp_md *frame, struct run *run, const bool gathers)
{
	struct strider *strider = &run->strider;
	const word_t *entries = next_entries(strider, MOST_TURNS * sizeof(*entries));

	if (!entries)
		return;

	const uint64_t first = run->reach.span.address + strider->address + READ_ONCE(entries[0]);
	uint8_t *chunk = heap_chunk(run->reach.heap, (uint32_t)(first >> CHUNK_SHIFT));
	const uint64_t block = strider->block;

	strider->chunk_address = first - first % CHUNK_SIZE;
	if (chunk)
		BY_EXACT_CUT(block, list_by_cut, frame, run, gathers, entries, false, chunk);
}
BOTH_WAYS(near)

INLINE void move_far(const struct xdp_md *frame, struct run *run, const bool gathers)
{
	const word_t *entries = next_entries(&run->strider, MOST_TURNS * sizeof(*entries));
	const uint64_t block = run->strider.block;

	if (entries)
		BY_EXACT_CUT(block, list_by_cut, frame, run, gathers, entries, true, NULL);
}
BOTH_WAYS(far)

/* An entry is an offset, and then a length unless all blocks have the same. */
INLINE uint64_t entry_size(const struct strider *strider)
{
	return sizeof(word_t) + (sizeof(word_t) & mask_if_less(strider->block, 1));
}

/* Moves the block of an entry if it is small and whole. Returns its length, or 0. */
INLINE uint32_t move_entry(struct xdp_md *frame, const struct run *run, const bool gathers,
			   const word_t *entry)
{
	const struct strider *strider = &run->strider;
	const uint64_t place = strider->address + READ_ONCE(entry[0]);
	const uint64_t own = mask_if_less(strider->block, 1);
	const uint64_t length = strider->block | (READ_ONCE(entry[1]) & own);

	if (strider->table + entry_size(strider) > strider->table_end ||
	    length - 1 >= SMALL_BLOCK || length > strider->end - strider->at ||
	    !range_fits(place, length, run->reach.size))
		return 0;
	return ONE_WAY(gathers, few, frame, run->reach.heap, run->reach.span.address + place,
		       strider->at, (uint32_t)length);
}

/* Little lives across the calls: under a handler's full stack there are 32 bytes for this frame. */
INLINE void move_pieces(struct xdp_md *frame, struct run *run, const bool gathers)
{
	struct strider *strider = &run->strider;
	const uint32_t room = PIECES_AT_ONCE * sizeof(struct spin_piece);
	const uint8_t *entries = (const uint8_t *)next_entries(strider, 2 * room);

#pragma nounroll
	for (uint32_t turn = 0; entries && turn < PIECES_AT_ONCE; turn++) {
		const uint8_t *entry = entries + wrap(turn * entry_size(strider), room);
		const uint32_t length = move_entry(frame, run, gathers, (const word_t *)entry);

		if (!length)
			break;
		strider->at += length;
		strider->table += entry_size(strider);
	}
}
BOTH_WAYS(pieces)

/* Sets the strider's piece to the next entry. Says whether it is there, and in the region. */
GLOBAL int read_entry(void)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const uint64_t next = strider->table + entry_size(strider);
	const word_t *offset = next_entries(strider, sizeof(word_t));
	const word_t *length = table_words(strider, next - sizeof(word_t), sizeof(word_t));

	if (next > strider->table_end || !offset || !length)
		return false;
	strider->piece_place = strider->address + READ_ONCE(*offset);
	strider->piece_length = strider->block ? strider->block : READ_ONCE(*length);
	/* Only as far as it is used: a short message may end within a block, and the region too. */
	return strider->skip < strider->piece_length && strider->skip < run->reach.size &&
	       range_fits(strider->piece_place,
			  MIN(strider->piece_length, strider->skip + (strider->end - strider->at)),
			  run->reach.size);
}

/* Moves some blocks, or a part of one. Says whether to go on. */
INLINE bool list_on(struct xdp_md *frame, const bool gathers)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const uint32_t at = strider->at;

	if (!strider->skip && strider->block <= MIN(SMALL_BLOCK, strider->end - at)) {
		if (!strider->is_exact)
			ONE_WAY(gathers, pieces, frame);
		else if (strider->is_far)
			ONE_WAY(gathers, far, frame);
		else
			ONE_WAY(gathers, near, frame);
	}
	if (strider->at != at)
		return strider->at != strider->end;
	if (!read_entry()) {
		violation(run, VIOLATION_LISTED);
		return false;
	}
	if (move_rest(frame, run, gathers, run->reach.span.address + strider->piece_place,
		      &strider->piece_length))
		strider->table += entry_size(strider);
	return strider->at != at && strider->at != strider->end;
}

static long scatter_list_step(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame)
{
	return loop_while(list_on(*frame, false));
}

static long gather_list_step(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame)
{
	return loop_while(list_on(*frame, true));
}

/* Checks where the handler's table is, and sets run->strider to it. */
GLOBAL int begin_table(void)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const struct spin_list *list = &this_workspace()->arguments.list;

	if (!reach_range(run, list->table_region, RIGHT_READ, list->table, 0))
		return false;
	strider->table = run->reach.span.address + list->table;
	strider->table_end = run->reach.span.address + run->reach.size;
	strider->table_heap = run->reach.heap;
	strider->address = list->offset;
	strider->block = list->block;
	strider->skip = list->skip;
	strider->is_far = false;
	return strider->table % sizeof(word_t) == 0 && list->block <= INT64_MAX;
}

GLOBAL int begin_listing(uint32_t region, uint32_t gathers)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const struct spin_list *list = &this_workspace()->arguments.list;
	const uint64_t block = list->block;

	if (!begin_moving(run, gathers, region, list->from, list->length))
		return false;
	/* The exact loops look at neither the table's end nor a region shorter than a block. */
	strider->is_exact = has_exact_cut(block) && block <= run->reach.size &&
			    (list->skip + list->length) / block * sizeof(word_t) <=
				    strider->table_end - strider->table;
	return true;
}

INLINE int end_listing(struct run *run)
{
	return run->visit.failure ? SPIN_VIOLATION :
				    copied(run, run->strider.at == run->strider.end);
}

API int spin_call_scatter_list(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();

	if (!begin_table() || !begin_listing(region, false))
		return violation(run, VIOLATION_LISTED);
	MOVE_ALL(frame, run, false, scatter_list_step);
	return end_listing(run);
}

API int spin_call_gather_list(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();

	if (!begin_table() || !begin_listing(region, true))
		return violation(run, VIOLATION_LISTED);
	MOVE_ALL(frame, run, true, gather_list_step);
	return end_listing(run);
}

#endif
