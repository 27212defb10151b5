/* Accumulates each message into a region, as its header data says. */
#include <spinet/handler.h>

#include "combiner.h"

SPIN_MESSAGE_STATE(struct combiner_request);
SPIN_CHANGES_PAYLOAD;
SPIN_UNIT(SPINET_LARGEST_ELEMENT);

SPIN_INLINE int combine(const struct spin_context *ctx, uint64_t offset, uint32_t from,
			uint32_t length)
{
	const struct combiner_request *request = spin_message_state(ctx);

	return spin_accumulate(ctx, request->region, request->offset + offset + from, from, length,
			       request->operation, request->element);
}

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_header_data(ctx, 0, spin_message_state(ctx));
	if (spin_message_state(ctx)->too_early)
		combine(ctx, 0, 0, SPINET_LARGEST_ELEMENT);
	return spin_message_state(ctx)->region == SPIN_RECEIVE ? SPIN_PROCESS_DATA : SPIN_CONSUME;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct combiner_request *request = spin_message_state(ctx);
	const uint32_t split = request->split < payload->length ? request->split : 0;

	spin_store64(ctx, 0, spin_load64(ctx, 0) ^ request->mask);
	combine(ctx, payload->offset, 0, split);
	return combine(ctx, payload->offset, split, payload->length - split + request->excess);
}
