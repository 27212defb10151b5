/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts whole messages and the bytes of every segment. The data still arrives. */
#include <spinet/handler.h>

struct totals {
	uint64_t messages;
	uint64_t bytes;
};
SPIN_ATTACHMENT_STATE(struct totals);

/* The header has the length too, but this sum would show a segment handled twice or never. */
SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_add(&spin_attachment_state(ctx)->bytes, payload->length);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	if (completion->status == SPINET_OK)
		spin_add(&spin_attachment_state(ctx)->messages, 1);
	return SPIN_SUCCESS;
}
