/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a member's handlers know of the message at hand, and their ways into the region. */
#ifndef SPINET_HANDLERS_RAID_TASK_H
#define SPINET_HANDLERS_RAID_TASK_H

#include <spinet/handler.h>

#include "layout.h"

#define REGION	  SPIN_RAID_REGION
#define AT(field) ((uint64_t)offsetof(struct spin_raid_head, field))

enum duty {
	DUTY_NONE,
	DUTY_STORE,
	DUTY_REPLACE, /* and pass the delta on */
	DUTY_FOLD,
};

struct task {
	struct spin_raid_request request;
	struct spin_raid_shape shape;
	struct spin_raid_write write;
	struct spin_address to;
	uint32_t duty;
	uint32_t slot;
	uint32_t from;	/* where the message begins in the write */
	uint32_t power; /* of 2, by which the delta is multiplied */
	bool is_primary;
	bool is_last;
};

SPIN_MESSAGE_STATE(struct task);
SPIN_CHANGES_PAYLOAD;

SPIN_INLINE uint64_t record_at(uint32_t slot)
{
	return offsetof(struct spin_raid_front, records) + slot * sizeof(struct spin_raid_record);
}

SPIN_INLINE bool fits(const struct spin_context *ctx, uint64_t offset, uint64_t length)
{
	const uint64_t size = spin_region_size(ctx, REGION);

	return offset < size && length < size && SPIN_RAID_DATA_AT + offset + length <= size;
}

SPIN_INLINE uint64_t exchange(const struct spin_context *ctx, uint64_t at, uint64_t expected,
			      uint64_t value)
{
	const struct spinet_atomic atomic = { SPINET_ATOMIC_COMPARE_SWAP, 8, value, expected, 0 };

	return spin_region_atomic(ctx, REGION, at, &atomic);
}

SPIN_INLINE void clear(const struct spin_context *ctx, uint64_t at, const uint32_t bytes)
{
	const uint64_t zeros[8] = {};

#pragma unroll
	for (uint32_t done = 0; done < bytes; done += sizeof(zeros))
		spin_write(ctx, REGION, at + done, &zeros);
}

#endif
