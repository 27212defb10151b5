/*
 * One incoming message, from its first packet to its descriptor's end (segment.h, open.h,
 * complete.h, message.h).
 *
 * While the network is rough, any CPU may get any packet at any time, and any report may be lost:
 * that is every pattern of loss, repetition and reordering. It may become calm at any moment. From
 * then on there is room for all, and whenever nothing moves the sender repeats one packet and the
 * service ticks. A calm run that goes on for ever is an error.
 *
 * bounds: CPUS=2 SEGMENTS=3
 * bounds: CPUS=2 SEGMENTS=3 IN_ORDER
 * bounds: CPUS=3 SEGMENTS=2
 *
 * fault: NO_TURN breaks header_once
 * fault: EARLY_PUBLISH breaks header_first
 * fault: UNLOCKED_CLAIM breaks payload_once
 * fault: NO_HOLD breaks completion_last
 * fault: NO_COMPLETING breaks completion_once
 * fault: REPORTS_CLAIMED breaks true_report
 * fault: ANSWERS_WHEN_CLOSED breaks true_end
 * fault: UNCLAIM_KEEPS_BIT breaks progress
 */
#include "common.pml"

mtype = { header_once, header_first, payload_once, payload_in_order, completion_once,
	  completion_last, whole_message, true_report, true_end, freed_once };

/* WIRE_SPAN is less than the message, so that the bitmaps slide. */
#ifdef IN_ORDER
#define SPAN 1
#else
#define SPAN 2
#endif

/* A packet is a segment's index, or one of these. */
#define PROBE  SEGMENTS
#define ABORT  (SEGMENTS + 1)
#define FORGET (SEGMENTS + 2)

mtype = { HEADER, PAYLOAD, COMPLETION, REVIEW };
#define DONE 0

/* struct connection, and a TICKET_COMPLETE. */
bool closed, opening, turn, ticket;

/* struct message. `status` is only whether it has failed. */
bool published, status, broken, completing, completed, reporting;
byte holds, claimed, done, base;

/* The world. */
bool calm, aborts, sender_has_ended;
bool owes_packet, owes_tick;

/* What has really happened. */
bool header_ran, completion_ran, succeeded, freed;
byte handled;

#define message_is_ripe (!holds && !completing && (broken || base == SEGMENTS))
#define all_is_over	((freed || (closed && !turn && !opening)) && (sender_has_ended || closed))

/* acknowledge(): the sender hears WIRE_ENDED, unless the report is lost. */
inline report_end(failed)
{
	promise(true_end, sender_has_ended || (completion_ran && succeeded == !(failed)));
	if
	:: sender_has_ended = true
	:: !calm
	fi
}

inline describe_message()
{
	if
	:: completed -> report_end(status)
	:: else ->
#ifdef REPORTS_CLAIMED
		promise(true_report, ((claimed << base) & ~handled) == 0)
#else
		promise(true_report, (((done << base) | (BIT(base) - 1)) & ~handled) == 0)
#endif
	fi
}

/* And message_free(): descriptors.pml has what lies between and after them. */
inline message_retire()
{
	promise(freed_once, !freed && !holds && completion_ran);
	freed = true;
	published = false;
	reporting = false
}

inline message_break()
{
	status = status || (!completing && base != SEGMENTS);
	broken = true
}

inline record_failure()
{
	status = status || visit_status;
	broken = broken || visit_status
}

inline begin_completion()
{
#ifndef NO_COMPLETING
	completing = true;
#endif
	visit_status = status;
	phase = COMPLETION
}

/* The frame either turns round or is wanted for something else. */
inline conclude()
{
	if
	:: message_is_ripe -> begin_completion()
	:: else ->
		phase = DONE;
		visit_status = false;
		if
		:: !status -> describe_message()
		:: reporting = true
		fi
	fi
}

#define may_claim \
	(packet < SEGMENTS && !broken && packet >= base && packet - base < SPAN && \
	 !HAS(claimed, packet - base))

inline claim_segment()
{
	claimed = claimed ^ BIT(packet - base);
#ifndef NO_HOLD
	holds++;
#endif
	visit_status = status;
	phase = PAYLOAD
}

inline claim_turn()
{
	if
#ifdef NO_TURN
	:: phase = HEADER
#else
	:: !opening -> opening = true; phase = HEADER
#endif
	:: else /* WIRE_EARLY */
	fi
}

/* find_message() has found none, and that says that the message succeeded. */
inline reply_without_message()
{
	if
#ifdef ANSWERS_WHEN_CLOSED
	:: packet != FORGET -> report_end(false)
#else
	:: packet != FORGET && !closed -> report_end(false)
#endif
	:: else
	fi
}

inline admit()
{
	LOCKED {
		phase = DONE;
		visit_status = false;
		if
		:: !turn && packet != FORGET -> claim_turn()
		:: turn && !published -> reply_without_message()
		:: turn && published && may_claim ->
#ifdef UNLOCKED_CLAIM
			unlocked = true
#else
			claim_segment()
#endif
		:: turn && published && packet == FORGET && completed -> message_retire()
		:: turn && published && packet != FORGET && !may_claim ->
			if
			:: packet == ABORT -> message_break()
			:: else
			fi;
			conclude();
			/* A review that goes before a completion finds nothing to do. */
			phase = (phase == DONE && broken -> REVIEW : phase)
		:: else
		fi;
		packet = (phase == HEADER || phase == PAYLOAD || unlocked -> packet : 0)
	}
#ifdef UNLOCKED_CLAIM
	if
	:: atomic { unlocked && packet >= base -> unlocked = false; claim_segment() }
	:: else -> unlocked = false
	fi
#endif
}

