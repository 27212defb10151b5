/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A member of an array. A write's primary stores it and streams old XOR new down the lane, where
 * each member folds that in. They mark what they have applied, and keep the deltas that they pass
 * on, so a client can finish a write that was cut short. docs/raid.md has the whole protocol.
 *
 * A handler changes the region only from inside the gate. A violation there would keep it inside
 * for good, so each request is checked first.
 */
#include "raid/delta.h"
#include "raid/gate.h"
#include "raid/lane.h"

SPIN_UNIT(SPIN_RAID_UNIT);
SPIN_MOST_SENDS(.header = 1, .completion = 1);

SPIN_INLINE bool begin(const struct spin_context *ctx, struct task *task)
{
	const struct spin_raid_request *request = &task->request;

	if (!(request->gate & SPIN_RAID_FROZEN) != (request->operation < SPIN_RAID_FREEZE))
		return false;
	switch (request->operation) {
	case SPIN_RAID_WRITE:
	case SPIN_RAID_DELTA:
	case SPIN_RAID_SETTLE:
		return begin_write(ctx, task);
	case SPIN_RAID_STORE:
		task->duty = DUTY_STORE;
		return fits(ctx, request->offset, spin_header(ctx)->length);
	case SPIN_RAID_INSTALL:
		return install(ctx);
	case SPIN_RAID_OPEN:
		return reopen(ctx, request->gate);
	default:
		return false;
	}
}

SPIN_HEADER_HANDLER(ctx, header)
{
	struct task *task = spin_message_state(ctx);
	const struct spin_raid_request *request = &task->request;

	if (spin_region_size(ctx, REGION) < sizeof(struct spin_raid_head))
		return SPIN_DROP;
	if (!header->data_length && header->hops) {
		free_lane(ctx, header->tag);
		return SPIN_CONSUME;
	}
	if (header->data_length < sizeof(*request))
		return SPIN_DROP;
	spin_header_data(ctx, 0, &task->request);
	if (request->operation == SPIN_RAID_FREEZE)
		return freeze(ctx, request) ? SPIN_CONSUME : SPIN_DROP;

	const bool is_taken = enter(ctx, request->gate) && begin(ctx, task);

	leave(ctx);
	return is_taken ? SPIN_CONSUME : SPIN_DROP;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct task *task = spin_message_state(ctx);

	if (task->duty == DUTY_NONE)
		return SPIN_SUCCESS;

	const bool is_current = enter(ctx, task->request.gate);

	if (is_current)
		apply(ctx, task, payload);
	leave(ctx);
	return is_current ? SPIN_SUCCESS : SPIN_FAIL;
}

/* A member passes on only what it has applied. So when the last has all of it, they all have. */
SPIN_COMPLETION_HANDLER(ctx, completion)
{
	const struct task *task = spin_message_state(ctx);
	const uint8_t nothing = 0;

	if (completion->status != SPINET_OK || !task->is_last)
		return SPIN_SUCCESS;
	if (!task->is_primary)
		return spin_send(ctx, &task->to, spin_header(ctx)->tag, &nothing);
	free_lane(ctx, spin_header(ctx)->tag);
	return SPIN_SUCCESS;
}
