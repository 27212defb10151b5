/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the function `raid` and its clients share: the layout of a holder's region 0, and the
 * requests. docs/raid.md gives the protocol.
 */
#ifndef SPINET_HANDLERS_RAID_LAYOUT_H
#define SPINET_HANDLERS_RAID_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#define SPIN_RAID_VERSION 1
#define SPIN_RAID_REGION  0
#define SPIN_RAID_CHUNK	  65536U /* bytes of a stripe on one member */
#define SPIN_RAID_UNIT	  64U	 /* bytes that one mark stands for */
#define SPIN_RAID_MARKS	  (SPIN_RAID_CHUNK / SPIN_RAID_UNIT)

/* An array's holders are its members, numbered from 0, and its witness. */
#define SPIN_RAID_MEMBERS 16U
#define SPIN_RAID_WITNESS SPIN_RAID_MEMBERS
#define SPIN_RAID_HOLDERS (SPIN_RAID_MEMBERS + 1)

/* A member has a slot for each lane that passes it: as many for its data, for P and for Q. */
#define SPIN_RAID_LANES 16U
#define SPIN_RAID_SLOTS (3 * SPIN_RAID_LANES)

/* The gate is an epoch, a bit, and the number of handlers that are inside. */
#define SPIN_RAID_INSIDE      0xffffULL
#define SPIN_RAID_FROZEN      0x10000ULL
#define SPIN_RAID_EPOCH_SHIFT 17

/* A write's tag is unique, and has its primary's slot above this bit, which is set. */
#define SPIN_RAID_BUSY	       1ULL
#define SPIN_RAID_SERIAL_SHIFT 7

/* Sets of holders have a bit for each. */
struct spin_raid_shape {
	uint8_t version;
	uint8_t level; /* 1, 5 or 6 */
	uint8_t members;
	uint8_t self;
	uint32_t present; /* those that take part in writes and sessions */
	uint64_t epoch;	  /* of the session that wrote the label */
};

struct spin_raid_holder {
	uint8_t host[16];
	uint32_t joined; /* the low bits of an epoch: tells one stay of a host from another */
	uint16_t port;
	char name[30]; /* as the user wrote it, or empty if that was longer */
};

struct spin_raid_label {
	struct spin_raid_shape shape;
	uint64_t id;
	uint64_t bytes;
	uint32_t rebuilding; /* present, but right only in the first `rebuilt` stripes */
	uint32_t rebuilt;
	/* The voters of every label since the last that was opened, and of any of them. */
	uint32_t sure;
	uint32_t possible;
	struct spin_raid_holder holders[SPIN_RAID_HOLDERS];
	uint32_t checksum;
};

/* A witness has only this. */
struct spin_raid_head {
	uint64_t gate;
	uint64_t opened;		 /* the last epoch that was */
	uint64_t lanes[SPIN_RAID_SLOTS]; /* at a primary, the tag of the last write; or 0 */
	struct spin_raid_label label;
};

/* The last write through a slot. */
struct spin_raid_write {
	uint64_t tag;
	uint64_t epoch;
	uint64_t count; /* of the lane's writes in that epoch */
	uint64_t offset;
	uint64_t length;
};

struct spin_raid_record {
	struct spin_raid_write write;
	uint64_t marks[SPIN_RAID_MARKS / 64]; /* the units that are folded in, and in the journal */
};

/* After the records come a chunk of journal for each slot, and then a chunk of each stripe. */
struct spin_raid_front {
	struct spin_raid_head head;
	struct spin_raid_record records[SPIN_RAID_SLOTS];
};

#define SPIN_RAID_JOURNAL_AT 16384ULL
#define SPIN_RAID_DATA_AT    (SPIN_RAID_JOURNAL_AT + SPIN_RAID_SLOTS * SPIN_RAID_CHUNK)

enum spin_raid_operation {
	/* Through an open gate, to a lane's primary, which passes a delta down the lane. */
	SPIN_RAID_WRITE = 1, /* the payload is the new bytes */
	SPIN_RAID_DELTA = 2, /* it is old XOR new, if the lane is still as `expected` */

	SPIN_RAID_FREEZE = 3, /* makes the gate `gate`, if it is as `expected` */

	/* Through a frozen gate. */
	SPIN_RAID_SETTLE = 4,  /* folds in the part of a write's delta that begins at `expected` */
	SPIN_RAID_STORE = 5,   /* stores the payload as it is */
	SPIN_RAID_INSTALL = 6, /* a label follows in the header data */
	SPIN_RAID_OPEN = 7,
};

/* The header data. A message with none tells a primary that its tag has passed the whole lane. */
struct spin_raid_request {
	uint64_t gate;
	uint64_t offset; /* among the member's chunks */
	uint64_t expected;
	uint32_t length; /* of the whole write that is settled */
	uint16_t column;
	uint16_t operation;
};

/*
 * A stripe has a position for each member: first the columns of data, then P and Q, or the copies.
 * A write's lane is its column, and then all the positions that are no column.
 */
static inline uint32_t spin_raid_columns(const struct spin_raid_shape *shape)
{
	return shape->level == 1 ? 1 : shape->members - (shape->level - 4U);
}

static inline bool spin_raid_is_sound(const struct spin_raid_shape *shape)
{
	const uint32_t fewest = shape->level == 1 ? 2 : shape->level - 2U;

	return shape->version == SPIN_RAID_VERSION &&
	       (shape->level == 1 || shape->level == 5 || shape->level == 6) &&
	       shape->members >= fewest && shape->members <= SPIN_RAID_MEMBERS;
}

/* After so many stripes, each member has the same position again. */
static inline uint32_t spin_raid_period(const struct spin_raid_shape *shape)
{
	return shape->level == 1 ? 1 : shape->members;
}

/* And after so many, the same lanes come again. */
static inline uint32_t spin_raid_cycle(const struct spin_raid_shape *shape)
{
	return spin_raid_period(shape) * (SPIN_RAID_LANES / spin_raid_columns(shape));
}

static inline uint32_t spin_raid_member(const struct spin_raid_shape *shape, uint32_t stripe,
					uint32_t position)
{
	return (position + shape->members - stripe % spin_raid_period(shape)) % shape->members;
}

static inline uint32_t spin_raid_position(const struct spin_raid_shape *shape, uint32_t stripe,
					  uint32_t member)
{
	return (member + stripe % spin_raid_period(shape)) % shape->members;
}

/* The positions of a lane whose members are present. The first of them is its primary. */
static inline uint32_t spin_raid_lane(const struct spin_raid_shape *shape, uint32_t stripe,
				      uint32_t column)
{
	const uint32_t all = (1U << shape->members) - 1;
	const uint32_t turn = stripe % spin_raid_period(shape);
	const uint32_t present = shape->present & all;

	return (present << turn | present >> (shape->members - turn)) & all &
	       (1U << column | all << spin_raid_columns(shape));
}

/* The slot of a lane at the member in this position. */
static inline uint32_t spin_raid_slot(const struct spin_raid_shape *shape, uint32_t stripe,
				      uint32_t column, uint32_t position)
{
	const uint32_t columns = spin_raid_columns(shape);
	const uint32_t role = shape->level == 1 || position < columns ? 0 : 1 + position - columns;

	return role * SPIN_RAID_LANES +
	       stripe % spin_raid_cycle(shape) / spin_raid_period(shape) * columns + column;
}

#endif
