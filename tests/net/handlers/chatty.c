/* Passes a message on, and has answered it beforehand. */
#include <spinet/handler.h>

SPIN_MOST_SENDS(.header = 1);

SPIN_HEADER_HANDLER(ctx, header)
{
	const uint64_t length = header->length;

	spin_reply(ctx, header->tag, &length);
	return SPIN_DEPOSIT;
}
