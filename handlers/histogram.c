/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts how often each byte value occurs. The data still arrives, unless `consume` is set. */
#include <spinet/handler.h>

struct histogram {
	uint64_t bins[256];
};
SPIN_ATTACHMENT_STATE(struct histogram);
SPIN_READS_PAYLOAD;

/* Take messages with no receive, and keep none of their bytes. */
SPIN_PARAMETER(bool, consume, false);

SPIN_HEADER_HANDLER(ctx, header)
{
	return consume ? SPIN_CONSUME : SPIN_PROCESS_DATA;
}

SPIN_LOOP_BODY(count_byte, ctx, index, void *, nothing)
{
	spin_add(&spin_attachment_state(ctx)->bins[spin_load8(ctx, index)], 1);
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_loop(ctx, payload->length, count_byte, NULL);
	return consume ? SPIN_SUCCESS : spin_deposit(ctx, payload->offset, 0, payload->length);
}
