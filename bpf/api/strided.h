/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that spread a segment over equal blocks, and collect it from them. */
#ifndef SPINET_BPF_API_STRIDED_H
#define SPINET_BPF_API_STRIDED_H

#include "../frame.h"
#include "access.h"

/* Up to this size, blocks are stored directly: a helper's call would cost more than the copy. */
#define SMALL_BLOCK    64U
#define BLOCKS_AT_ONCE 64U
#define LONGEST_STRIDE (1LL << 48) /* so that no product overflows */

INLINE void copy_fixed(uint8_t *to, const uint8_t *from, const uint32_t width)
{
	if (width == 1)
		*to = *from;
	else if (width == 2)
		*(volatile half_t *)to = *(const half_t *)from;
	else if (width == 4)
		*(volatile quad_t *)to = *(const quad_t *)from;
	else
		copy_words(to, from, width);
}

/*
 * Stores whole blocks while they lie in one chunk, and returns how many. Unless it is `exact`, a
 * block of `width` to twice `width` bytes is two copies that overlap.
 */
INLINE uint32_t store_blocks(uint8_t *chunk, const uint8_t *payload, const struct strider *strider,
			     const uint32_t width, const bool exact)
{
	const uint64_t block = exact ? width : strider->block;
	const uint64_t second = exact ? 0 : wrap(block - width, SMALL_BLOCK);
	const uint64_t stride = strider->stride;
	const uint64_t last = strider->end - block;
	uint64_t offset = strider->address % CHUNK_SIZE;
	uint64_t at = strider->at;
	uint32_t stored = 0;

	OPAQUE(offset);
#pragma nounroll
	for (; stored < BLOCKS_AT_ONCE; stored++) {
		if (at > last || offset > CHUNK_SIZE - 2 * SMALL_BLOCK)
			break;

		const uint8_t *from = payload + wrap(at, SPIN_MAX_SEGMENT);

		copy_fixed(chunk + offset, from, width);
		if (!exact)
			copy_fixed(chunk + offset + second, from + second, width);
		at += block;
		offset += stride;
		OPAQUE(offset);
	}
	return stored;
}

GLOBAL uint32_t store_small_blocks(void)
{
	const struct run *run = this_run();
	const struct strider *strider = &run->strider;
	const uint8_t *payload = this_workspace()->bytes;
	uint8_t *chunk = heap_chunk(run->reach.heap, (uint32_t)(strider->address >> CHUNK_SHIFT));
	const uint64_t block = strider->block;

	if (!chunk)
		return 0;
	if (block == 8)
		return store_blocks(chunk, payload, strider, 8, true);
	if (block > 32)
		return store_blocks(chunk, payload, strider, 32, false);
	if (block > 16)
		return store_blocks(chunk, payload, strider, 16, false);
	if (block > 8)
		return store_blocks(chunk, payload, strider, 8, false);
	if (block >= 4)
		return store_blocks(chunk, payload, strider, 4, false);
	return block >= 2 ? store_blocks(chunk, payload, strider, 2, false) :
			    store_blocks(chunk, payload, strider, 1, true);
}

/* Moves some small blocks, or as much of one block as one copy can. Says whether to go on. */
INLINE bool stride_on(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct strider *strider = &run->strider;
	const uint32_t left = strider->end - strider->at;

	if (!left)
		return false;
	if (!strider->gathers && !strider->skip && strider->block <= MIN(left, SMALL_BLOCK)) {
		const uint32_t stored = store_small_blocks();

		strider->at += stored * (uint32_t)strider->block;
		strider->address += stored * strider->stride;
		if (stored)
			return true;
	}

	const uint64_t address = strider->address + strider->skip;
	const uint32_t at = run->payload_at + strider->at;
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
	return done != 0;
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
	    spinet_traits.access < (gathers ? SPIN_ACCESS_CHANGE : SPIN_ACCESS_READ))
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
		.at = blocks->from,
		.end = blocks->from + blocks->length,
		.gathers = gathers,
	};
	return true;
}

GLOBAL int spin_call_scatter(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();
	const struct strider *strider = &run->strider;

	if (!begin_striding(region, false))
		return violation(run);
	payload_to_frame(frame, run, strider->at, strider->end - strider->at);
	repeat(frame, SPIN_MAX_SEGMENT, stride_step);
	return copied(run, strider->at == strider->end);
}

GLOBAL int spin_call_gather(struct xdp_md *frame, uint32_t region)
{
	struct run *run = this_run();
	const struct strider *strider = &run->strider;

	if (!begin_striding(region, true))
		return violation(run);

	const uint32_t from = strider->at;

	repeat(frame, SPIN_MAX_SEGMENT, stride_step);
	payload_from_frame(frame, run, from, strider->end - from);
	return copied(run, strider->at == strider->end);
}

#endif
