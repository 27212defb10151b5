/*
 * The two hand-overs between an application and the runtime that have no lock: one CPU at a time
 * obeys the commands (obey_next), and an event wakes a sleeper (event.h, loader/endpoint/event.c).
 *
 * The application writes commands, rings for each, and waits for the event that each has. No ring
 * is lost and it sleeps with no timeout, so a command or a wake-up that is left behind stops it.
 *
 * bounds: CPUS=2 COMMANDS=3
 *
 * fault: NO_READING breaks obeyed_once
 * fault: NO_LAST_LOOK breaks progress
 * fault: SLEEPS_UNSEEN breaks progress
 * fault: SILENCED_WHEN_ARMED breaks progress
 * fault: WAKES_FIRST breaks progress
 */
#include "common.pml"

mtype = { obeyed_once };

/* struct queues, struct heap, and the alarm's descriptor. */
byte command_tail, command_head, event_tail;
bool armed, reading, alarm;

byte rings, obeyed;

inline wake_application()
{
	if
	:: armed ->
		atomic { was_armed = armed; armed = false }
		atomic { alarm = alarm || was_armed; was_armed = false } /* sound_alarm() */
	:: else
	fi
}

inline event_post()
{
#ifdef WAKES_FIRST
	wake_application();
	event_tail++
#else
	event_tail++;
	wake_application()
#endif
}

inline obey_next()
{
	atomic { goes_on = !reading; reading = true }
#ifdef NO_READING
	goes_on = true;
#endif
	if
	:: goes_on ->
		if
		:: command_tail != command_head ->
			atomic {
				promise(obeyed_once, obeyed == command_head && obeyed < command_tail);
				command_head++
			}
			obeyed++;
			event_post()
		:: else
		fi;
#ifdef NO_LAST_LOOK
		goes_on = command_tail != command_head;
		reading = false
#else
		reading = false;
		tail = command_tail;
		atomic { goes_on = tail != command_head; tail = 0 }
#endif
	:: else
	fi
}

active [CPUS] proctype cpu()
{
	byte tail;
	bool goes_on, was_armed;

end:	do
	:: atomic { !goes_on && rings -> rings--; goes_on = true } /* spinet_bell() */
	:: goes_on -> obey_next()
	od
}

inline arm()
{
#ifdef SILENCED_WHEN_ARMED
	armed = true;
	alarm = false
#else
	alarm = false; /* alarm_silence() */
	armed = true
#endif
}

/* spinet_wait(), up to its next spinet_poll(). */
inline wait_once()
{
	arm();
	if
#ifndef SLEEPS_UNSEEN
	:: event_head != event_tail
#endif
	:: else -> alarm /* sleep_until() */
	fi
}

active proctype application()
{
	byte event_head;

accept:	do
	:: command_tail < COMMANDS -> command_tail++; rings++
	:: event_head != event_tail -> event_head++
	:: event_head == event_tail && event_head < command_tail -> wait_once()
	:: event_head == COMMANDS -> break
	od
}
