/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The gate that admits the messages of one epoch, and what a session does behind a frozen one. */
#ifndef SPINET_HANDLERS_RAID_GATE_H
#define SPINET_HANDLERS_RAID_GATE_H

#include "task.h"

#define FREEZE_ATTEMPTS 8
#define PIECE		8U /* of a label, at a time */

_Static_assert(sizeof(struct spin_raid_label) % PIECE == 0, "a label is whole pieces");

/* Whatever it returns, leave() must follow. */
SPIN_INLINE bool enter(const struct spin_context *ctx, uint64_t gate)
{
	return (spin_region_add(ctx, REGION, AT(gate), 1) & ~SPIN_RAID_INSIDE) == gate;
}

SPIN_INLINE void leave(const struct spin_context *ctx)
{
	spin_region_add(ctx, REGION, AT(gate), UINT64_MAX);
}

/* Handlers on other CPUs may come and go meanwhile. */
SPIN_INLINE bool move_gate(const struct spin_context *ctx, uint64_t from, uint64_t to)
{
	uint64_t inside = 0;

#pragma nounroll
	for (uint32_t attempt = 0; attempt < FREEZE_ATTEMPTS; attempt++) {
		const uint64_t found = exchange(ctx, AT(gate), from | inside, to | inside);

		if (found == (from | inside))
			return true;
		inside = found & SPIN_RAID_INSIDE;
	}
	return false;
}

SPIN_INLINE bool freeze(const struct spin_context *ctx, const struct spin_raid_request *request)
{
	return move_gate(ctx, request->expected & ~SPIN_RAID_INSIDE,
			 (request->gate & ~SPIN_RAID_INSIDE) | SPIN_RAID_FROZEN);
}

SPIN_INLINE bool install(const struct spin_context *ctx)
{
	uint64_t piece[PIECE / sizeof(uint64_t)];

	if (spin_header(ctx)->data_length !=
	    sizeof(struct spin_raid_request) + sizeof(struct spin_raid_label))
		return false;
#pragma nounroll
	for (uint32_t at = 0; at < sizeof(struct spin_raid_label); at += PIECE) {
		spin_header_data(ctx, sizeof(struct spin_raid_request) + at, &piece);
		spin_write(ctx, REGION, AT(label) + at, &piece);
	}
	return true;
}

SPIN_INLINE bool reopen(const struct spin_context *ctx, uint64_t gate)
{
	const uint64_t epoch = gate >> SPIN_RAID_EPOCH_SHIFT;

	clear(ctx, AT(lanes), SPIN_RAID_SLOTS * sizeof(uint64_t));
	spin_write(ctx, REGION, AT(opened), &epoch);
	return move_gate(ctx, gate, gate & ~SPIN_RAID_FROZEN);
}

#endif
