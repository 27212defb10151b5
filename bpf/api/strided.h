/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that spread a segment over equal blocks with a stride, and collect it from them. */
#ifndef SPINET_BPF_API_STRIDED_H
#define SPINET_BPF_API_STRIDED_H

#include "blocks.h"

#define GROUP	       4U
#define SLICE	       64U
#define SLICES_AT_ONCE 32U
#define LARGE_BLOCK    1024U	   /* from here on a helper is faster than slices */
#define LONGEST_STRIDE (1LL << 48) /* so that no product overflows */

/* Moves GROUP blocks after one look at the frame's end. Returns how many lay in the chunk. */
INLINE uint64_t stride_group(const bool gathers, uint8_t *chunk, uint64_t *offset, uint64_t stride,
			     struct cursor *cursor, const uint32_t width)
{
	OPAQUE(cursor->at);
	if (cursor->at + GROUP * width > cursor->end)
		return 0;
#pragma unroll
	for (uint32_t i = 0; i < GROUP; i++) {
		OPAQUE(*offset);
		if (*offset > CHUNK_SIZE - width)
			return i;
		move_fixed(gathers, chunk + *offset, cursor->at + i * width, width);
		*offset += stride;
	}
	cursor->at += GROUP * width;
	return GROUP;
}

/* Moves whole blocks while they lie in one chunk. */
INLINE void stride_by_cut(const struct xdp_md *frame, struct strider *strider, const bool gathers,
			  uint8_t *chunk, const struct cut cut)
{
	const uint32_t block = cut.tail ? (uint32_t)strider->block : cut.head;
	const uint64_t turns = (strider->end - strider->at) / block;
	const uint64_t stride = strider->stride;
	struct cursor cursor = cursor_at(frame, strider->at, block, cut);
	uint64_t offset = strider->address % CHUNK_SIZE;
	uint64_t turn = 0, moved = GROUP;

	if (cut.tail || turns < GROUP) {
#pragma nounroll
		for (; has_turn(turn, turns, cut.tail ? most_turns(cut) : GROUP - 1) &&
		       move_block(gathers, chunk, offset, &cursor, cut);
		     turn++)
			offset += stride;
	} else {
#pragma nounroll
		for (; moved == GROUP && has_turn(turn + GROUP - 1, turns, most_turns(cut));
		     turn += moved)
			moved = stride_group(gathers, chunk, &offset, stride, &cursor, cut.head);
	}
	strider->address += turn * stride;
	strider->at += (uint32_t)turn * block;
}

INLINE void move_small_strides(const struct xdp_md *frame, struct run *run, const bool gathers)
{
	struct strider *strider = &run->strider;
	uint8_t *chunk = heap_chunk(run->reach.heap, (uint32_t)(strider->address >> CHUNK_SHIFT));
	const uint64_t block = strider->block;

	if (!chunk)
		return;
	if (has_exact_cut(block))
		BY_EXACT_CUT(block, stride_by_cut, frame, strider, gathers, chunk);
	else
		BY_LOOSE_CUT(block, stride_by_cut, frame, strider, gathers, chunk);
}
BOTH_WAYS(small_strides)

/* Moves larger blocks in slices, of which a block's last may overlap the one before it. */
INLINE void move_slices(const struct xdp_md *frame, struct run *run, const bool gathers)
{
	struct strider *strider = &run->strider;
	uint8_t *chunk = heap_chunk(run->reach.heap, (uint32_t)(strider->address >> CHUNK_SHIFT));
	const uint64_t last_slice = strider->block - SLICE;
	uint64_t offset = strider->address % CHUNK_SIZE;
	uint64_t block_at = strider->at;
	uint64_t skip = 0;

#pragma nounroll
	for (uint32_t turn = 0; turn < SLICES_AT_ONCE && chunk; turn++) {
		const uint64_t goes_on = mask_if_less(skip, last_slice);
		const uint64_t slice = last_slice + ((skip - last_slice) & goes_on);

		if (block_at + slice + SLICE > strider->end ||
		    !move_cut(frame, gathers, chunk, offset + slice, (uint32_t)(block_at + slice),
			      SLICE, CUT(SLICE, 0)))
			break;
		skip = (slice + SLICE) & goes_on;
		block_at += strider->block & ~goes_on;
		offset += strider->stride & ~goes_on;
	}
	strider->address += offset - strider->address % CHUNK_SIZE;
	strider->at = (uint32_t)(block_at + skip);
	strider->skip = skip;
}
BOTH_WAYS(slices)

/* Moves some blocks, or a part of one. Says whether to go on. */
INLINE bool stride_on(struct xdp_md *frame, const bool gathers)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const uint32_t at = strider->at;

	/* Only from a block's start: a slice may reach back, but not into another segment. */
	if (!strider->skip && strider->block < LARGE_BLOCK) {
		if (strider->block > SMALL_BLOCK)
			ONE_WAY(gathers, slices, frame);
		else if (strider->block <= strider->end - at)
			ONE_WAY(gathers, small_strides, frame);
	}
	if (strider->at == at && move_rest(frame, run, gathers, strider->address, &strider->block))
		strider->address += strider->stride;
	return strider->at != at && strider->at != strider->end;
}

static long scatter_stride_step(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame)
{
	return loop_while(stride_on(*frame, false));
}

static long gather_stride_step(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame)
{
	return loop_while(stride_on(*frame, true));
}

/* The blocks lie on a line, so it is enough to check the first, the last whole one and the last. */
INLINE bool blocks_fit(const struct spin_blocks *blocks, uint64_t size)
{
	const uint64_t end = blocks->skip + blocks->length;
	const uint64_t after_first = (end - 1) / blocks->block;
	const uint64_t last = blocks->offset + after_first * (uint64_t)blocks->stride;

	if (!range_fits(last, end - after_first * blocks->block, size))
		return false;
	return !after_first || (range_fits(blocks->offset, blocks->block, size) &&
				range_fits(last - (uint64_t)blocks->stride, blocks->block, size));
}

/* Checks the handler's blocks, and sets run->strider to them. */
GLOBAL int begin_striding(uint32_t region, uint32_t gathers)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const struct spin_blocks *blocks = &this_workspace()->arguments.blocks;

	if (!begin_moving(run, gathers, region, blocks->from, blocks->length))
		return false;
	if (strider->at == strider->end)
		return true;
	if (blocks->skip >= blocks->block || blocks->block > LONGEST_STRIDE ||
	    (uint64_t)blocks->stride + LONGEST_STRIDE > 2 * LONGEST_STRIDE ||
	    !blocks_fit(blocks, run->reach.size))
		return false;
	strider->address = run->reach.span.address + blocks->offset;
	strider->stride = (uint64_t)blocks->stride;
	strider->block = blocks->block;
	strider->skip = blocks->skip;
	return true;
}

API int spin_call_scatter(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();

	if (!begin_striding(region, false))
		return violation(run, VIOLATION_STRIDED);
	MOVE_ALL(frame, run, false, scatter_stride_step);
	return copied(run, run->strider.at == run->strider.end);
}

API int spin_call_gather(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();

	if (!begin_striding(region, true))
		return violation(run, VIOLATION_STRIDED);
	MOVE_ALL(frame, run, true, gather_stride_step);
	return copied(run, run->strider.at == run->strider.end);
}

#endif
