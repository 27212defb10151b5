/*
 * The election of an ordered group (loader/order/election.c), with no clock: any set of members may
 * be called to a ballot at any time. Whatever a member has said stays on record, and others act on
 * it however late, also after it has promised again or has restarted with no memory. That covers
 * crashes, partitions, false suspicions and leaders that duel.
 *
 * Each view orders one message, so a history is the set of the views whose message it has. The
 * resilience is 0 or 1. With RUNNING=1 the first view is at work; with 0 all members are new.
 *
 * bounds: BALLOTS=3 RESTARTS=1 RUNNING=1
 * bounds: BALLOTS=2 RESTARTS=2 RUNNING=0
 *
 * fault: MINORITY_DECIDES breaks one_sequence
 * fault: NO_HOLDER breaks one_sequence
 * fault: NEW_PROCESS_VOTES breaks one_sequence
 * fault: GATE_STAYS_OPEN breaks one_sequence
 * fault: ANY_SOURCE breaks one_sequence
 * fault: RUNS_ALONE breaks one_sequence
 */
#include "common.pml"

mtype = { one_sequence };

#define MEMBERS 3
#define ALL	7

#define STOPPED	  0
#define PROMISED  1
#define READY	  2
#define INSTALLED 3
#define AT_WORK	  4

#define SIZE(set)   (HAS(set, 0) + HAS(set, 1) + HAS(set, 2))
#define LOWEST(set) ((set) & -(set))

/* struct bulletin. The history is as of `end`. */
typedef state {
	byte ballot, step, view, history;
	bool has_run
};
state own[MEMBERS];

/* What has been said in a ballot, and in its view. Promises are summed up as they come. */
typedef record {
	byte invited, promised, voters, veterans, best_view, best_history;
	byte holders; /* 0 until there is a plan */
	byte ready, installed, acknowledged;
	bool has_run
};
record ballots[BALLOTS + 1];

byte resilience, restarts;
byte sequence; /* the longest that any member has delivered */

#define ITS(member) ballots[own[member].ballot]

#ifdef MINORITY_DECIDES
#define IS_MAJORITY(set) ((set) != 0)
#else
#define IS_MAJORITY(set) (2 * SIZE(set) > MEMBERS)
#endif

#ifdef NO_HOLDER
#define HAS_HOLDER(b) true
#else
#define HAS_HOLDER(b) (ballots[ballots[b].best_view].holders & ballots[b].voters)
#endif

#ifdef NEW_PROCESS_VOTES
#define IS_VOTER(member) true
#else
#define IS_VOTER(member) (own[member].view != 0)
#endif

#ifdef ANY_SOURCE
#define IS_BETTER(member, b) (own[member].view > ballots[b].best_view)
#else
#define IS_BETTER(member, b)                        \
	(own[member].view > ballots[b].best_view || \
	 (own[member].view == ballots[b].best_view && own[member].history > ballots[b].best_history))
#endif

#ifdef RUNS_ALONE
#define MAY_RUN(member) true
#else
#define MAY_RUN(member) (ITS(member).installed == ITS(member).invited)
#endif

#ifdef GATE_STAYS_OPEN
#define GATE_IS_OPEN(member) (own[member].view != 0)
#else
#define GATE_IS_OPEN(member) (own[member].step >= INSTALLED)
#endif

/* prospect_of() */
#define CAN_BEGIN(b) (ballots[b].invited == ALL && !ballots[b].veterans)
#define CAN_GO_ON(b) (IS_MAJORITY(ballots[b].voters) && HAS_HOLDER(b))

/* Of two histories, one begins with the other if it has nothing from their first difference on. */
inline deliver(some)
{
	promise(one_sequence, some == sequence || some < LOWEST(some ^ sequence) ||
				      sequence < LOWEST(some ^ sequence));
	sequence = sequence | some
}

/* promise(), for the ballot's first member also call_ballot() */
inline give_promise(member, b, set)
{
	d_step {
		b > own[member].ballot && HAS(set, member) && !HAS(ballots[b].promised, member) &&
			(!ballots[b].invited || ballots[b].invited == set);
		own[member].ballot = b;
		own[member].step = PROMISED;
		ballots[b].invited = set;
		ballots[b].promised = ballots[b].promised | BIT(member);
		ballots[b].voters = ballots[b].voters | IS_VOTER(member) << member;
		ballots[b].veterans = ballots[b].veterans | own[member].has_run << member;
		if
		:: IS_BETTER(member, b) ->
			ballots[b].best_view = own[member].view;
			ballots[b].best_history = own[member].history
		:: else
		fi
	}
}

