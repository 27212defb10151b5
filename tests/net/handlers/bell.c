/* Adds each message's length to counter 1, and posts no event. */
#include <spinet/handler.h>

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_count(ctx, 1, header->length);
	return SPIN_CONSUME;
}
