/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A message with no receive waits at its sender. Once a receive matches, it moves with no call from
 * either application. This runs wherever nothing else is attached.
 */
#include <spinet/handler.h>

SPIN_HEADER_HANDLER(ctx, header)
{
	return spin_match(ctx, header->tag) ? SPIN_DEPOSIT : SPIN_PENDING;
}
