/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Returns each message to its sender, segment by segment as it arrives, and keeps nothing. On a
 * flow it is a UDP echo server. Between two echoes, a message ends at the runtime's limit on hops.
 */
#include <spinet/handler.h>

SPIN_MOST_SENDS(.header = 1);

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_forward(ctx, SPIN_SENDER, header->tag);
	return SPIN_CONSUME;
}