inline choose_holder(b)
{
	if
	:: ballots[b].veterans & ~ballots[b].holders ->
		ballots[b].holders = ballots[b].holders |
				     LOWEST(ballots[b].veterans & ~ballots[b].holders)
	:: else ->
		ballots[b].holders = ballots[b].holders |
				     LOWEST(ballots[b].invited & ~ballots[b].holders)
	fi
}

/* take_plan(), and make_plan() for the first. Fetching changes nothing until install(). */
inline get_ready(member, b)
{
	d_step {
		own[member].ballot == b && own[member].step == PROMISED &&
			(ballots[b].holders ||
			 (ballots[b].promised == ballots[b].invited && (CAN_BEGIN(b) || CAN_GO_ON(b))));
		if
		:: !ballots[b].holders ->
			choose_holder(b);
			if
			:: resilience -> choose_holder(b)
			:: else
			fi;
			ballots[b].best_history = (CAN_BEGIN(b) -> 0 : ballots[b].best_history);
			ballots[b].best_view = (CAN_BEGIN(b) -> 0 : 1);
			ballots[b].voters = 0;
			ballots[b].veterans = 0
		:: else
		fi;
		own[member].step = READY;
		ballots[b].ready = ballots[b].ready | BIT(member)
	}
}

inline in_ballot(member, b)
{
	if
	:: give_promise(member, b, ALL)
	:: give_promise(member, b, (ALL & ~BIT((member + 1) % MEMBERS)))
	:: give_promise(member, b, (ALL & ~BIT((member + 2) % MEMBERS)))
#ifdef MINORITY_DECIDES
	:: give_promise(member, b, BIT(member))
#endif
	:: get_ready(member, b)
	fi
}

#define NOBODY_HAS_RUN !(own[0].has_run || own[1].has_run || own[2].has_run)

proctype live(byte member)
{
end:
	do
	:: in_ballot(member, 1)
	:: in_ballot(member, 2)
#if BALLOTS > 2
	:: in_ballot(member, 3)
#endif
#if BALLOTS > 3
	:: in_ballot(member, 4)
#endif
	:: d_step { /* install() */
		own[member].step == READY && ITS(member).ready == ITS(member).invited;
		own[member].step = INSTALLED;
		own[member].view = own[member].ballot;
		own[member].history = ITS(member).best_history;
		ITS(member).installed = ITS(member).installed | BIT(member)
	}
	:: d_step { /* run(). A group begins afresh only if no living member has delivered. */
		own[member].step == INSTALLED && MAY_RUN(member);
		sequence = (NOBODY_HAS_RUN && !ITS(member).has_run && !ITS(member).best_view -> 0 :
												sequence);
		own[member].step = AT_WORK;
		own[member].has_run = true;
		ITS(member).has_run = true;
		deliver(ITS(member).best_history)
	}
	:: d_step { /* handlers/order.c; the last acknowledgement lets any member deliver */
		GATE_IS_OPEN(member) && ballots[own[member].view].has_run &&
			!HAS(own[member].history, own[member].view);
		own[member].history = own[member].history | BIT(own[member].view);
		ballots[own[member].view].acknowledged = ballots[own[member].view].acknowledged |
							 (ballots[own[member].view].holders & BIT(member))
	}
	:: d_step { /* take_accepted() */
		own[member].step == AT_WORK && HAS(own[member].history, own[member].view) &&
			ITS(member).acknowledged == ITS(member).holders;
		deliver(own[member].history)
	}
	:: d_step {
		restarts < RESTARTS && own[member].ballot;
		restarts++;
		own[member].ballot = 0;
		own[member].step = STOPPED;
		own[member].view = 0;
		own[member].history = 0;
		own[member].has_run = false
	}
	od
}

init
{
	byte member;

	atomic {
		select(resilience : 0..1);
		for (member : 0 .. MEMBERS - 1) {
			own[member].ballot = RUNNING;
			own[member].view = RUNNING;
			own[member].step = RUNNING * AT_WORK;
			own[member].has_run = RUNNING;
			run live(member)
		}
#if RUNNING
		ballots[1].invited = ALL;
		ballots[1].promised = ALL;
		ballots[1].holders = (resilience -> 3 : 1);
		ballots[1].has_run = true
#endif
	}
}
