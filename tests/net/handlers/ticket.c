/* Fetch-and-add: answers each message or datagram with the sum of the lengths before it. */
#include <spinet/handler.h>

struct tickets {
	uint64_t next;
};
SPIN_ATTACHMENT_STATE(struct tickets);
SPIN_MOST_SENDS(.header = 1);

SPIN_HEADER_HANDLER(ctx, header)
{
	const uint64_t old = spin_add(&spin_attachment_state(ctx)->next, header->length);

	spin_reply(ctx, header->tag, &old);
	return SPIN_CONSUME;
}
