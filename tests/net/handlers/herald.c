/* Tells the application of each segment in every way that there is, and keeps no byte. */
#include <spinet/handler.h>

SPIN_MOST_EVENTS(.payload = 1);
SPIN_PARAMETER(uint32_t, counter, 1);
SPIN_PARAMETER(bool, boasts, false); /* posts more events than it declares */

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_trace(ctx, "length %u, tag %x, minus %d", header->length, header->tag, -7);
	return SPIN_CONSUME;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_post_event(ctx, payload->offset, spin_clock(ctx));
	if (boasts)
		spin_post_event(ctx, 0, 0);
	spin_region_add(ctx, 0, 0, 1);
	return spin_count(ctx, counter, payload->length);
}
