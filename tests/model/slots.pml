/*
 * The service frees what nothing names any more: it unpublishes, waits for a grace period, and
 * then looks for references in the descriptors, with no lock (attachment.c, reclaim.c).
 *
 * An attachment is swapped again and again between two slots while messages come. The application
 * ends too, while a message that holds its receive goes on to put from it.
 *
 * bounds: SWAPS=3
 *
 * fault: NO_GRACE breaks same_function
 * fault: LOOKS_BEFORE_GRACE breaks same_function
 * fault: NO_REFERENCES breaks same_function
 * fault: NAMED_BEFORE_FILLED breaks same_function
 * fault: SENDS_BEFORE_RECEIVES breaks heap_unused
 * fault: NO_SECOND_PASS breaks progress
 */
#include "common.pml"

mtype = { same_function, heap_unused };
mtype = { UNUSED, IN_USE, UNPUBLISHED, UNREACHABLE };

#define SLOTS	 2
#define MESSAGES 2

/* The node's state. A function is its number in the order of loading, and 0 is none. */
byte functions[SLOTS + 1];
byte connection_slot = 1;
bool message_connection[MESSAGES];
byte stage_slot[MESSAGES];
bool receive_heap = true, send_heap;

/* The service's. */
mtype slot_tenure[SLOTS + 1], heap_tenure = IN_USE;
bool reclaims_soon;

/* A bit for each CPU that is in a program, and for each that a grace period waits for. */
byte running, awaited;

inline enter_program()
{
	running = running | BIT(me)
}

inline leave_program()
{
	running = running & ~BIT(me);
	awaited = awaited & ~BIT(me)
}

inline call_function()
{
	promise(same_function, function && functions[stage_slot[me]] == function)
}

/* Each packet of a message is a program of its own, on any CPU. */
proctype message(byte me)
{
	byte slot, function;

	atomic { enter_program(); slot = connection_slot; function = functions[slot] } /* claim_turn() */
	message_connection[me] = true;			/* begin_message() */
	atomic { stage_slot[me] = slot; slot = 0 }	/* choose_stages() */
	atomic { call_function(); leave_program() }	/* header_step() */

	enter_program();
	call_function(); /* payload_step() and completion_step() */
	if
	:: me == 0 ->
		send_heap = true;    /* collect(): a put from SPIN_RECEIVE */
		receive_heap = false /* receive_end() */
	:: else
	fi;
	atomic { message_connection[me] = false; function = 0; leave_program() } /* message_retire() */
	if
	:: me == 0 -> send_heap = false /* tick_send() */
	:: else
	fi
}

inline age(tenure)
{
	if
	:: tenure == UNPUBLISHED -> tenure = UNREACHABLE; awaited = running
	:: else
	fi
}

inline await_grace()
{
	atomic { age(slot_tenure[1]); age(slot_tenure[2]); age(heap_tenure) }
#ifdef NO_GRACE
	awaited = 0
#else
	awaited == 0
#endif
}

inline find_references()
{
	do
	:: atomic { i < MESSAGES -> in_use = message_connection[i] }
		atomic {
#ifndef NO_REFERENCES
			found_slots = found_slots | (in_use << stage_slot[i]);
#endif
			in_use = false;
			i++
		}
	:: atomic { i == MESSAGES -> i = 0 }; break
	od;
#ifdef SENDS_BEFORE_RECEIVES
	found_heap = send_heap;
	found_heap = found_heap || receive_heap
#else
	found_heap = receive_heap;
	found_heap = found_heap || send_heap
#endif
}

inline is_ripe(tenure, must_wait)
{
	if
	:: tenure == UNREACHABLE && !(must_wait) -> tenure = UNUSED
#ifndef NO_SECOND_PASS
	:: tenure == UNREACHABLE && (must_wait) -> reclaims_soon = true
#endif
	:: else
	fi
}

inline free_slot(slot)
{
	is_ripe(slot_tenure[slot], HAS(found_slots, slot));
	functions[slot] = (slot_tenure[slot] == UNUSED -> 0 : functions[slot])
}

inline reclaim()
{
#ifdef LOOKS_BEFORE_GRACE
	find_references();
	await_grace();
#else
	await_grace();
	find_references();
#endif
	atomic {
		reclaims_soon = false;
		is_ripe(heap_tenure, found_heap); /* free_heaps() */
		promise(heap_unused, heap_tenure != UNUSED || !(receive_heap || send_heap));
		free_slot(1);
		free_slot(2);
		found_slots = 0;
		found_heap = false
	}
}

#define other_slot (SLOTS + 1 - connection_slot)

inline handle_attach()
{
#ifdef NAMED_BEFORE_FILLED
	connection_slot = other_slot;
	functions[connection_slot] = swaps + 2;
#else
	functions[other_slot] = swaps + 2; /* fill_slot() */
	connection_slot = other_slot;	   /* apply_rules() */
#endif
	atomic { /* replace() */
		slot_tenure[connection_slot] = IN_USE;
		slot_tenure[other_slot] = UNPUBLISHED;
		reclaims_soon = true;
		swaps++
	}
}

/*
 * It ends only when every swap has found a slot and all is freed. A pass that finds a reference is
 * repeated after a while, which is when something has changed.
 */
#define descriptors \
	(message_connection[0] | message_connection[1] << 1 | receive_heap << 2 | send_heap << 3)

proctype service()
{
	byte swaps, i, found_slots, seen;
	bool in_use, found_heap;

accept:	do
	:: swaps < SWAPS && slot_tenure[other_slot] == UNUSED -> handle_attach()
	:: atomic { /* application_end() */
			heap_tenure == IN_USE -> heap_tenure = UNPUBLISHED; reclaims_soon = true
		}
	:: atomic {
			reclaims_soon && (timeout || seen != descriptors || heap_tenure == UNPUBLISHED ||
					  slot_tenure[other_slot] == UNPUBLISHED);
			seen = descriptors
		}
		reclaim()
	:: swaps == SWAPS && slot_tenure[other_slot] == UNUSED && heap_tenure == UNUSED -> break
	od
}

init
{
	atomic {
		functions[1] = 1;
		slot_tenure[1] = IN_USE;
		slot_tenure[2] = UNUSED;
		run message(0);
		run message(1);
		run service()
	}
}
