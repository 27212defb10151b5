/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * From one view to the next. Time decides only when a ballot is called or given up, which is always
 * safe. tests/model/election.pml follows this file.
 */
#include <stdio.h>

#include "order/member.h"

/* A ballot or a view that does not get on for so many silences has lost a message. */
#define SILENCES_IN_A_STALL 4

bool ballots_are_same(const struct ballot *a, const struct ballot *b)
{
	return a->number == b->number && a->leader == b->leader;
}

static bool views_are_same(const struct view *a, const struct view *b)
{
	return a->number == b->number && a->origin == b->origin;
}

void election_set_step(struct member *member, enum step step)
{
	member->own.step = (uint8_t)step;
	member->moved_at = member->now;
	gossip_announce(member);
}

void election_give_up(struct member *member)
{
	if (member->own.step == STEP_STOPPED)
		return;
	traffic_shut(member);
	election_set_step(member, STEP_STOPPED);
}

/* ---- What a set of members may decide ---- */

/* A process that has installed no view may stand in for one whose promises it does not know. */
static uint32_t voters_of(const struct member *member, uint32_t set)
{
	uint32_t voters = 0;

	each_bit(rank, set)
		if (said_by(member, rank)->view.number)
			voters |= RANK_BIT(rank);
	return voters;
}

static uint32_t veterans_of(const struct member *member, uint32_t set)
{
	uint32_t veterans = 0;

	each_bit(rank, set)
		if (said_by(member, rank)->has_run)
			veterans |= RANK_BIT(rank);
	return veterans;
}

/* The longest history of the latest view, and of those the one that reaches back furthest. */
static const struct bulletin *best_of(const struct member *member, uint32_t set)
{
	const struct bulletin *best = said_by(member, first_bit(set));

	each_bit(rank, set) {
		const struct bulletin *said = said_by(member, rank);

		if (said->view.number != best->view.number ? said->view.number > best->view.number :
		    said->end != best->end		   ? said->end > best->end :
							     said->tail < best->tail)
			best = said;
	}
	return best;
}

enum prospect {
	CAN_BEGIN,
	CAN_GO_ON,
	LACKS_MAJORITY,
	LACKS_HOLDER,
};

/* A majority knows the latest view that ran, and each holder of that has all that it accepted. */
static enum prospect prospect_of(const struct member *member, uint32_t set)
{
	const uint32_t voters = voters_of(member, set);

	if (set == all_ranks(member) && !veterans_of(member, set))
		return CAN_BEGIN;
	if (2 * count_bits(voters) <= member->settings.terms.count)
		return LACKS_MAJORITY;
	return best_of(member, set)->view.holders & voters ? CAN_GO_ON : LACKS_HOLDER;
}

/* New processes come last, so that one that restarts again and again takes no copy with it. */
static void choose_holders(const struct member *member, struct view *view, uint32_t veterans)
{
	const uint32_t choices[] = { veterans, view->members & ~veterans };

	for (size_t i = 0; i < 2; i++) {
		each_bit(rank, choices[i]) {
			if (!view->holders)
				view->sequencer = (uint16_t)rank;
			if (count_bits(view->holders) <= member->settings.terms.resilience)
				view->holders |= (uint16_t)RANK_BIT(rank);
		}
	}
}

static struct plan make_plan(const struct member *member, enum prospect prospect)
{
	const struct bulletin *own = &member->own;
	const struct bulletin *best = best_of(member, own->invited);
	const uint32_t veterans = veterans_of(member, own->invited);
	struct plan plan = {
		.view = { .number = own->ballot.number,
			  .origin = own->incarnation,
			  .members = own->invited },
		.source = own->rank,
		.joined = (uint16_t)(own->invited & ~veterans),
	};

	choose_holders(member, &plan.view, veterans);
	if (prospect == CAN_GO_ON) {
		plan.view.origin = best->view.origin;
		plan.source = best->rank;
		plan.tail = best->tail;
		plan.end = best->end;
	}
	plan.is_change = plan.joined || plan.view.members != best->view.members ||
			 plan.view.sequencer != best->view.sequencer;
	return plan;
}

/* ---- Beginning and giving up a ballot ---- */

static bool leads(const struct bulletin *said)
{
	return said->ballot.leader == said->incarnation;
}

/* Only progress counters show a batch or a number that will never come. */
static bool awaits_something(const struct member *member)
{
	if (member->own.step != STEP_RUNNING ||
	    member->peers[member->settings.self].taken.batches < member->sent.batches)
		return true;
	each_bit(rank, member->own.invited)
		if (said_by(member, rank)->agreed > member->own.agreed)
			return true;
	return false;
}

static bool is_spoiled(const struct member *member)
{
	const struct bulletin *own = &member->own;

	each_bit(rank, others_of(member, own->invited)) {
		const struct bulletin *said = said_by(member, rank);
		const bool is_in = ballots_are_same(&said->ballot, &own->ballot);

		if (!(own->hears & RANK_BIT(rank)) ||
		    (is_in ? said->step == STEP_STOPPED :
			     said->ballot.number >= own->ballot.number))
			return true;
	}
	return member->now - member->moved_at >
	       SILENCES_IN_A_STALL * member->settings.terms.silence;
}

