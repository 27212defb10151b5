/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hearing and telling bulletins, and who is alive by them. */
#include <internal/clock.h>

#include "order/member.h"

#define BEATS_IN_A_SILENCE 10
#define LONGEST_BEAT	   (50 * MILLISECOND_NS)

uint64_t beat_of(const struct member *member)
{
	return MIN(member->settings.terms.silence / BEATS_IN_A_SILENCE, LONGEST_BEAT);
}

const struct bulletin *said_by(const struct member *member, uint32_t rank)
{
	return rank == member->settings.self ? &member->own : &member->peers[rank].said;
}

uint32_t all_ranks(const struct member *member)
{
	return RANK_BIT(member->settings.terms.count) - 1;
}

uint32_t others_of(const struct member *member, uint32_t set)
{
	return set & all_ranks(member) & ~RANK_BIT(member->settings.self);
}

/* What its predecessor promised and held is gone. */
static void meet(struct member *member, uint32_t rank, uint64_t incarnation)
{
	struct peer *peer = &member->peers[rank];

	if (peer->incarnation && member->own.invited & RANK_BIT(rank))
		election_give_up(member);
	peer->incarnation = incarnation;
	memset(&peer->said, 0, sizeof(peer->said));
	member->owed |= RANK_BIT(rank);
}

/* A group that has run is not brought down by a newcomer's mistake. */
bool member_hear(struct member *member, const struct bulletin *bulletin)
{
	if (!terms_are_shared(member, bulletin)) {
		if (!member->own.has_run)
			terms_fail(member, bulletin);
		return !bulletin->has_run && !bulletin->has_left;
	}
	if (bulletin->rank >= bulletin->terms.count || bulletin->rank == member->settings.self)
		return false;

	struct peer *peer = &member->peers[bulletin->rank];

	if (bulletin->incarnation != peer->incarnation)
		meet(member, bulletin->rank, bulletin->incarnation);
	if (bulletin->addressee == member->own.incarnation &&
	    bulletin->serial > peer->said.serial) {
		if (bulletin->fetched > peer->said.fetched &&
		    ballots_are_same(&bulletin->ballot, &member->own.ballot))
			member->moved_at = member->now;
		peer->said = *bulletin;
		peer->heard_at = member->now;
	}
	return false;
}

void gossip_announce(struct member *member)
{
	member->owed = others_of(member, UINT32_MAX);
}

/* A member that is about to leave admits no new process: that may be meant for the next group. */
static bool is_alive(const struct member *member, const struct peer *peer)
{
	return peer->said.serial && !peer->said.has_left &&
	       member->now - peer->heard_at <= member->settings.terms.silence &&
	       (peer->said.view.number || !member->closed_at);
}

void gossip_listen(struct member *member)
{
	uint32_t hears = RANK_BIT(member->settings.self);

	each_bit(rank, others_of(member, UINT32_MAX))
		if (is_alive(member, &member->peers[rank]))
			hears |= RANK_BIT(rank);
	if (hears == member->own.hears && member->now < member->beat_at)
		return;
	member->own.hears = (uint16_t)hears;
	member->beat_at = member->now + beat_of(member);
	gossip_announce(member);
}

/* A peer has one on its way at most, so one that is dead or stopped ties nothing up. */
void gossip_tell(struct member *member)
{
	each_bit(rank, member->owed & ~member->telling) {
		struct bulletin *bulletin = &member->bulletins[rank];
		struct peer *peer = &member->peers[rank];

		member->own.serial++;
		*bulletin = member->own;
		bulletin->addressee = peer->incarnation;
		bulletin->credit = peer->told = peer->granted;
		member->owed &= ~RANK_BIT(rank);
		if (member->settings.send(member->settings.link, rank, TAG_BULLETIN, bulletin,
					  sizeof(*bulletin), BULLETIN_PARCEL))
			member->telling |= RANK_BIT(rank);
	}
}

static uint32_t neighbours_of(const struct member *member, uint32_t rank, uint32_t among)
{
	uint32_t neighbours = 0;

	each_bit(other, among & said_by(member, rank)->hears & ~RANK_BIT(rank))
		if (said_by(member, other)->hears & RANK_BIT(rank))
			neighbours |= RANK_BIT(other);
	return neighbours;
}

/* Of equal ones, the first in the order of the ranks: so all members of the best one choose it. */
static void grow_clique(const struct member *member, uint32_t chosen, uint32_t candidates,
			uint32_t *best)
{
	if (count_bits(chosen) > count_bits(*best))
		*best = chosen;
	each_bit(rank, candidates) {
		if (count_bits(chosen | candidates) <= count_bits(*best))
			return;
		candidates &= ~RANK_BIT(rank);
		grow_clique(member, chosen | RANK_BIT(rank),
			    neighbours_of(member, rank, candidates), best);
	}
}

uint32_t gossip_clique(const struct member *member)
{
	const uint32_t self = member->settings.self;
	uint32_t best = 0;

	grow_clique(member, RANK_BIT(self), neighbours_of(member, self, all_ranks(member)), &best);
	return best;
}
