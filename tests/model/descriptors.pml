/*
 * Message descriptors and places that are freed and taken again, while another CPU looks at them
 * with no hold: for a late packet, a tick or a stale ticket (pool.h, open.h, message.h).
 *
 * Two connections, each with a lock and an endpoint of its own, share the pool. The CPU that looks
 * does one load at a time, and may stand still between any two. WIRE_PLACES is 1.
 *
 * bounds: DESCRIPTORS=2
 *
 * fault: NO_SECOND_LOOK breaks own_lock
 * fault: UNLOCKED_REFUSAL breaks own_lock
 * fault: NO_SEQUENCE_CHECK breaks own_message
 * fault: FREED_BEFORE_RETIRED breaks one_owner
 * fault: LISTED_IS_A_FLAG breaks on_the_list
 * fault: NO_STALE_CHECK breaks absent_is_ended
 */
#include "common.pml"

mtype = { own_lock, own_message, one_owner, on_the_list, absent_is_ended };

/* Connections, their endpoints and descriptors are numbered from 1. */
#define CONNECTIONS 2

/* The first connection has two messages, and the second one. */
#define messages_of(handle) ((handle) == 1 -> 2 : 1)

typedef descriptor {
	byte connection, sequence, endpoint, listed;
	bool published, status, held;

	/* What is really so. */
	bool taken;
	byte owner, list
};

descriptor messages[DESCRIPTORS + 1];
#define message messages[index]

bool connection_lock[CONNECTIONS + 1], endpoint_lock[CONNECTIONS + 1];
byte turn[CONNECTIONS + 1], message_place[CONNECTIONS + 1];
byte ended[CONNECTIONS + 1]; /* a bit for each sequence number */

inline any_descriptor()
{
	if
	:: index = 1
#if DESCRIPTORS > 1
	:: index = 2
#endif
	fi
}

/* clear_words() goes upwards, and `connection` is 0 already; the new one is written last. */
inline begin_message()
{
	atomic { /* pool_take() */
		if
		:: !messages[1].taken -> index = 1
#if DESCRIPTORS > 1
		:: !messages[2].taken -> index = 2
#endif
		fi;
		promise(one_owner, !message.owner);
		message.taken = true
	}
	atomic { message.sequence = 0; message.endpoint = 0; message.status = false }
	atomic { message.sequence = turn[handle]; message.endpoint = handle }
	message.connection = handle
}

inline refuse_for_now()
{
#ifdef UNLOCKED_REFUSAL
	message.connection = 0;
#else
	LOCKED { !connection_lock[handle] -> message.connection = 0 }
#endif
	atomic { message.taken = false; index = 0 } /* pool_put() */
}

inline match_message()
{
	LOCKED {
		!endpoint_lock[handle];
#ifdef LISTED_IS_A_FLAG
		message.listed = true;
#else
		message.listed = handle;
#endif
		message.list = handle;
		message.held = true
	}
}

inline message_unlist()
{
	message.listed = 0;
	message.list = 0
}

inline publish()
{
	LOCKED {
		!connection_lock[handle];
		message_place[handle] = index;
		turn[handle]++;
		message.published = true;
		message.owner = handle;
		index = 0
	}
}

proctype opener(byte handle)
{
	byte index;
	bool was_refused;

end:	do
	:: turn[handle] < messages_of(handle) ->
		begin_message();
		if
		:: atomic { !was_refused -> was_refused = true }; refuse_for_now()
		:: message.status = true; publish() /* its header handler has dropped it */
		:: match_message(); publish()
		fi
	od
}

/* All that may happen to a descriptor once it is listed or published. */
proctype life(byte index)
{
end:	do
	:: LOCKED { /* message_break() */
			message.owner && !connection_lock[message.owner] && !message.status;
			message.status = true
		}
	:: LOCKED { /* match_receive(), and then message_bind() */
			message.list && !endpoint_lock[message.list];
			message_unlist();
			message.held = false
		}
	:: message.owner && !message.held ->
#ifdef FREED_BEFORE_RETIRED
		message.taken = false;
#endif
		LOCKED { /* message_retire() */
			!connection_lock[message.owner];
			ended[message.owner] = ended[message.owner] | BIT(message.sequence);
			message.published = false;
			message.connection = 0;
			message.owner = 0
		}
		message.taken = false /* message_free() */
	od
}

inline message_stop_waiting()
{
	handle = message.endpoint;
	acquire(endpoint_lock[handle]);
#ifdef LISTED_IS_A_FLAG
	ours = message.listed;
	ours = ours && message.endpoint == handle;
#else
	ours = message.listed && message.listed == handle;
#endif
	atomic {
		if
		:: ours && message.status ->
			promise(on_the_list, message.list == handle);
			message_unlist();
			message.held = false
		:: else
		fi;
		release(endpoint_lock[handle]);
		ours = false
	}
}

/* tick_message() and claim_completion() begin in the same way. */
inline message_review()
{
	handle = message.connection;
	acquire(connection_lock[handle]); /* message_examine() */
#ifdef NO_SECOND_LOOK
	ours = handle != 0;
#else
	ours = handle && message.connection == handle;
#endif
	atomic {
		ours = ours && message.published;
		promise(own_lock, !ours || message.owner == handle);
		ours = ours && message.status && message.held; /* NEEDS_UNLISTING */
		release(connection_lock[handle])
	}
	if
	:: ours -> message_stop_waiting()
	:: else
	fi
}

/* A packet whose turn is past names the descriptor that its message once had, or none. */
inline find_message()
{
	atomic {
		acquire(connection_lock[1]);
		if
		:: named -> any_descriptor()
		:: else -> index = message_place[1]
		fi
	}
	if
#ifndef NO_STALE_CHECK
	:: !named && turn[1] - sequence > 1
#endif
	:: else ->
		ours = message.connection == 1;
#ifndef NO_SEQUENCE_CHECK
		ours = ours && message.sequence == sequence;
#endif
		atomic {
			ours = ours && message.published;
			promise(own_message, !ours || (message.owner == 1 && message.sequence == sequence));
			promise(absent_is_ended, ours || named || HAS(ended[1], sequence))
		}
	fi;
	release(connection_lock[1])
}

/* It may begin at any moment, and one look leaves nothing behind for another. */
proctype looker()
{
	byte index, handle, sequence;
	bool named, ours;

	if
	:: any_descriptor(); message_review()
	:: atomic {
			if
			:: turn[1] > 0 -> sequence = 0
			:: turn[1] > 1 -> sequence = 1
			fi;
			if
			:: named = true
			:: skip
			fi
		}
		find_message()
	fi
}

init
{
	atomic {
		run opener(1);
		run opener(2);
		run life(1);
#if DESCRIPTORS > 1
		run life(2);
#endif
		run looker()
	}
}
