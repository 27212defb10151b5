/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A session freezes a quorum of gates at a new epoch, settles the writes that this cut short,
 * installs a label without the holders that it missed, and opens the gates. Its client may die or
 * stall at any point: the next session takes over, and the gates refuse the old one.
 *
 * Time only decides when to take over. Nothing is safe or unsafe because of it.
 */
#include <sodium.h>

#include "raid/client.h"

#define SESSION_PATIENCE_NS SECOND_NS
#define MOST_DOUBLINGS	    4U
#define SHORTEST_PAUSE_NS   50000U
#define LONGEST_PAUSE_NS    (2 * MILLISECOND_NS)
#define GIVE_UP_AFTER_NS    (120 * SECOND_NS)

void raid_progress(struct spinet_raid *raid)
{
	raid->progressed_ns = 0;
	raid->takeovers = 0;
	raid->cause = SPINET_OK;
}

void raid_begin_call(struct spinet_raid *raid)
{
	raid_progress(raid);
	for (uint32_t i = 0; i < HOLDERS; i++)
		raid->contacts[i].silence = 0;
}

/* Pauses before another attempt, unless there have been too many. */
int raid_back_off(struct spinet_raid *raid)
{
	if (!raid->progressed_ns)
		raid->progressed_ns = now_ns();

	const uint64_t waited_ns = now_ns() - raid->progressed_ns;

	if (waited_ns > GIVE_UP_AFTER_NS)
		return spinet_fail(ETIMEDOUT, "%s has made no progress for two minutes: %s",
				   raid->name,
				   raid->cause ? spinet_status_text(raid->cause) :
						 "other clients keep it busy");
	pause_ns(randombytes_uniform(
		(uint32_t)MIN(SHORTEST_PAUSE_NS + waited_ns / 4, LONGEST_PAUSE_NS)));
	return 0;
}

/* Whether this has been in the way for too long. Rivals grow more patient, so one gets through. */
bool raid_is_stuck_on(struct spinet_raid *raid, struct obstacle *obstacle, uint64_t value,
		      uint64_t patience_ns)
{
	if (obstacle->value != value)
		*obstacle = (struct obstacle){ value, now_ns() };
	if (now_ns() - obstacle->since_ns < patience_ns << MIN(raid->takeovers, MOST_DOUBLINGS))
		return false;
	raid->takeovers++;
	return true;
}

/* Each gate must be as its head showed it. */
int raid_freeze(struct spinet_raid *raid, uint32_t holders)
{
	each_bit(holder, holders) {
		const struct spin_raid_request request = { .operation = SPIN_RAID_FREEZE,
							   .gate = frozen_gate(raid->ballot),
							   .expected =
								   head_of(raid, holder)->gate };

		raid_send(raid, holder, &request, 0, NULL, 0, NULL);
	}
	return raid_finish(raid);
}

/* Handlers that were inside a gate when it froze may still be changing the region. */
static int await_handlers(struct spinet_raid *raid)
{
	uint32_t unsure = raid->reached;
	int error = 0;

	while (unsure && !error) {
		each_bit(holder, unsure)
			raid_get(raid, holder, &raid->mailboxes[holder].gate, sizeof(uint64_t), 0,
				 NULL);
		error = raid_finish(raid);
		each_bit(holder, error ? 0 : unsure) {
			const uint64_t gate = raid->mailboxes[holder].gate;

			if (gate_of(gate) != frozen_gate(raid->ballot))
				return AGAIN;
			unsure &= ~((uint32_t)(gate == gate_of(gate)) << holder);
		}
		if (unsure && !error)
			error = raid_back_off(raid);
	}
	return error;
}

