/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Places each segment in the receive's buffer, as the layout of that receive says. */
#include <spinet/handler.h>
#include <spinet/handler/walk.h>

SPIN_INLINE int spin_walk_blocks(const struct spin_context *ctx, const struct spin_blocks *blocks)
{
	return spin_scatter(ctx, SPIN_RECEIVE, blocks);
}

SPIN_INLINE int spin_walk_list(const struct spin_context *ctx, const struct spin_list *list)
{
	return spin_scatter_list(ctx, SPIN_RECEIVE, list);
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	if (spin_region_size(ctx, SPIN_ARGUMENT) == 0)
		return spin_deposit(ctx, payload->offset, 0, payload->length);
	return spin_walk(ctx, payload);
}
