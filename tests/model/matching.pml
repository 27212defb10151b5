/*
 * Receives that are posted and cancelled as their messages arrive (match.h, receive.h, bind.h,
 * command.h, open.h, message.h, complete.h).
 *
 * One CPU has the connection's turn, and opens its messages. Another obeys the application, which
 * posts receives and cancels the first at any moment, even when its descriptor serves the next. A
 * third takes segments, the sender's abort of its first message, and ticks. Tags are 0 or 1, and a
 * receive may take any. Messages and receives are numbered from 1, in the order of their making.
 *
 * The first receive may be persistent. Then its first message may fill it, and a tick may close it,
 * even while it seeks. Posted receives are one list here: the hash table is all under one lock.
 *
 * bounds: MESSAGES=2 RECEIVES=2
 *
 * fault: UNLOCKED_JOIN breaks no_lost_match
 * fault: ONE_SEARCH breaks no_lost_match
 * fault: UNLOCKED_TAKE breaks one_event
 * fault: NEWEST_FIRST breaks in_order
 * fault: NO_MATCHER_HOLD breaks bound_while_open
 * fault: NO_OPERATION_CHECK breaks own_cancel
 * fault: NO_UNLISTING breaks progress
 * fault: POSTED_WHILE_SEEKING breaks in_order
 * fault: NO_SEEKER_CHECK breaks closed_takes_none
 * fault: CLOSER_FREES breaks arrivals_first
 * fault: LATE_ARRIVAL breaks arrivals_first
 */
#include "common.pml"

mtype = { no_lost_match, one_match, one_event, in_order, bound_while_open, own_cancel, agreed,
	  closed_takes_none, arrivals_first };

#define ANY 2

#define CLOSED	0
#define SEEKING 1
#define POSTED	2

typedef message_descriptor {
	byte tag, holds, receive;
	bool listed, waiting, published, status, has_bytes, completing, completed
};

typedef receive_descriptor {
	byte operation, message, state, users;
	bool taken, heap, persistent, fills, cancelled
};

message_descriptor messages[MESSAGES + 1];
receive_descriptor receives[RECEIVES + 1];
#define message_  messages[m]
#define receive_  receives[r]

/* The application's: by operation. */
byte wanted[RECEIVES + 1], handles[RECEIVES + 1];

/* What has really happened: each message's operation, last events by operation, ARRIVED by message. */
byte matched[MESSAGES + 1], events, arrivals;

#define matches(operation, m) (wanted[operation] == ANY || wanted[operation] == messages[m].tag)
#define is_ripe(m)                                                                  \
	(messages[m].published && !messages[m].holds && !messages[m].completing && \
	 (messages[m].status || messages[m].has_bytes))

/* Both lists are in the order of making, so a search is for the lowest number. */
#ifdef NEWEST_FIRST
#define is_before(a, b) ((a) > (b))
#else
#define is_before(a, b) ((a) < (b))
#endif

hidden byte i, j;

inline find_posted()
{
	r = 0;
	for (i : 1 .. RECEIVES) {
		if
		:: receives[i].state == POSTED && matches(receives[i].operation, m) &&
		   (!r || is_before(receives[i].operation, receive_.operation)) -> r = i
		:: else
		fi
	}
}

inline find_pending()
{
	m = 0;
	for (i : 1 .. MESSAGES) {
		if
		:: messages[i].listed && matches(receive_.operation, i) && (!m || is_before(i, m)) -> m = i
		:: else
		fi
	}
}

/* No pair is passed over for a younger one, and none is on both lists at once. */
inline note_match()
{
	promise(closed_takes_none, receive_.state != CLOSED);
	promise(one_match, !matched[m]);
	for (i : 1 .. MESSAGES) {
		promise(one_match, receive_.persistent || matched[i] != receive_.operation)
	}
	for (i : 1 .. RECEIVES) {
		promise(in_order, !(receives[i].state == POSTED && receives[i].operation < receive_.operation &&
				    matches(receives[i].operation, m)))
	}
	for (i : 1 .. m - 1) {
		promise(in_order, !(messages[i].listed && matches(receive_.operation, i)))
	}
	matched[m] = receive_.operation
}

inline check_lists()
{
	for (i : 1 .. RECEIVES) {
		for (j : 1 .. MESSAGES) {
			promise(no_lost_match, !(receives[i].state == POSTED && messages[j].listed &&
						 matches(receives[i].operation, j)))
		}
	}
	skip
}

inline join_pending()
{
	message_.listed = true;
	check_lists()
}

