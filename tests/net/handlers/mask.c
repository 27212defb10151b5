/* Turns each byte into its exclusive-or with `key`, with stores of every width. */
#include <spinet/handler.h>

struct masked {
	uint64_t segments;
};
SPIN_ATTACHMENT_STATE(struct masked);
SPIN_CHANGES_PAYLOAD;
SPIN_PARAMETER(uint8_t, key, 0xff);

SPIN_LOOP_BODY(mask_16_bytes, ctx, index, const uint32_t *, length)
{
	const uint64_t keys = key * 0x0101010101010101ULL;
	const uint32_t at = index * 16;

	if (at >= *length)
		return SPIN_BREAK;
	spin_store64(ctx, at, spin_load64(ctx, at) ^ keys);
	spin_store32(ctx, at + 8, spin_load32(ctx, at + 8) ^ (uint32_t)keys);
	spin_store16(ctx, at + 12, spin_load16(ctx, at + 12) ^ (uint16_t)keys);
	spin_store8(ctx, at + 14, spin_load8(ctx, at + 14) ^ key);
	spin_store8(ctx, at + 15, spin_load8(ctx, at + 15) ^ key);
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	uint32_t length = payload->length;

	spin_loop(ctx, SPIN_MAX_SEGMENT / 16, mask_16_bytes, &length);
	spin_add(&spin_attachment_state(ctx)->segments, 1);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
