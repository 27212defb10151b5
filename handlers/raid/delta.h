/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A segment of a write: making its delta, folding that in, and marking it as applied. */
#ifndef SPINET_HANDLERS_RAID_DELTA_H
#define SPINET_HANDLERS_RAID_DELTA_H

#include "task.h"

#define EACH_BYTE   0x0101010101010101ULL
#define BLOCK_WORDS 16U

/* What a loop takes in one turn. It does no harm beyond the segment's end. */
struct block {
	uint64_t words[BLOCK_WORDS];
};

/* Turns new bytes into their delta. The old ones are in the work area. */
SPIN_LOOP_BODY(subtract_block, ctx, index, void *, unused)
{
	struct block *block = spin_item(ctx, struct block, index);
	const struct block *old = spin_work_item(ctx, struct block, index);

#pragma unroll
	for (uint32_t i = 0; i < BLOCK_WORDS; i++)
		block->words[i] ^= old->words[i];
	return SPIN_CONTINUE;
}

/* Multiplies each byte by 2 to a power of up to 4, modulo x^8 + x^4 + x^3 + x^2 + 1. */
SPIN_LOOP_BODY(raise_block, ctx, index, const uint64_t *, power)
{
	struct block *block = spin_item(ctx, struct block, index);
	const uint64_t shift = *power % 8;
	const uint64_t low = EACH_BYTE * ((1U << shift) - 1);

#pragma unroll
	for (uint32_t i = 0; i < BLOCK_WORDS; i++) {
		const uint64_t word = block->words[i];
		const uint64_t over = word >> (8 - shift) & low;

		block->words[i] = (word << shift & ~low) ^ over ^ over << 2 ^ over << 3 ^ over << 4;
	}
	return SPIN_CONTINUE;
}

SPIN_INLINE void multiply(const struct spin_context *ctx, uint32_t blocks, uint32_t power)
{
#pragma nounroll
	for (uint32_t done = 0; done < SPIN_RAID_MEMBERS && done < power; done += 4) {
		uint64_t step = power - done < 4 ? power - done : 4;

		spin_loop(ctx, blocks, raise_block, &step);
	}
}

/* A segment has at most 64 units, so they lie in two words. No unit comes twice. */
SPIN_INLINE void mark(const struct spin_context *ctx, uint32_t slot, uint64_t first, uint32_t units)
{
	const uint64_t at =
		record_at(slot) + offsetof(struct spin_raid_record, marks) + first / 64 * 8;
	const uint64_t bits = UINT64_MAX >> (64 - units);
	const uint64_t beyond = bits >> 1 >> (63 - first % 64);

	spin_region_add(ctx, REGION, at, bits << first % 64);
	if (beyond)
		spin_region_add(ctx, REGION, at + 8, beyond);
}

SPIN_INLINE void apply(const struct spin_context *ctx, const struct task *task,
		       const struct spin_payload *payload)
{
	const uint32_t length = payload->length;
	const uint32_t units = (length + SPIN_RAID_UNIT - 1) / SPIN_RAID_UNIT;
	const uint32_t blocks = (length + sizeof(struct block) - 1) / sizeof(struct block);
	const uint64_t from = task->from + payload->offset;
	const uint64_t data = SPIN_RAID_DATA_AT + task->request.offset + from;
	const uint64_t journal = SPIN_RAID_JOURNAL_AT + task->slot * SPIN_RAID_CHUNK + from;

	if (task->duty == DUTY_STORE) {
		spin_copy_out(ctx, REGION, data, 0, length);
		return;
	}
	/* Only this lane writes a column or a copy. Parity is shared with the stripe's others. */
	if (task->duty == DUTY_REPLACE) {
		spin_fetch(ctx, REGION, data, 0, length);
		spin_copy_out(ctx, REGION, data, 0, length);
		spin_loop(ctx, blocks, subtract_block, NULL);
	}
	/* What the last gets from its lane, all the others have. So it is never asked for that. */
	if (!task->is_last)
		spin_copy_out(ctx, REGION, journal, 0, length);
	if (task->duty == DUTY_FOLD) {
		multiply(ctx, blocks, task->power);
		spin_accumulate(ctx, REGION, data, 0, length, SPINET_XOR, SPINET_UINT8);
	}
	mark(ctx, task->slot, from / SPIN_RAID_UNIT, units);
}

#endif
