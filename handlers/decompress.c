/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Undoes `compress`. It takes one byte at a time, so a segment may end anywhere. */
#include "compress.h"

/* What the next byte belongs to. After ENDED, no byte may come. */
enum part {
	MAGIC,
	TOKEN,
	LITERALS,
	SUM,
	ENDED,
	DAMAGED
};

struct decoder {
	uint8_t window[LZ_WINDOW];
	uint64_t made; /* bytes of output */
	uint64_t sum;
	uint64_t number; /* the bytes of this part so far, at the top */
	enum part part;
	uint32_t wanted;   /* bytes to the end of this part */
	uint32_t distance; /* of the copy at hand */
	uint32_t held;	   /* bytes of output in the work area */
};
SPIN_MESSAGE_STATE(struct decoder);
SPIN_READS_PAYLOAD;
SPIN_EMITS(.per_byte = LZ_LONGEST / 2, .extra = LZ_LONGEST);

SPIN_INLINE void expect(struct decoder *decoder, enum part part, uint32_t bytes)
{
	decoder->part = part;
	decoder->wanted = bytes;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_message_state(ctx)->sum = LZ_FIRST_SUM;
	expect(spin_message_state(ctx), MAGIC, 4);
	return SPIN_PROCESS_DATA;
}

SPIN_INLINE void put(const struct spin_context *ctx, struct decoder *decoder, uint8_t byte)
{
	decoder->sum = lz_sum(decoder->sum, byte);
	decoder->window[decoder->made++ % LZ_WINDOW] = byte;
	spin_work_store8(ctx, decoder->held++, byte);
}

SPIN_LOOP_BODY(copy_byte, ctx, index, struct decoder *, decoder)
{
	put(ctx, decoder, decoder->window[(decoder->made - decoder->distance) % LZ_WINDOW]);
	return SPIN_CONTINUE;
}

SPIN_INLINE void obey(const struct spin_context *ctx, struct decoder *decoder, uint32_t token)
{
	const uint32_t length = (token >> LZ_LENGTH_SHIFT) + 1;
	const uint32_t distance = (token >> LZ_DISTANCE_SHIFT) % LZ_WINDOW + 1;
	const bool copies = length > 1;
	const uint32_t literals = token & (copies ? LZ_COPY_LITERALS : LZ_RUN_LITERALS);

	if (token == LZ_END)
		expect(decoder, SUM, 8);
	else if (copies ? length < LZ_SHORTEST || distance > decoder->made : !literals)
		decoder->part = DAMAGED;
	else
		expect(decoder, literals ? LITERALS : TOKEN, literals ? literals : 2);
	decoder->distance = distance;
	if (copies && decoder->part <= LITERALS)
		spin_loop(ctx, length, copy_byte, decoder);
}

SPIN_INLINE void end_part(const struct spin_context *ctx, struct decoder *decoder)
{
	if (decoder->part == TOKEN)
		obey(ctx, decoder, decoder->number >> 48);
	else if (decoder->part == LITERALS)
		expect(decoder, TOKEN, 2);
	else if (decoder->part == MAGIC)
		expect(decoder, decoder->number >> 32 == LZ_MAGIC ? TOKEN : DAMAGED, 2);
	else
		expect(decoder,
		       decoder->part == SUM && decoder->number == decoder->sum ? ENDED : DAMAGED,
		       1);
}

SPIN_INLINE int flush(const struct spin_context *ctx, struct decoder *decoder)
{
	const uint32_t held = decoder->held;

	decoder->held = 0;
	return spin_emit(ctx, 0, held);
}

SPIN_LOOP_BODY(take_byte, ctx, index, struct decoder *, decoder)
{
	const uint8_t byte = spin_load8(ctx, index);

	if (decoder->part == LITERALS)
		put(ctx, decoder, byte);
	else
		decoder->number = decoder->number >> 8 | (uint64_t)byte << 56;
	if (--decoder->wanted == 0)
		end_part(ctx, decoder);
	if (decoder->held > SPIN_MAX_SEGMENT - LZ_LONGEST)
		flush(ctx, decoder);
	return decoder->part == DAMAGED ? SPIN_BREAK : SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct decoder *decoder = spin_message_state(ctx);

	spin_loop(ctx, payload->length, take_byte, decoder);
	return decoder->part == DAMAGED ? spin_fail(ctx, SPINET_BAD_DATA) : flush(ctx, decoder);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	if (completion->status == SPINET_OK && spin_message_state(ctx)->part != ENDED)
		return spin_fail(ctx, SPINET_BAD_DATA);
	return SPIN_SUCCESS;
}
