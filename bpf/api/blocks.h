/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Moving small blocks between the frame and a chunk by direct stores: a helper's call would cost
 * many times the copy. `gathers` and every width are constants, so each use is a loop of its own.
 */
#ifndef SPINET_BPF_API_BLOCKS_H
#define SPINET_BPF_API_BLOCKS_H

#include "../frame.h"
#include "access.h"

#define SMALL_BLOCK 128U

/* Makes a function for each direction, so that a program carries only the one that it uses. */
#define BOTH_WAYS(name)                                 \
	GLOBAL int scatter_##name(struct xdp_md *frame) \
	{                                               \
		move_##name(frame, this_run(), false);  \
		return 0;                               \
	}                                               \
	GLOBAL int gather_##name(struct xdp_md *frame)  \
	{                                               \
		move_##name(frame, this_run(), true);   \
		return 0;                               \
	}
#define ONE_WAY(gathers, name, ...) \
	((gathers) ? gather_##name(__VA_ARGS__) : scatter_##name(__VA_ARGS__))

/* A block is its first `head` bytes and its last `tail` bytes, which may overlap those. */
struct cut {
	uint32_t head;
	uint32_t tail;
};

/* The commonest lengths have loops of their own. */
INLINE bool has_exact_cut(uint64_t block)
{
	return block == 8 || block == 4 || block == 12 || block == 16 || block == 24 || block == 1;
}

/* Each calls move(..., cut): for one of those lengths, or for any from 2 to SMALL_BLOCK. */
#define BY_EXACT_CUT(block, move, ...)                   \
	((block) == 8  ? move(__VA_ARGS__, CUT(8, 0)) :  \
	 (block) == 4  ? move(__VA_ARGS__, CUT(4, 0)) :  \
	 (block) == 12 ? move(__VA_ARGS__, CUT(12, 0)) : \
	 (block) == 16 ? move(__VA_ARGS__, CUT(16, 0)) : \
	 (block) == 24 ? move(__VA_ARGS__, CUT(24, 0)) : \
			 move(__VA_ARGS__, CUT(1, 0)))
#define BY_LOOSE_CUT(block, move, ...)                    \
	((block) < 4   ? move(__VA_ARGS__, CUT(2, 1)) :   \
	 (block) < 8   ? move(__VA_ARGS__, CUT(4, 4)) :   \
	 (block) <= 16 ? move(__VA_ARGS__, CUT(8, 8)) :   \
	 (block) <= 32 ? move(__VA_ARGS__, CUT(16, 16)) : \
	 (block) <= 48 ? move(__VA_ARGS__, CUT(32, 16)) : \
	 (block) <= 64 ? move(__VA_ARGS__, CUT(32, 32)) : \
	 (block) <= 96 ? move(__VA_ARGS__, CUT(64, 32)) : \
			 move(__VA_ARGS__, CUT(64, 64)))
#define CUT(head, tail) ((struct cut){ (head), (tail) })

/* The verifier follows every turn of a loop, so loops over longer blocks have fewer. */
#define MOST_TURNS 64U

INLINE uint32_t most_turns(const struct cut cut)
{
	const uint32_t width = cut.head + cut.tail;

	return cut.tail ? (width > 32 ? 8 : 16) : (width > 8 ? 32 : MOST_TURNS);
}

/* Older verifiers end a loop only at a constant, which the compiler must not merge into `turns`. */
INLINE bool has_turn(uint64_t turn, uint64_t turns, const uint32_t most)
{
	if (turn >= most)
		return false;
	OPAQUE(turn);
	return turn < turns;
}

INLINE void copy_fixed(uint8_t *to, const uint8_t *from, const uint32_t width)
{
	copy_words(to, from, width);
	if (width & 4)
		*(volatile half_word_t *)(to + width - 4) =
			*(const half_word_t *)(from + width - 4);
	if (width == 2)
		*(volatile quarter_word_t *)to = *(const quarter_word_t *)from;
	if (width == 1)
		*(volatile uint8_t *)to = *from;
}

INLINE void move_fixed(const bool gathers, uint8_t *in_chunk, uint8_t *in_frame,
		       const uint32_t width)
{
	copy_fixed(gathers ? in_frame : in_chunk, gathers ? in_chunk : in_frame, width);
}

/* The frame's side of a loop over equal blocks. */
struct cursor {
	uint8_t *at;
	const uint8_t *end;
	uint64_t to_tail; /* from a block's start */
};

INLINE struct cursor cursor_at(const struct xdp_md *frame, uint32_t at, uint64_t block,
			       const struct cut cut)
{
	return (struct cursor){ frame_start(frame) + wrap(at, 2 * SPIN_MAX_SEGMENT),
				frame_end(frame),
				cut.tail ? wrap(block - cut.tail, SMALL_BLOCK) : 0 };
}

/* Moves a block and steps on, unless it is at the end of the chunk or beyond that of the frame. */
INLINE bool move_block(const bool gathers, uint8_t *chunk, uint64_t offset, struct cursor *cursor,
		       const struct cut cut)
{
	/* The very pointers that are checked must be used, not others of equal value. */
	OPAQUE(cursor->at);

	uint8_t *tail = cursor->at + cursor->to_tail;

	if (cut.tail)
		OPAQUE(tail);
	OPAQUE(offset);
	if (offset > CHUNK_SIZE - (cut.tail ? SMALL_BLOCK + cut.tail : cut.head) ||
	    cursor->at + cut.head > cursor->end || (cut.tail && tail + cut.tail > cursor->end))
		return false;
	move_fixed(gathers, chunk + offset, cursor->at, cut.head);
	if (cut.tail)
		move_fixed(gathers, chunk + offset + cursor->to_tail, tail, cut.tail);
	cursor->at = cut.tail ? tail + cut.tail : cursor->at + cut.head;
	return true;
}

INLINE uint32_t move_cut(const struct xdp_md *frame, const bool gathers, uint8_t *chunk,
			 uint64_t offset, uint32_t at, uint32_t length, const struct cut cut)
{
	struct cursor cursor = cursor_at(frame, at, length, cut);

	return move_block(gathers, chunk, offset, &cursor, cut) ? length : 0;
}

/* Moves 1 to SMALL_BLOCK bytes, and returns their number; or none near the end of a chunk. */
INLINE uint32_t move_few(const struct xdp_md *frame, const bool gathers, uint32_t heap,
			 uint64_t address, uint32_t at, uint32_t length)
{
	uint8_t *chunk = heap_chunk(heap, (uint32_t)(address >> CHUNK_SHIFT));
	const uint64_t offset = address % CHUNK_SIZE;

	if (!chunk)
		return 0;
	if (length == 1)
		return move_cut(frame, gathers, chunk, offset, at, length, CUT(1, 0));
	return BY_LOOSE_CUT(length, move_cut, frame, gathers, chunk, offset, at, length);
}

GLOBAL uint32_t scatter_few(struct xdp_md *frame, uint32_t heap, uint64_t address, uint32_t at,
			    uint32_t length)
{
	return move_few(frame, false, heap, address, at, length);
}

GLOBAL uint32_t gather_few(struct xdp_md *frame, uint32_t heap, uint64_t address, uint32_t at,
			   uint32_t length)
{
	return move_few(frame, true, heap, address, at, length);
}

/*
 * Moves what it can of the rest of the block at `address`, by the one way that always works, and
 * says whether that block is done. Its length is read again afterwards, to spare the stack.
 */
INLINE bool move_rest(struct xdp_md *frame, struct run *run, const bool gathers, uint64_t address,
		      const uint64_t *block)
{
	struct strider *strider = &run->strider;
	const uint32_t at = strider->at;
	const uint32_t length = (uint32_t)MIN(strider->end - at, *block - strider->skip);
	uint32_t done = 0;

	address += strider->skip;
	if (length <= SMALL_BLOCK)
		done = ONE_WAY(gathers, few, frame, run->reach.heap, address, at, length);
	if (!done)
		done = gathers ? chunk_read(frame, run->reach.heap, address, at, length) :
				 chunk_write(frame, run->reach.heap, address, at, length);
	strider->at += done;
	strider->skip += done;
	if (strider->skip != *block)
		return false;
	strider->skip = 0;
	return true;
}

/*
 * Checks the bytes of the segment and the region, and sets run->reach and the strider's ends to
 * them. Leaves the strider empty if there is nothing to move.
 */
INLINE bool begin_moving(struct run *run, const bool gathers, uint32_t region, uint32_t from,
			 uint32_t length)
{
	struct strider *strider = &run->strider;

	strider->at = strider->end = run->payload_at + from;
	if (run->visit.failure || !in_payload(run, from, length) ||
	    (gathers && !may_change_payload(run)))
		return false;
	if (!length || (region == SPIN_RECEIVE && run->visit.sink == SINK_DISCARD && !gathers))
		return true;
	strider->end += length;
	return reach(run, region, gathers ? RIGHT_READ : RIGHT_WRITE);
}

/* Runs a step until it stops, and keeps the handler's copy of the payload in step. */
#define MOVE_ALL(frame, run, gathers, step)                                          \
	do {                                                                         \
		const uint32_t move_from = (run)->strider.at - (run)->payload_at;    \
		const uint32_t move_length = (run)->strider.end - (run)->strider.at; \
                                                                                     \
		if (!(gathers))                                                      \
			payload_to_frame(frame, run, move_from, move_length);        \
		repeat(frame, move_length, step);                                    \
		if (gathers)                                                         \
			payload_from_frame(frame, run, move_from, move_length);      \
	} while (0)

#endif
