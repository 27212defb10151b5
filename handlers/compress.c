/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Compresses each block of 1 KiB by itself, so the output is the same however a message is cut. */
#include "compress.h"

#define BLOCK 1024U

/* The work area has a block's output, and then where each hash of four bytes was last seen. */
#define TABLE	   2048U
#define TABLE_BITS 10

struct encoder {
	uint64_t sum;
	uint32_t start, end; /* of the block, in the segment */
	uint32_t done;	     /* the output stands for the bytes before this */
	uint32_t made;	     /* bytes of output */
	uint32_t room;	     /* for literals after the last token */
	bool has_begun;
};
SPIN_MESSAGE_STATE(struct encoder);
SPIN_READS_PAYLOAD;
SPIN_UNIT(BLOCK);

/* A block grows by two bytes at most. */
SPIN_EMITS(.per_byte = 1, .extra = 16);

SPIN_INLINE void begin(const struct spin_context *ctx, struct encoder *encoder)
{
	const uint32_t magic = LZ_MAGIC;

	if (encoder->has_begun)
		return;
	encoder->has_begun = true;
	encoder->sum = LZ_FIRST_SUM;
	spin_emit_object(ctx, &magic);
}

SPIN_INLINE void put_token(const struct spin_context *ctx, struct encoder *encoder, uint32_t token,
			   uint32_t room)
{
	spin_work_store16(ctx, encoder->made, (uint16_t)token);
	encoder->made += 2;
	encoder->room = room;
}

SPIN_LOOP_BODY(copy_word, ctx, index, const struct encoder *, encoder)
{
	spin_work_store64(ctx, encoder->made + 8 * index,
			  spin_load64(ctx, encoder->done + 8 * index));
	return SPIN_CONTINUE;
}

/* The last token takes the bytes up to `end` if it can count them. Else they get one. */
SPIN_INLINE void put_literals(const struct spin_context *ctx, struct encoder *encoder, uint32_t end)
{
	const uint32_t count = end - encoder->done;

	if (!count)
		return;
	if (count > encoder->room)
		put_token(ctx, encoder, 0, LZ_RUN_LITERALS);
	spin_work_store16(ctx, encoder->made - 2,
			  (uint16_t)(spin_work_load16(ctx, encoder->made - 2) + count));
	spin_loop(ctx, (count + 7) / 8, copy_word, encoder);
	encoder->made += count;
}

SPIN_LOOP_BODY(take_byte, ctx, index, struct encoder *, encoder)
{
	const uint32_t at = encoder->start + index;
	const uint32_t next = spin_load32(ctx, at);
	const uint32_t cell = TABLE + 2 * (next * 0x9e3779b1U >> (32 - TABLE_BITS));
	const uint32_t back = index - spin_work_load16(ctx, cell) - 1;
	uint32_t length = LZ_SHORTEST;

	spin_work_store16(ctx, cell, (uint16_t)index);
	encoder->sum = lz_sum(encoder->sum, (uint8_t)next);
	if (at < encoder->done || spin_load32(ctx, at - back - 1) != next || back >= LZ_WINDOW ||
	    at + length > encoder->end)
		return SPIN_CONTINUE;
	put_literals(ctx, encoder, at);
	while (length < LZ_LONGEST && at + length < encoder->end &&
	       spin_load8(ctx, at + length) == spin_load8(ctx, at + length - back - 1))
		length++;
	put_token(ctx, encoder, (length - 1) << LZ_LENGTH_SHIFT | back << LZ_DISTANCE_SHIFT,
		  LZ_COPY_LITERALS);
	encoder->done = at + length;
	return SPIN_CONTINUE;
}

SPIN_LOOP_BODY(clear_cells, ctx, index, void *, nothing)
{
	for (uint32_t at = 0; at < 64; at += 8)
		spin_work_store64(ctx, TABLE + 64 * index + at, 0);
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct encoder *encoder = spin_message_state(ctx);
	const uint32_t length = payload->length;

	begin(ctx, encoder);
#pragma nounroll
	for (uint32_t start = 0; start < SPIN_MAX_SEGMENT && start < length; start += BLOCK) {
		encoder->start = encoder->done = start;
		encoder->end = start + BLOCK < length ? start + BLOCK : length;
		encoder->made = encoder->room = 0;
		spin_loop(ctx, (2 << TABLE_BITS) / 64, clear_cells, NULL);
		spin_loop(ctx, encoder->end - start, take_byte, encoder);
		put_literals(ctx, encoder, encoder->end);
		spin_emit(ctx, 0, encoder->made);
	}
	return SPIN_SUCCESS;
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct encoder *encoder = spin_message_state(ctx);
	const uint16_t end = LZ_END;

	if (completion->status != SPINET_OK)
		return SPIN_SUCCESS;
	begin(ctx, encoder);
	spin_emit_object(ctx, &end);
	return spin_emit_object(ctx, &encoder->sum);
}
