/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that spread a segment over equal blocks, and collect it from them. */
#ifndef SPINET_BPF_API_STRIDED_H
#define SPINET_BPF_API_STRIDED_H

#include "../frame.h"
#include "access.h"

/* Under LARGE_BLOCK, blocks are stored directly: a helper's call would cost more than the copy. */
#define SMALL_BLOCK    64U
#define LARGE_BLOCK    1024U
#define BLOCKS_AT_ONCE 64U
#define LONGEST_STRIDE (1LL << 48) /* so that no product overflows */

INLINE void copy_fixed(uint8_t *to, const uint8_t *from, const uint32_t width)
{
	if (width == 1)
		*to = *from;
	else if (width == 2)
		*(volatile half_t *)to = *(const half_t *)from;
	else if (width == 4)
		*(volatile quad_word_t *)to = *(const quad_word_t *)from;
	else
		copy_words(to, from, width);
}

/* Copies from the frame to a chunk, unless that would cross the end of either. */
INLINE bool store_fixed(uint8_t *chunk, uint64_t offset, const uint8_t *start, const uint8_t *end,
			uint64_t at, const uint32_t width)
{
	const uint8_t *from = start + wrap(at, SPIN_MAX_SEGMENT);

	OPAQUE(offset);
	if (offset > CHUNK_SIZE - width || from + width > end)
		return false;
	copy_fixed(chunk + offset, from, width);
	return true;
}

/*
 * Stores whole blocks while they lie in one chunk. Unless it is `exact`, a block of `width` to
 * twice `width` bytes is two copies that overlap.
 */
INLINE void store_blocks(const struct xdp_md *frame, uint8_t *chunk, struct strider *strider,
			 const uint32_t width, const bool exact)
{
	const uint8_t *start = frame_start(frame);
	const uint8_t *end = frame_end(frame);
	const uint64_t second = exact ? 0 : strider->block - width;
	const uint64_t stride = strider->stride;
	const uint64_t last = strider->end - width - second;
	uint64_t offset = strider->address % CHUNK_SIZE;
	uint64_t at = strider->at;

#pragma nounroll
	for (uint32_t turn = 0; turn < BLOCKS_AT_ONCE && at <= last; turn++) {
		if (!store_fixed(chunk, offset, start, end, at, width) ||
		    (!exact &&
		     !store_fixed(chunk, offset + second, start, end, at + second, width)))
			break;
		at += width + second;
		offset += stride;
	}
	strider->address += offset - strider->address % CHUNK_SIZE;
	strider->at = (uint32_t)at;
}

GLOBAL int store_small_blocks(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	uint8_t *chunk = heap_chunk(run->reach.heap, (uint32_t)(strider->address >> CHUNK_SHIFT));
	const uint64_t block = strider->block;

	if (!chunk)
		return 0;
	if (block == 8)
		store_blocks(frame, chunk, strider, 8, true);
	else if (block > 32)
		store_blocks(frame, chunk, strider, 32, false);
	else if (block > 16)
		store_blocks(frame, chunk, strider, 16, false);
	else if (block > 8)
		store_blocks(frame, chunk, strider, 8, false);
	else if (block >= 4)
		store_blocks(frame, chunk, strider, 4, false);
	else if (block >= 2)
		store_blocks(frame, chunk, strider, 2, false);
	else
		store_blocks(frame, chunk, strider, 1, true);
	return 0;
}