/* What it says from here on is what a plan is made from, so its handlers must be done first. */
static void promise(struct member *member, struct ballot ballot, uint32_t invited)
{
	election_give_up(member);
	traffic_settle(member);
	if (!member->is_settled)
		return;
	member->own.ballot = ballot;
	member->own.invited = (uint16_t)invited;
	election_set_step(member, STEP_PROMISED);
}

static void call_ballot(struct member *member, uint32_t clique)
{
	uint64_t round = 0;

	if ((member->own.step != STEP_STOPPED && member->own.invited == clique) ||
	    prospect_of(member, clique) > CAN_GO_ON)
		return;
	each_bit(rank, clique)
		round = MAX(round, said_by(member, rank)->ballot.number / ORDER_MEMBERS);
	promise(member,
		(struct ballot){ (round + 1) * ORDER_MEMBERS + member->own.rank,
				 member->own.incarnation },
		clique);
}

/* It answers only the leader that it would choose, so two that are cut apart do not duel. */
static void follow_clique(struct member *member)
{
	const uint32_t clique = gossip_clique(member);
	const uint32_t voters = voters_of(member, clique);
	const uint32_t leader = first_bit(voters ? voters : clique);
	const struct bulletin *said = said_by(member, leader);

	if (leader == member->settings.self)
		call_ballot(member, clique);
	else if (leads(said) && said->step == STEP_PROMISED && said->invited == clique &&
		 said->ballot.number > member->own.ballot.number)
		promise(member, said->ballot, clique);
}

/* ---- The steps of a ballot ---- */

static bool all_have_reached(const struct member *member, enum step step)
{
	each_bit(rank, member->own.invited) {
		const struct bulletin *said = said_by(member, rank);

		if (!ballots_are_same(&said->ballot, &member->own.ballot) || said->step < step)
			return false;
	}
	return true;
}

static uint32_t who_has_installed(const struct member *member)
{
	uint32_t set = 0;

	each_bit(rank, member->own.invited)
		if (views_are_same(&said_by(member, rank)->view, &member->own.plan.view))
			set |= RANK_BIT(rank);
	return set;
}

static void take_plan(struct member *member)
{
	struct bulletin *own = &member->own;
	const struct bulletin *leader = said_by(member, own->ballot.number % ORDER_MEMBERS);

	if (leader != own) {
		if (!ballots_are_same(&leader->ballot, &own->ballot) ||
		    leader->step < STEP_FETCHING)
			return;
		own->plan = leader->plan;
	} else if (!all_have_reached(member, STEP_PROMISED)) {
		return;
	} else if (prospect_of(member, own->invited) > CAN_GO_ON) {
		election_give_up(member);
		return;
	} else {
		own->plan = make_plan(member, prospect_of(member, own->invited));
	}
	if (history_begin_fetch(member))
		election_set_step(member, STEP_FETCHING);
}

/*
 * Each member is ready after the plan was made, so at that moment all were alive and bound by their
 * promises at once. That is why a process that restarts with no memory does no harm.
 */
static bool is_decided(const struct member *member)
{
	return all_have_reached(member, STEP_READY) || who_has_installed(member);
}

static void install(struct member *member)
{
	history_install(member);
	member->own.view = member->own.plan.view;
	traffic_open(member);
	election_set_step(member, STEP_INSTALLED);
}

/* Only now does every majority know of the view. */
static void run(struct member *member)
{
	if (!member->own.has_run)
		member->own_from = member->own.end;
	member->own.has_run = true;
	election_set_step(member, STEP_RUNNING);
	history_agree(member);
	member->outbox_sent = member->outbox_head;
}

void election_step(struct member *member)
{
	const struct bulletin *own = &member->own;

	if (!awaits_something(member))
		member->moved_at = member->now;
	if (is_spoiled(member))
		election_give_up(member);
	if (own->step == STEP_STOPPED)
		traffic_settle(member);
	follow_clique(member);
	if (own->step == STEP_PROMISED)
		take_plan(member);
	if (own->step == STEP_FETCHING && history_is_fetched(member))
		election_set_step(member, STEP_READY);
	if (own->step == STEP_READY && is_decided(member))
		install(member);
	if (own->step == STEP_INSTALLED && who_has_installed(member) == own->invited)
		run(member);
}

/* ---- For people ---- */

static void describe(const struct member *member, char *text, size_t size, const char *words,
		     uint32_t set)
{
	size_t used = (size_t)snprintf(text, size, "%s", words);
	const char *separator = " ";

	each_bit(rank, set & all_ranks(member)) {
		if (used < size)
			used += (size_t)snprintf(text + used, size - used, "%s%s", separator,
						 member->settings.names[rank]);
		separator = ", ";
	}
}

void member_describe_obstacle(const struct member *member, char *text, size_t size)
{
	const uint32_t clique = gossip_clique(member);
	const enum prospect prospect = prospect_of(member, clique);

	if (prospect <= CAN_GO_ON)
		describe(member, text, size, "an election is under way among", clique);
	else if (prospect == LACKS_HOLDER)
		describe(member, text, size,
			 "more members have failed than the resilience allows; it needs one of",
			 best_of(member, clique)->view.holders);
	else if (!veterans_of(member, clique))
		describe(member, text, size, "a group begins with all of its members; it waits for",
			 ~clique);
	else
		describe(member, text, size, "it is in a minority, having lost",
			 ~voters_of(member, clique));
}