inline publish()
{
	LOCKED {
		record_failure();
		turn = true;
		opening = false;
		published = true;
		holds--
	}
}

inline header_step()
{
	if
	:: LOCKED { !calm -> opening = false; phase = DONE; packet = 0 } /* refuse_for_now() */
	:: atomic { holds = 1; visit_status = (packet == ABORT) }; /* begin_message() */
#ifdef EARLY_PUBLISH
		publish();
#endif
		atomic { /* the header handler */
			promise(header_once, !header_ran);
			header_ran = true;
			if
			:: visit_status = true
			:: skip
			fi
		}
#ifndef EARLY_PUBLISH
		publish();
#endif
		admit()
	fi
}

inline unclaim()
{
#ifndef UNCLAIM_KEEPS_BIT
	claimed = claimed ^ BIT(packet - base);
#endif
#ifndef NO_HOLD
	holds--;
#endif
	phase = DONE;
	packet = 0
}

inline commit()
{
	LOCKED {
		record_failure();
#ifndef NO_HOLD
		holds--;
#endif
		done = done ^ BIT(packet - base); /* mark_done() */
		do
		:: done & 1 -> done = done >> 1; claimed = claimed >> 1; base++
		:: else -> break
		od;
		packet = 0;
		conclude()
	}
}

inline payload_step()
{
	if
	:: LOCKED { !calm -> unclaim() }
	:: atomic { /* the payload handler */
			promise(header_first, header_ran);
			promise(payload_once, !HAS(handled, packet));
			promise(completion_last, !completion_ran);
#ifdef IN_ORDER
			promise(payload_in_order, handled == BIT(packet) - 1);
#endif
			handled = handled | BIT(packet);
			if
			:: visit_status = true
			:: skip
			fi
		}
		commit()
	fi
}

inline completion_step()
{
	if
	:: LOCKED { !calm -> completing = false; phase = DONE; visit_status = false } /* postpone_completion() */
	:: atomic { /* the completion handler */
			promise(header_first, header_ran);
			promise(completion_once, !completion_ran);
			promise(whole_message, visit_status || handled == BIT(SEGMENTS) - 1);
			completion_ran = true;
			if
			:: visit_status = true
			:: skip
			fi;
			succeeded = !visit_status
		}
		LOCKED { /* end_completion() */
			record_failure();
			completed = true;
			reporting = true;
			phase = (visit_status -> REVIEW : DONE);
			visit_status = false
		}
	fi
}

/* message_review(), of which message_examine() is the locked part. */
inline message_examine(report)
{
	if
	:: published && closed -> message_break()
	:: else
	fi;
	ticket = ticket || (published && message_is_ripe);
	if
	:: published && completed && closed -> message_retire()
	:: else -> reporting = reporting || (published && (report))
	fi
}

inline load_report()
{
	describe_message();
	reporting = false;
	if
	:: completed && !status -> message_retire()
	:: else
	fi
}

inline any_packet()
{
	if
	:: packet = 0
	:: packet = 1
#if SEGMENTS > 2
	:: packet = 2
#endif
	:: packet = PROBE
	:: aborts = true; packet = ABORT
	:: sender_has_ended && !succeeded -> packet = FORGET
	fi
}

/* send_time_out(): what the sender sends when it has heard the last report. */
inline packet_owed()
{
	if
	:: sender_has_ended -> packet = FORGET
	:: !sender_has_ended && aborts -> packet = ABORT
	:: else -> packet = base /* which is PROBE once all is done */
	fi
}

active [CPUS] proctype cpu()
{
	mtype phase;
	byte packet;
	bool visit_status, unlocked;

end:	do
	:: atomic { /* arrive() */
			phase == DONE && !closed && (!calm || owes_packet);
			if
			:: calm -> owes_packet = false; packet_owed()
			:: else -> any_packet()
			fi
		}
		admit()
	:: LOCKED { /* tick_message() */
			phase == DONE && (!calm || owes_tick);
			owes_tick = false;
			message_examine(completed)
		}
	:: LOCKED { /* claim_completion() */
			phase == DONE && ticket;
			ticket = false;
			if
			:: published && message_is_ripe -> begin_completion()
			:: !calm || !(published && message_is_ripe) /* lost, or stale */
			fi
		}
	:: LOCKED { phase == DONE && reporting -> load_report() } /* load_packet() */
	:: phase == HEADER -> header_step()
	:: phase == PAYLOAD -> payload_step()
	:: phase == COMPLETION -> completion_step()
	:: LOCKED { phase == REVIEW -> phase = DONE; message_examine(false) }
	od
}

active proctype world()
{
	do
	:: atomic { !closed -> closed = true } /* close_one_end() or watch_silence(), with no lock */
	:: calm = true; break
	od;
accept:	do
	:: atomic { timeout && !all_is_over -> owes_packet = !closed; owes_tick = true }
	:: timeout && all_is_over -> break
	od
}