/* Stores larger blocks in pieces, of which a block's last may overlap the one before it. */
GLOBAL int store_pieces(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	uint8_t *chunk = heap_chunk(run->reach.heap, (uint32_t)(strider->address >> CHUNK_SHIFT));
	const uint64_t last_piece = strider->block - SMALL_BLOCK;
	uint64_t offset = strider->address % CHUNK_SIZE;
	uint64_t block_at = strider->at;
	uint64_t skip = 0;

#pragma nounroll
	for (uint32_t turn = 0; turn < BLOCKS_AT_ONCE && chunk; turn++) {
		const uint64_t goes_on = mask_if_less(skip, last_piece);
		const uint64_t piece = last_piece + ((skip - last_piece) & goes_on);

		if (block_at + piece + SMALL_BLOCK > strider->end ||
		    !store_fixed(chunk, offset + piece, frame_start(frame), frame_end(frame),
				 block_at + piece, SMALL_BLOCK))
			break;
		skip = (piece + SMALL_BLOCK) & goes_on;
		block_at += strider->block & ~goes_on;
		offset += strider->stride & ~goes_on;
	}
	strider->address += offset - strider->address % CHUNK_SIZE;
	strider->at = (uint32_t)(block_at + skip);
	strider->skip = skip;
	return 0;
}

/* Moves some blocks directly, or as much of one as one helper's call can. Says whether to go on. */
INLINE bool stride_on(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const uint32_t at = strider->at;
	const uint32_t left = strider->end - at;

	if (!left)
		return false;
	/* Only from a block's start: a piece may reach back, but not into another segment's bytes.
	 */
	if (!strider->gathers && !strider->skip && strider->block < LARGE_BLOCK) {
		if (strider->block > SMALL_BLOCK)
			store_pieces(frame);
		else if (strider->block <= left)
			store_small_blocks(frame);
		if (strider->at != at)
			return strider->at != strider->end;
	}

	const uint64_t address = strider->address + strider->skip;
	const uint32_t length = (uint32_t)MIN(left, strider->block - strider->skip);
	const uint32_t done = strider->gathers ?
				      chunk_read(frame, run->reach.heap, address, at, length) :
				      chunk_write(frame, run->reach.heap, address, at, length);

	strider->at += done;
	strider->skip += done;
	if (strider->skip == strider->block) {
		strider->skip = 0;
		strider->address += strider->stride;
	}
	return done && strider->at != strider->end;
}

static long stride_step(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame)
{
	return loop_while(stride_on(*frame));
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
	const struct spin_blocks *blocks = &this_workspace()->arguments.blocks;

	run->strider.at = run->strider.end = 0;
	if (run->job.failure || !in_payload(run, blocks->from, blocks->length) ||
	    (gathers && spinet_traits.access != SPIN_ACCESS_CHANGE))
		return false;
	if (!blocks->length ||
	    (region == SPIN_RECEIVE && run->job.sink == SINK_DISCARD && !gathers))
		return true;
	if (blocks->skip >= blocks->block || blocks->block > LONGEST_STRIDE ||
	    (uint64_t)(blocks->stride + LONGEST_STRIDE) > 2 * LONGEST_STRIDE ||
	    !reach(run, region, gathers ? RIGHT_READ : RIGHT_WRITE) ||
	    !blocks_fit(blocks, run->reach.size))
		return false;
	run->strider = (struct strider){
		.address = run->reach.span.address + blocks->offset,
		.stride = (uint64_t)blocks->stride,
		.block = blocks->block,
		.skip = blocks->skip,
		.at = run->payload_at + blocks->from,
		.end = run->payload_at + blocks->from + blocks->length,
		.gathers = gathers,
	};
	return true;
}

API int spin_call_scatter(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();
	const struct strider *strider = &run->strider;

	if (!begin_striding(region, false))
		return violation(run, VIOLATION_STRIDED);
	payload_to_frame(frame, run, strider->at - run->payload_at, strider->end - strider->at);
	repeat(frame, SPIN_MAX_SEGMENT, stride_step);
	return copied(run, strider->at == strider->end);
}

API int spin_call_gather(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();
	const struct strider *strider = &run->strider;

	if (!begin_striding(region, true))
		return violation(run, VIOLATION_STRIDED);

	const uint32_t from = strider->at;

	repeat(frame, SPIN_MAX_SEGMENT, stride_step);
	payload_from_frame(frame, run, from - run->payload_at, strider->end - from);
	return copied(run, strider->at == strider->end);
}

#endif
