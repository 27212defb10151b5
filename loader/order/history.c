/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sequence, as far back as a member keeps it: reading it, and repeating it to others. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "order/member.h"

#define CHANGE_SIZE (sizeof(struct record) + sizeof(struct change))

/* The ring has more than it offers, so what is offered outlasts the change that a plan appends. */
static void set_end(struct member *member, uint64_t end)
{
	member->own.end = end;
	member->first = MAX(member->first, end - MIN(end, member->settings.history));
	member->own.tail = member->first;
}

void history_append(struct member *member, const void *bytes, uint64_t length)
{
	ring_put(&member->history, member->own.end, bytes, length);
	set_end(member, member->own.end + length);
}

static bool is_sound(const struct member *member, const struct record *record)
{
	const uint64_t size = sizeof(*record) + record->length;

	return size <= MIN(member->own.end - member->own.agreed, member->settings.longest) &&
	       record->rank < member->settings.terms.count &&
	       (record->kind == SPINET_ORDERED_MESSAGE ||
		(record->kind == SPINET_ORDERED_CHANGE && size == CHANGE_SIZE));
}

void history_agree(struct member *member)
{
	struct bulletin *own = &member->own;

	while (own->agreed < own->end) {
		const struct record record = ring_record(&member->history, own->agreed);
		const uint64_t size = sizeof(record) + record.length;

		if (!is_sound(member, &record)) {
			member_fail(member, EPROTO, "the sequence is damaged at position %" PRIu64,
				    own->agreed);
			return;
		}
		if (record.kind == SPINET_ORDERED_MESSAGE && record.rank == own->rank &&
		    own->agreed >= member->own_from)
			member->outbox_head += size;
		own->agreed += size;
	}
}

/* For all that full credit would let in. */
bool history_has_room(const struct member *member)
{
	const struct member_settings *settings = &member->settings;

	return member->own.end - member->read +
		       (uint64_t)settings->terms.count * settings->window <=
	       settings->history;
}

bool member_read(struct member *member, struct spinet_ordered_event *event, void *data)
{
	if (member->read == member->own.agreed)
		return false;

	const struct record record = ring_record(&member->history, member->read);
	const uint64_t at = member->read + sizeof(record);
	struct change change;

	*event = (struct spinet_ordered_event){
		.kind = record.kind, .rank = record.rank, .position = member->read, .data = data
	};
	if (record.kind == SPINET_ORDERED_CHANGE) {
		ring_get(&member->history, at, &change, sizeof(change));
		event->members = change.members;
		event->joined = change.joined;
	} else {
		ring_get(&member->history, at, data, record.length);
		event->length = record.length;
	}
	member->read = at + record.length;
	return true;
}

static bool skips_the_past(const struct member *member)
{
	return member->settings.from_now && !member->own.has_run;
}

/* One that skips the past fetches it all the same: it may be the source of the next plan. */
static uint64_t first_needed(const struct member *member)
{
	const struct plan *plan = &member->own.plan;

	if (plan->source == member->own.rank)
		return plan->end;
	if (skips_the_past(member))
		return MAX(plan->tail, plan->end - MIN(plan->end, member->settings.history));
	return member->own.agreed;
}

bool history_begin_fetch(struct member *member)
{
	const struct plan *plan = &member->own.plan;
	const uint64_t from = first_needed(member);
	const uint64_t unread = skips_the_past(member) ? 0 : plan->end - member->read;

	free(member->fetched);
	member->fetched = NULL;
	if (from > plan->end)
		member_fail(member, EPROTO, "the group has lost a part of its sequence");
	else if (from < plan->tail || unread + CHANGE_SIZE > member->history.size)
		member_fail(member, ESTALE,
			    "this member is too far behind to rejoin: by %" PRIu64
			    " bytes, and the history has %" PRIu64,
			    unread, MIN(plan->end - plan->tail, member->settings.history));
	else if (!(member->fetched = malloc(plan->end - from + 1)))
		member_fail(member, ENOMEM, "out of memory");
	member->own.fetch_from = from;
	member->own.fetched = 0;
	each_bit(rank, all_ranks(member))
		member->peers[rank].repeated = 0;
	return !member->error;
}

bool history_is_fetched(const struct member *member)
{
	return member->own.fetch_from + member->own.fetched == member->own.plan.end;
}

static void repeat_to(struct member *member, uint32_t rank)
{
	const struct bulletin *own = &member->own;
	struct peer *peer = &member->peers[rank];

	peer->repeated = MAX(peer->repeated, peer->said.fetch_from);
	while (peer->repeated < own->plan.end && peer->in_flight < MOST_IN_FLIGHT &&
	       own->step == STEP_READY) {
		const struct repeat repeat = { own->ballot, peer->repeated };
		const uint64_t length =
			MIN(own->plan.end - repeat.position, member->settings.longest);
		const uint32_t parcel = parcel_take(member);
		uint8_t *bytes = parcel_at(member, parcel);

		memcpy(bytes, &repeat, sizeof(repeat));
		ring_get(&member->history, repeat.position, bytes + sizeof(repeat), length);
		peer->repeated += length;
		parcel_send(member, parcel, rank, TAG_REPEAT, (uint32_t)(sizeof(repeat) + length));
	}
}

void history_repeat(struct member *member)
{
	const struct bulletin *own = &member->own;

	each_bit(rank, own->plan.source == own->rank ? others_of(member, own->invited) : 0) {
		const struct bulletin *said = said_by(member, rank);

		if (said->step == STEP_FETCHING && ballots_are_same(&said->ballot, &own->ballot))
			repeat_to(member, rank);
	}
}

void member_take_repeat(struct member *member, const void *message, uint64_t length)
{
	const struct bulletin *own = &member->own;
	struct repeat repeat;

	if (length < sizeof(repeat) || own->step != STEP_FETCHING)
		return;
	memcpy(&repeat, message, sizeof(repeat));
	length -= sizeof(repeat);
	if (!ballots_are_same(&repeat.ballot, &own->ballot) || repeat.position < own->fetch_from ||
	    repeat.position > own->plan.end || length > own->plan.end - repeat.position)
		return;
	memcpy(member->fetched + (repeat.position - own->fetch_from),
	       (const uint8_t *)message + sizeof(repeat), length);
	member->own.fetched += length;
	member->moved_at = member->now;
}

void history_install(struct member *member)
{
	struct bulletin *own = &member->own;
	const struct plan *plan = &own->plan;
	const struct record record = { sizeof(struct change), SPINET_ORDERED_CHANGE,
				       plan->view.sequencer };
	const struct change change = { plan->view.members, plan->joined };

	if (!own->has_run && (plan->source != own->rank || !plan->end))
		member->first = own->fetch_from;
	if (skips_the_past(member))
		member->read = own->agreed = plan->end;
	own->end = own->fetch_from;
	history_append(member, member->fetched, member->own.fetched);
	if (plan->is_change)
		set_end(member, ring_put_record(&member->history, own->end, &record, &change));
	free(member->fetched);
	member->fetched = NULL;
}
