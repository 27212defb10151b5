/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A filler: gathers each segment from the send's buffer, as the layout of that send says. */
#include <spinet/handler.h>
#include <spinet/handler/walk.h>

SPIN_INLINE int spin_walk_blocks(const struct spin_context *ctx, const struct spin_blocks *blocks)
{
	return spin_gather(ctx, SPIN_SEND, blocks);
}

SPIN_INLINE int spin_walk_list(const struct spin_context *ctx, const struct spin_list *list)
{
	return spin_gather_list(ctx, SPIN_SEND, list);
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	/* Attached by hand, it has no send. */
	if (spin_region_size(ctx, SPIN_ARGUMENT) == 0)
		return spin_deposit(ctx, payload->offset, 0, payload->length);
	return spin_walk(ctx, payload);
}