/* After a survey that found a quorum. Rivals meet at the first gate, where all but one give up. */
static int begin_session(struct spinet_raid *raid)
{
	const uint32_t holders = raid->reached;
	const uint64_t epoch = raid->label.shape.epoch;

	raid->is_current = false;
	raid->ballot = raid->highest_epoch + 1;

	int error = raid_freeze(raid, holders & -holders);

	if (error) {
		raid->ballot = 0;
		return error;
	}
	error = raid_freeze(raid, holders & (holders - 1));
	if (!error)
		error = await_handlers(raid);
	if (!error)
		error = raid_survey(raid);
	if (!error && (raid->reached != holders || raid->label.shape.epoch != epoch))
		error = AGAIN;
	raid->draft = raid->label;
	raid->draft.shape.present &= holders;
	raid->draft.rebuilding &= holders;
	return error ? error : raid_settle(raid);
}

static int install_draft(struct spinet_raid *raid)
{
	struct spin_raid_label *draft = &raid->draft;

	draft->shape.epoch = raid->ballot;
	draft->rebuilt = draft->rebuilding ? draft->rebuilt : 0;
	draft->sure &= label_voters(draft);
	draft->possible |= label_voters(draft);
	each_bit(holder, draft->shape.present) {
		__typeof__(raid->mailboxes->install) *install = &raid->mailboxes[holder].install;

		install->request = (struct spin_raid_request){ .operation = SPIN_RAID_INSTALL,
							       .gate = frozen_gate(raid->ballot) };
		install->label = *draft;
		install->label.shape.self = (uint8_t)holder;
		install->label.checksum = label_checksum(&install->label);
		raid_send(raid, holder, &install->request, 0, NULL, 0, NULL);
	}
	return raid_finish(raid);
}

/* If it succeeds, no other session has come between, and every lane is as if never used. */
int raid_unlock(struct spinet_raid *raid)
{
	const struct spin_raid_request request = { .operation = SPIN_RAID_OPEN,
						   .gate = frozen_gate(raid->ballot) };
	int error = install_draft(raid);

	if (error)
		return error;
	raid_adopt(raid, &raid->draft);
	raid->reached = raid->label.shape.present;
	raid->label.sure = raid->label.possible = label_voters(&raid->label);
	each_bit(holder, raid->reached)
		raid_send(raid, holder, &request, 0, NULL, 0, NULL);
	error = raid_finish(raid);
	raid->is_current = !error;
	return error;
}

/* After a survey. */
static int make_current(struct spinet_raid *raid)
{
	const struct spin_raid_shape *shape = &raid->label.shape;
	uint64_t highest = 0;
	bool are_open = raid->reached == shape->present && raid->doubted != shape->epoch;
	bool is_frozen = false;

	each_bit(holder, raid->reached) {
		const uint64_t gate = gate_of(head_of(raid, holder)->gate);

		are_open &= gate == open_gate(shape->epoch);
		is_frozen |= (gate & SPIN_RAID_FROZEN) != 0;
		highest = MAX(highest, gate >> SPIN_RAID_EPOCH_SHIFT);
	}
	raid->is_current = are_open;
	if (are_open)
		return 0;
	if (is_frozen && highest != raid->ballot &&
	    !raid_is_stuck_on(raid, &raid->frozen, highest, SESSION_PATIENCE_NS))
		return AGAIN;

	int error = raid_check_quorum(raid);

	if (!error)
		error = begin_session(raid);
	if (!error)
		error = raid_unlock(raid);
	return error ? error : AGAIN; /* for fresh heads */
}

/* Returns when a survey has found every holder of the label open at its epoch. */
int raid_ready(struct spinet_raid *raid)
{
	for (;;) {
		int error = raid_survey(raid);

		if (!error)
			error = make_current(raid);
		if (error != AGAIN)
			return error;
		error = raid_back_off(raid);
		if (error)
			return error;
	}
}

/* Begins a session that has every holder of the label, all of whose stripes are then consistent. */
int raid_lock(struct spinet_raid *raid)
{
	for (;;) {
		int error = raid_ready(raid);

		if (!error)
			error = begin_session(raid);
		if (error != AGAIN)
			return error;
		error = raid_back_off(raid);
		if (error)
			return error;
	}
}
