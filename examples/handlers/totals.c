/* Counts the messages and bytes of each connection, and refuses a message that is too long. */
#include <spinet/handler.h>

struct totals {
	uint64_t messages;
	uint64_t bytes;
};
SPIN_CONNECTION_STATE(struct totals);
SPIN_PARAMETER(uint64_t, longest, 1 << 30);

SPIN_HEADER_HANDLER(ctx, header)
{
	return header->length > longest ? SPIN_DROP : SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_add(&spin_connection_state(ctx)->bytes, payload->length);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	if (completion->status == SPINET_OK)
		spin_add(&spin_connection_state(ctx)->messages, 1);
	return SPIN_SUCCESS;
}
