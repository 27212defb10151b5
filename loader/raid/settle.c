/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Closing the write hole. A lane has one write at a time, so only its last can be unfinished. The
 * members of the lane have each folded in some units of the same delta. Once each has all that any
 * of them has, they agree, whichever others are gone.
 */
#include "raid/client.h"

#define MARK_WORDS (SPIN_RAID_MARKS / 64)

struct lane {
	uint32_t stripe; /* the first that uses it */
	uint32_t column;
	uint32_t positions; /* that the session has */
	struct spin_raid_write last;
	uint64_t marks[SPIN_RAID_MEMBERS][MARK_WORDS]; /* for that write, by position */
};

static bool is_marked(const uint64_t *marks, uint32_t unit)
{
	return marks[unit / 64] >> unit % 64 & 1;
}

static uint32_t member_at(const struct spinet_raid *raid, const struct lane *lane,
			  uint32_t position)
{
	return spin_raid_member(&raid->label.shape, lane->stripe, position);
}

static uint32_t slot_at(const struct spinet_raid *raid, const struct lane *lane, uint32_t position)
{
	return spin_raid_slot(&raid->label.shape, lane->stripe, lane->column, position);
}

static const struct spin_raid_record *record_at(const struct spinet_raid *raid,
						const struct lane *lane, uint32_t position)
{
	return &raid->mailboxes[member_at(raid, lane, position)]
			.front.records[slot_at(raid, lane, position)];
}

/* Earlier epochs were settled before this one was opened. */
static bool find_last_write(const struct spinet_raid *raid, struct lane *lane)
{
	const uint64_t epoch = raid->label.shape.epoch;

	each_bit(position, lane->positions) {
		const struct spin_raid_write *write = &record_at(raid, lane, position)->write;

		if (write->epoch == epoch && write->count > lane->last.count &&
		    write->length <= CHUNK)
			lane->last = *write;
	}
	each_bit(position, lane->positions) {
		const struct spin_raid_record *record = record_at(raid, lane, position);

		if (record->write.epoch == epoch && record->write.tag == lane->last.tag)
			memcpy(lane->marks[position], record->marks, sizeof(record->marks));
	}
	return lane->last.count > 0;
}

static void send_run(struct spinet_raid *raid, const struct lane *lane, uint32_t target,
		     uint64_t from, uint64_t to)
{
	const struct spin_raid_request request = {
		.operation = SPIN_RAID_SETTLE,
		.gate = frozen_gate(raid->ballot),
		.offset = lane->last.offset,
		.length = (uint32_t)lane->last.length,
		.column = (uint16_t)lane->column,
		.expected = from,
	};

	if (from < lane->last.length)
		raid_send(raid, member_at(raid, lane, target), &request, lane->last.tag,
			  raid->strips + from, MIN(to, lane->last.length) - from, NULL);
}

/* Gives the target the units that the source has and it lacks. */
static int pass_units(struct spinet_raid *raid, struct lane *lane, uint32_t source, uint32_t target)
{
	uint64_t missing[MARK_WORDS];
	uint64_t any = 0;

	for (uint32_t i = 0; i < MARK_WORDS; i++) {
		missing[i] = lane->marks[source][i] & ~lane->marks[target][i];
		lane->marks[target][i] |= missing[i];
		any |= missing[i];
	}
	if (!any)
		return 0;
	raid_get(raid, member_at(raid, lane, source), raid->strips, lane->last.length,
		 SPIN_RAID_JOURNAL_AT + (uint64_t)slot_at(raid, lane, source) * CHUNK, NULL);

	const int error = raid_finish(raid);

	if (error)
		return error;
	for (uint32_t unit = 0; unit < SPIN_RAID_MARKS; unit++) {
		const uint32_t first = unit;

		while (unit < SPIN_RAID_MARKS && is_marked(missing, unit))
			unit++;
		if (unit > first)
			send_run(raid, lane, target, (uint64_t)first * SPIN_RAID_UNIT,
				 (uint64_t)unit * SPIN_RAID_UNIT);
	}
	return raid_finish(raid);
}

static int settle_lane(struct spinet_raid *raid, uint32_t stripe, uint32_t column)
{
	struct lane lane = { .stripe = stripe,
			     .column = column,
			     .positions = spin_raid_lane(&raid->draft.shape, stripe, column) };
	int error = 0;

	if (!find_last_write(raid, &lane))
		return 0;
	each_bit(source, lane.positions) {
		each_bit(target, error ? 0 : lane.positions)
			error = error ? error : pass_units(raid, &lane, source, target);
	}
	return error;
}

/*
 * In a session, for the members of its draft. If another session takes over meanwhile, a journal
 * may have changed when it is read. But that session has then frozen or dropped the target.
 */
int raid_settle(struct spinet_raid *raid)
{
	const struct spin_raid_shape *shape = &raid->draft.shape;

	each_bit(member, shape->present & ALL_MEMBERS) {
		struct spin_raid_front *front = &raid->mailboxes[member].front;

		raid_get(raid, member, front->records, sizeof(front->records),
			 offsetof(struct spin_raid_front, records), NULL);
	}

	int error = raid_finish(raid);

	for (uint32_t stripe = 0; stripe < spin_raid_cycle(shape); stripe++) {
		for (uint32_t column = 0; column < spin_raid_columns(shape) && !error; column++)
			error = settle_lane(raid, stripe, column);
	}
	return error;
}
