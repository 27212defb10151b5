/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A member of an array. A write's primary stores it and streams old XOR new down the lane, where
 * each member folds that in. They mark what they have applied, and keep the deltas that they pass
 * on, so a client can finish a write that was cut short. docs/raid.md has the whole protocol.
 *
 * A handler changes the region only from inside the gate. A violation there would keep it inside
 * for good, so each request is checked first.
 */
#include <spinet/handler.h>
#include <spinet/handler/stripes.h>

#define REGION		SPIN_RAID_REGION
#define AT(field)	((uint64_t)offsetof(struct spin_raid_head, field))
#define EACH_BYTE	0x0101010101010101ULL
#define PIECE		8U /* of a label, at a time */
#define FREEZE_ATTEMPTS 8
#define BLOCK_WORDS	16U

_Static_assert(sizeof(struct spin_raid_label) % PIECE == 0, "a label is whole pieces");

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
SPIN_UNIT(SPIN_RAID_UNIT);
SPIN_MOST_SENDS(.header = 1, .completion = 1);

SPIN_INLINE uint64_t exchange(const struct spin_context *ctx, uint64_t at, uint64_t expected,
			      uint64_t value)
{
	const struct spin_atomic atomic = { SPIN_ATOMIC_COMPARE_SWAP, 8, value, expected, 0 };

	return spin_region_atomic(ctx, REGION, at, &atomic);
}

SPIN_INLINE uint64_t lane_at(uint64_t tag)
{
	return AT(lanes) + (tag >> 1) % 64 % SPIN_RAID_SLOTS * sizeof(uint64_t);
}

SPIN_INLINE uint64_t record_at(uint32_t slot)
{
	return offsetof(struct spin_raid_front, records) + slot * sizeof(struct spin_raid_record);
}

/* ---- The gate ---- */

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

SPIN_INLINE void clear(const struct spin_context *ctx, uint64_t at, const uint32_t bytes)
{
	const uint64_t zeros[8] = {};

#pragma unroll
	for (uint32_t done = 0; done < bytes; done += sizeof(zeros))
		spin_write(ctx, REGION, at + done, &zeros);
}

SPIN_INLINE bool reopen(const struct spin_context *ctx, uint64_t gate)
{
	const uint64_t epoch = gate >> SPIN_RAID_EPOCH_SHIFT;

	clear(ctx, AT(lanes), SPIN_RAID_SLOTS * sizeof(uint64_t));
	spin_write(ctx, REGION, AT(opened), &epoch);
	return move_gate(ctx, gate, gate & ~SPIN_RAID_FROZEN);
}

/* ---- Beginning a write ---- */

/* The number of the lowest bit that is set, of 16. */
SPIN_INLINE uint32_t lowest(uint32_t bits)
{
	uint32_t below = (bits & -bits) - 1;

	below -= below >> 1 & 0x5555;
	below = (below & 0x3333) + (below >> 2 & 0x3333);
	below = (below + (below >> 4)) & 0x0f0f;
	return (below + (below >> 8)) & 0x1f;
}

SPIN_INLINE bool fits(const struct spin_context *ctx, uint64_t offset, uint64_t length)
{
	const uint64_t size = spin_region_size(ctx, REGION);

	return offset < size && length < size && SPIN_RAID_DATA_AT + offset + length <= size;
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
		return move_gate(ctx, request->expected & ~SPIN_RAID_INSIDE,
				 (request->gate & ~SPIN_RAID_INSIDE) | SPIN_RAID_FROZEN) ?
			       SPIN_CONSUME :
			       SPIN_DROP;

	const bool is_taken = enter(ctx, request->gate) && begin(ctx, task);

	leave(ctx);
	return is_taken ? SPIN_CONSUME : SPIN_DROP;
}

/* ---- Its segments ---- */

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
