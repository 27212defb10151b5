/* Takes its time over some segments, and then deposits them as any other. */
#include <spinet/handler.h>

SPIN_PARAMETER(uint64_t, ns, 0);
SPIN_PARAMETER(uint64_t, every, 1);  /* of the segments, one in so many is slow */
SPIN_PARAMETER(bool, always, false); /* the header and completion handlers are slow too */

SPIN_LOOP_BODY(await_time, ctx, index, uint64_t *, end)
{
	return spin_clock(ctx) < *end ? SPIN_CONTINUE : SPIN_BREAK;
}

SPIN_INLINE void dawdle(const struct spin_context *ctx)
{
	uint64_t end = spin_clock(ctx) + ns;

	spin_loop(ctx, SPIN_MAX_LOOP, await_time, &end);
}

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_trace(ctx, "tag %u\n\033[2J\n", header->tag);
	if (always)
		dawdle(ctx);
	return SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	if (payload->offset / 1408 % every == 0)
		dawdle(ctx);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	if (always)
		dawdle(ctx);
	return SPIN_SUCCESS;
}