inline receive_take()
{
	note_match();
	receive_.users++;
	receive_.message = (receive_.persistent -> 0 : m);
	receive_.state = (receive_.persistent && !receive_.fills -> receive_.state : CLOSED)
}

inline match_message(waits)
{
#if defined(UNLOCKED_JOIN) || defined(UNLOCKED_TAKE)
	d_step { find_posted(); skip }
#endif
	d_step {
#if defined(UNLOCKED_JOIN)
		if
		:: r -> find_posted()
		:: else
		fi;
#elif defined(UNLOCKED_TAKE)
		if
		:: !r -> find_posted()
		:: else
		fi;
#else
		find_posted();
#endif
		if
		:: r -> receive_take()
		:: !r && waits -> join_pending()
		:: else
		fi
	}
}

inline message_bind()
{
	d_step {
		promise(bound_while_open, !message_.completing && !message_.receive);
		message_.receive = r;
		message_.waiting = false;
#ifndef NO_MATCHER_HOLD
		message_.holds--
#endif
	}
}

inline tell_arrival()
{
	d_step { arrivals = arrivals | BIT(m) }
}

#ifdef CLOSER_FREES
#define is_last_user (receive_.state == CLOSED && (!receive_.users || !m))
#else
#define is_last_user (receive_.state == CLOSED && !receive_.users)
#endif

/* The user is the message m, or with 0 whoever has closed it. */
inline receive_end()
{
#ifndef LATE_ARRIVAL
	if
	:: m && receive_.persistent -> tell_arrival()
	:: else
	fi;
#endif
	d_step {
		promise(agreed, receive_.heap && (!m || matched[m] == receive_.operation));
		promise(own_cancel, !receive_.cancelled || receive_.operation == 1);
		receive_.users--;
#ifdef LATE_ARRIVAL
		arrivals = arrivals | (is_last_user -> BIT(m) : 0);
#endif
		if
		:: is_last_user ->
			promise(one_event, !HAS(events, receive_.operation));
			for (i : 1 .. MESSAGES) {
				promise(arrivals_first, !receive_.persistent ||
							matched[i] != receive_.operation || HAS(arrivals, i))
			}
			events = events | BIT(receive_.operation);
			receive_.heap = false
		:: else -> r = 0
		fi
	}
#ifdef LATE_ARRIVAL
	tell_arrival();
#endif
	if
	:: d_step { r -> receive_.taken = false; r = 0 } /* pool_put() */
	:: else
	fi
}

inline message_stop_waiting()
{
	if
	:: d_step { message_.listed -> message_.listed = false }
		d_step {
			message_.waiting = false;
#ifndef NO_MATCHER_HOLD
			message_.holds--
#endif
		}
	:: else
	fi
}

#define was_cancelled(m) \
	(messages[m].receive && !messages[m].completing && receives[messages[m].receive].cancelled)

#ifdef NO_UNLISTING
#define needs_unlisting(m) false
#else
#define needs_unlisting(m) (messages[m].published && messages[m].status && messages[m].waiting)
#endif

/* The ticket for a completion is left out: the third CPU may claim any that is ripe. */
inline message_review()
{
	if
	:: needs_unlisting(m) -> message_stop_waiting()
	:: d_step { /* message_catch_up() */
			!needs_unlisting(m);
			message_.status = message_.status || (message_.published && was_cancelled(m))
		}
	fi
}

inline find_receive()
{
	d_step {
		message_.waiting = true;
#ifndef NO_MATCHER_HOLD
		message_.holds++
#endif
	}
	if
#ifdef ONE_SEARCH
	:: !r -> d_step { join_pending() }
#else
	:: !r -> match_message(true)
#endif
	:: else
	fi;
	if
	:: r -> message_bind()
	:: else
	fi
}

active proctype opener()
{
	byte m = 1, r;

	do
	:: atomic { /* begin_message() */
			m <= MESSAGES;
			message_.holds = 1;
			if
			:: message_.tag = 0
			:: m > 1 -> message_.tag = 1
			fi
		}
		match_message(false); /* spin_match() in the header handler */
		find_receive();
		d_step { message_.published = true; message_.holds--; r = 0; m++ } /* publish() */
	:: else -> break
	od
}

inline command_receive()
{
	atomic { /* pool_take(), and what fills the descriptor */
		posts++;
		r = 1;
		do
		:: receive_.taken -> r++
		:: else -> break
		od;
		receive_.taken = true;
		receive_.cancelled = false;
		receive_.message = 0;
		receive_.state = SEEKING;
		receive_.operation = posts;
		handles[posts] = r;
		if
		:: wanted[posts] = 0
		:: wanted[posts] = 1
		:: wanted[posts] = ANY
		fi;
		if
		:: receive_.persistent = false; receive_.fills = false
		:: posts == 1 && wanted[1] != 1 -> receive_.persistent = true
		:: posts == 1 && wanted[1] == ANY -> receive_.persistent = true; receive_.fills = true
		fi
	}
}

