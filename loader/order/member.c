/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A member's life: its memory, its time, and leaving. */
#include "order/member.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Room in the history for the changes that come while credit is held back. */
#define ROOM_FOR_CHANGES 16384U

/* A member that has met other terms stays so long, to answer those who have not yet. */
#define BEATS_TO_DISAGREE 20

uint64_t member_region_size(const struct member_settings *settings)
{
	return roundup(ORDER_STAGE_AT(settings, settings->terms.count), 64);
}

uint64_t member_heap_size(const struct member_settings *settings)
{
	return member_region_size(settings) +
	       settings->terms.count *
		       (sizeof(struct bulletin) + MOST_IN_FLIGHT * parcel_size(settings));
}

bool member_init(struct member *member, const struct member_settings *settings, void *heap,
		 uint64_t now)
{
	struct bulletin *bulletins = (void *)((uint8_t *)heap + member_region_size(settings));

	*member = (struct member){
		.settings = *settings,
		.own = { .version = GOSSIP_VERSION,
			 .terms = settings->terms,
			 .incarnation = settings->incarnation,
			 .rank = (uint16_t)settings->self },
		.now = now,
		.ran_at = now,
		.region = heap,
		.bulletins = bulletins,
		.parcel_bytes = (uint8_t *)(bulletins + settings->terms.count),
		.history.size = settings->history + ROOM_FOR_CHANGES,
		.outbox.size = 2 * (uint64_t)settings->window,
		.own_from = UINT64_MAX,
		.is_settled = true,
	};
	memset(member->region, 0, sizeof(*member->region));
	memcpy(member->region->addresses, settings->terms.hosts, sizeof(settings->terms.hosts));
	member->history.bytes = malloc(member->history.size);
	member->outbox.bytes = malloc(member->outbox.size);
	return member->history.bytes && member->outbox.bytes;
}

void member_release(struct member *member)
{
	free(member->history.bytes);
	free(member->outbox.bytes);
	free(member->fetched);
}

static void leave(struct member *member)
{
	if (member->own.has_left)
		return;
	election_give_up(member);
	member->own.has_left = true;
	member->left_at = member->now;
	gossip_announce(member);
}

void member_fail(struct member *member, int error, const char *format, ...)
{
	va_list arguments;

	if (member->error)
		return;
	member->error = error;
	va_start(arguments, format);
	vsnprintf(member->error_text, sizeof(member->error_text), format, arguments);
	va_end(arguments);
	leave(member);
}

/* While this member was not running, it listened to nobody. That time is held against none. */
static void advance_clock(struct member *member, uint64_t now)
{
	const uint64_t gap = now - member->now;

	if (gap > member->settings.terms.silence / 2) {
		each_bit(rank, all_ranks(member))
			member->peers[rank].heard_at += gap;
		member->ran_at += gap;
		member->moved_at += gap;
	}
	member->now = now;
}

static void watch_patience(struct member *member)
{
	const bool has_run = member->own.has_run;
	const uint64_t patience =
		has_run ? member->settings.patience : member->settings.first_patience;
	char obstacle[384];

	if (member->own.step == STEP_RUNNING)
		member->ran_at = member->now;
	if (member->own.has_left || member->now - member->ran_at <= patience)
		return;
	member_describe_obstacle(member, obstacle, sizeof(obstacle));
	member_fail(member, ETIMEDOUT, "%s for %g s: %s",
		    has_run ? "this member has been stopped" : "this member has found no group",
		    (double)patience / 1e9, obstacle);
}

/* One that is behind needs a majority to catch up, and this member may be part of it. */
static void tend_closing(struct member *member)
{
	if (member->outbox_head != member->outbox_end)
		return;
	if (!member->closed_at)
		member->closed_at = member->own.has_run ? member->own.agreed : 0;
	each_bit(rank, others_of(member, member->own.hears))
		if (said_by(member, rank)->agreed < member->closed_at)
			return;
	leave(member);
}

void member_work(struct member *member)
{
	if (member->own.step == STEP_RUNNING)
		traffic_work(member);
	else if (member->own.step == STEP_READY)
		history_repeat(member);
	gossip_tell(member);
}

void member_tend(struct member *member, uint64_t now)
{
	advance_clock(member, now);
	gossip_listen(member);
	if (member->is_closing) {
		member->read = member->own.agreed;
		tend_closing(member);
	}
	if (!member->own.has_left)
		election_step(member);
	watch_patience(member);
	member_work(member);
}

void member_sent(struct member *member, uint32_t rank, uint32_t parcel, bool is_delivered)
{
	if (parcel == BULLETIN_PARCEL) {
		member->telling &= ~RANK_BIT(rank);
		return;
	}
	member->peers[rank].in_flight--;
	member->parcels[parcel].sends--;
	/* Nothing is sent twice in a ballot. The next one repeats what is missing. */
	if (!is_delivered && member->parcels[parcel].ballot == member->own.ballot.number)
		election_give_up(member);
}

void member_close(struct member *member)
{
	member->is_closing = true;
}

/* It waits, but not long, until the others know: else they would take it for silent. */
bool member_is_done(const struct member *member)
{
	const uint64_t waited = member->now - member->left_at;
	const uint64_t silence = member->settings.terms.silence;
	const uint32_t untold = member->owed | member->telling;

	if (!member->own.has_left)
		return false;
	if (member->error == EINVAL)
		return waited > BEATS_TO_DISAGREE * beat_of(member);
	each_bit(rank, others_of(member, all_ranks(member))) {
		const uint64_t most = member->own.hears & RANK_BIT(rank) ? silence :
				      untold & RANK_BIT(rank)		 ? beat_of(member) :
									   0;

		if (said_by(member, rank)->hears & RANK_BIT(member->settings.self) && waited < most)
			return false;
	}
	return true;
}
