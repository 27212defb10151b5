/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Beginning a write: this member's part in its lane, the record of it, and the next hop. */
#ifndef SPINET_HANDLERS_RAID_LANE_H
#define SPINET_HANDLERS_RAID_LANE_H

#include "task.h"

SPIN_INLINE uint64_t lane_at(uint64_t tag)
{
	return AT(lanes) + (tag >> 1) % 64 % SPIN_RAID_SLOTS * sizeof(uint64_t);
}

/* The number of the lowest bit that is set, of 16. */
SPIN_INLINE uint32_t lowest(uint32_t bits)
{
	uint32_t below = (bits & -bits) - 1;

	below -= below >> 1 & 0x5555;
	below = (below & 0x3333) + (below >> 2 & 0x3333);
	below = (below + (below >> 4)) & 0x0f0f;
	return (below + (below >> 8)) & 0x1f;
}

/* Makes task->to the member in the first of these positions. */
SPIN_INLINE void address(const struct spin_context *ctx, struct task *task, uint32_t positions)
{
	const uint32_t stripe = (uint32_t)(task->request.offset / SPIN_RAID_CHUNK);
	const uint64_t at =
		AT(label.holders) + spin_raid_member(&task->shape, stripe, lowest(positions)) *
					    sizeof(struct spin_raid_holder);
	struct {
		uint64_t host[2];
		uint32_t joined;
		uint16_t port;
	} holder;

	spin_read(ctx, REGION, at, &holder);
	__builtin_memcpy(task->to.host, holder.host, sizeof(holder.host));
	task->to.port = holder.port;
}

/* A lane has one write at a time, until that has passed all of it. */
SPIN_INLINE bool take_lane(const struct spin_context *ctx, const struct task *task, uint64_t tag)
{
	const uint64_t at = lane_at(tag);
	const uint64_t last = task->request.operation == SPIN_RAID_DELTA ?
				      task->request.expected :
				      spin_region_add(ctx, REGION, at, 0);

	return at == AT(lanes) + task->slot * sizeof(uint64_t) && (tag & SPIN_RAID_BUSY) &&
	       !(last & SPIN_RAID_BUSY) && exchange(ctx, at, last, tag) == last;
}

SPIN_INLINE void free_lane(const struct spin_context *ctx, uint64_t tag)
{
	exchange(ctx, lane_at(tag), tag, tag & ~SPIN_RAID_BUSY);
}

SPIN_INLINE void begin_record(const struct spin_context *ctx, struct task *task, uint64_t length)
{
	struct spin_raid_write *write = &task->write;
	const uint64_t at = record_at(task->slot);

	spin_read(ctx, REGION, at, write);
	if (write->tag == spin_header(ctx)->tag && write->epoch == task->shape.epoch)
		return;
	write->count = write->epoch == task->shape.epoch ? write->count + 1 : 1;
	write->tag = spin_header(ctx)->tag;
	write->epoch = task->shape.epoch;
	write->offset = task->request.offset;
	write->length = length;
	spin_write(ctx, REGION, at, write);
	clear(ctx, at + sizeof(*write), SPIN_RAID_MARKS / 8);
}

/* Finds this member's part in a write of `length` bytes. Returns the lane, or 0 if it has none. */
SPIN_INLINE uint32_t find_part(const struct spin_context *ctx, struct task *task, uint64_t length)
{
	const struct spin_raid_request *request = &task->request;
	const struct spin_raid_shape *shape = &task->shape;
	const uint32_t stripe = (uint32_t)(request->offset / SPIN_RAID_CHUNK);

	spin_read(ctx, REGION, AT(label.shape), &task->shape);
	if (!spin_raid_is_sound(shape) || request->column >= spin_raid_columns(shape) ||
	    !fits(ctx, request->offset, length) ||
	    request->offset % SPIN_RAID_CHUNK + length > SPIN_RAID_CHUNK)
		return 0;

	const uint32_t position = spin_raid_position(shape, stripe, shape->self);
	const uint32_t lane = spin_raid_lane(shape, stripe, request->column);

	task->duty = DUTY_FOLD;
	task->slot = spin_raid_slot(shape, stripe, request->column, position);
	task->power = shape->level == 6 && position == shape->members - 1U ? request->column : 0;
	task->is_primary = !(lane & ((1U << position) - 1));
	/* It is the last: the primary is to be told. Or else the next is to be. */
	task->is_last = !(lane >> position >> 1);
	address(ctx, task, task->is_last ? lane : lane & ~((2U << position) - 1));
	return lane >> position & 1 ? lane : 0;
}

SPIN_INLINE bool begin_write(const struct spin_context *ctx, struct task *task)
{
	const struct spin_header *header = spin_header(ctx);
	const struct spin_raid_request *request = &task->request;
	const bool settles = request->operation == SPIN_RAID_SETTLE;
	const uint64_t length = settles ? request->length : header->length;

	if (!find_part(ctx, task, length))
		return false;
	if (settles) {
		task->from = (uint32_t)request->expected;
		task->is_last = false;
		if (task->from % SPIN_RAID_UNIT || task->from + header->length > length)
			return false;
	} else if (task->is_primary != !header->hops ||
		   (task->is_primary && !take_lane(ctx, task, header->tag))) {
		return false;
	}
	begin_record(ctx, task, length);
	if (task->is_primary && request->operation == SPIN_RAID_WRITE)
		task->duty = DUTY_REPLACE;
	if (!settles && !task->is_last) {
		const struct spin_branch rest = { 1, SPIN_MAX_BRANCH_HOSTS - 1, 0,
						  sizeof(*request) };

		spin_forward_branch(ctx, &task->to, &rest);
	}
	return true;
}

#endif