#if defined(NO_SEEKER_CHECK)
#define still_seeks true
#elif defined(POSTED_WHILE_SEEKING)
#define still_seeks (receive_.heap && receive_.state != CLOSED)
#else
#define still_seeks (receive_.heap && receive_.state == SEEKING)
#endif

inline match_receive(is_new)
{
	d_step {
		receive_.heap = receive_.heap || is_new;
		m = 0;
		if
		:: still_seeks ->
			find_pending();
			if
			:: m -> message_.listed = false; receive_take()
			:: else -> receive_.state = POSTED; check_lists()
			fi
		:: else
		fi
	}
}

/* No command is obeyed while the heap has a seeker. */
inline seek()
{
#ifdef POSTED_WHILE_SEEKING
	d_step { receive_.heap = true; receive_.state = (receive_.persistent -> POSTED : SEEKING) }
#endif
	match_receive(true);
	do
	:: m ->
		message_bind();
		message_review();
		if
		:: receive_.persistent -> match_receive(false)
		:: else -> break
		fi
	:: else -> break
	od;
	skip
}

inline receive_close()
{
	receive_.state = CLOSED;
	receive_.users++
}

#ifdef NO_OPERATION_CHECK
#define is_that_one(own_operation) receive_.heap
#else
#define is_that_one(own_operation) (receive_.heap && receive_.operation == own_operation)
#endif

inline receive_change(own_operation)
{
	d_step {
		r = handles[own_operation];
		if
		:: is_that_one(own_operation) && receive_.state != CLOSED ->
			promise(own_cancel, receive_.operation == own_operation);
			receive_close()
		:: is_that_one(own_operation) && receive_.state == CLOSED ->
			m = receive_.message;
			receive_.cancelled = m != 0;
			r = 0
		:: else -> r = 0
		fi
	}
	if
	:: r -> receive_end()
	:: else -> message_review()
	fi
}

active proctype commands()
{
	byte m, r, posts;
	bool has_cancelled;

end:	do
	:: posts < RECEIVES -> command_receive(); seek(); d_step { m = 0; r = 0 }
	:: d_step { posts && !has_cancelled -> has_cancelled = true }
		receive_change(1);
		d_step { m = 0; r = 0 }
	od
}

/* A tick that would change nothing is left out. */
#define takes_bytes(m) \
	(messages[m].published && !messages[m].waiting && !messages[m].status && !messages[m].has_bytes)
#define needs_review(m)                                  \
	((needs_unlisting(m) && messages[m].listed) || \
	 (messages[m].published && !messages[m].status && was_cancelled(m)))
#define any_message(condition)                                   \
	if                                                       \
	:: condition(1) -> m = 1                                 \
	:: condition(2) -> m = 2                                 \
	:: MESSAGES > 2 && condition(MESSAGES) -> m = MESSAGES \
	fi

/* It may stop only where each message has ended, or waits for a receive and has not failed. */
#define is_at_rest(m) (messages[m].completed || (messages[m].listed && !messages[m].status))

active proctype packets()
{
	byte m, r;
	bool has_aborted;

accept:	do
	:: atomic { any_message(takes_bytes); message_.has_bytes = true; m = 0 } /* commit() */
	:: atomic { /* message_break() */
			messages[1].published && !has_aborted && !messages[1].has_bytes;
			has_aborted = true;
			messages[1].status = true
		}
	:: atomic { any_message(needs_review) }; message_review(); m = 0 /* tick_message() */
	:: d_step { /* tick_receive() */
			receives[1].heap && receives[1].persistent && receives[1].state != CLOSED;
			r = 1;
			receive_close()
		}
		receive_end()
	:: atomic { any_message(is_ripe); message_.completing = true; r = message_.receive }
		if /* end_completion() */
		:: r -> receive_end()
		:: else -> promise(agreed, message_.status)
		fi;
		d_step { message_.receive = 0; message_.completed = true; m = 0 }
	:: timeout && is_at_rest(1) && is_at_rest(2) && is_at_rest(MESSAGES) -> break
	od;
	atomic {
		for (i : 1 .. RECEIVES) {
			promise(one_event, HAS(events, i) != (receives[handles[i]].state == POSTED &&
							      receives[handles[i]].operation == i))
		}
		skip
	}
}
