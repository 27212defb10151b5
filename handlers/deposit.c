/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stores each message in a matching receive, and runs no handler for its segments. */
#include <spinet/handler.h>

SPIN_HEADER_HANDLER(ctx, header)
{
	return SPIN_DEPOSIT;
}
