/* Hashes records of 24 bytes. The result is right only in order, and if no record is cut. */
#include <spinet/handler.h>

#define RECORD 24

struct digest {
	uint64_t value;
};
SPIN_MESSAGE_STATE(struct digest);
SPIN_READS_PAYLOAD;
SPIN_IN_ORDER;
SPIN_UNIT(RECORD);
SPIN_MOST_EVENTS(.completion = 1);

SPIN_LOOP_BODY(add_record, ctx, index, struct digest *, digest)
{
	const uint32_t at = index * RECORD;

	digest->value = digest->value * 31 + spin_load64(ctx, at) + spin_load32(ctx, at + 8) +
			spin_load16(ctx, at + 12) + spin_load8(ctx, at + RECORD - 1);
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_loop(ctx, payload->length / RECORD, add_record, spin_message_state(ctx));
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	return spin_post_event(ctx, spin_header(ctx)->tag, spin_message_state(ctx)->value);
}
