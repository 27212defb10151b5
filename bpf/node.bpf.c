/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A node's programs. A frame enters by one of the first three, and tail calls take it on:
 *
 *	entry -> finish <-> function        a packet of a message
 *	entry -> function -> flow           a datagram of a flow
 *	bell                                commands, a tick, or a packet within the node (-> entry)
 *	blank                               a clone, which serves a ticket (-> finish, bell)
 *
 * Whatever the transport has consumed leaves by depart(). The busy programs have their own copy of
 * that, which is faster than a tail call. The program `depart` serves the others, and a send's
 * filler returns to it.
 */
#include "arrive.h"
#include "complete.h"
#include "detour.h"
#include "flow.h"
#include "payload.h"
#include "tick.h"
#include "transmit.h"

DEFINE_MAP(functions, PROG_ARRAY, NODE_SLOTS, 4, 4, 0);

INLINE struct run *begin_visit(void)
{
	struct run *run = this_run();

	CLEAR(run->visit);
	return run;
}

INLINE int continue_with(struct xdp_md *frame, const uint32_t program)
{
	go_to(frame, programs, program);
	return XDP_DROP;
}

/* If the slot has no program here or in a process, `after` runs as if the function had failed. */
INLINE int call_function(struct xdp_md *frame, struct run *run, const uint32_t after)
{
	go_to(frame, functions, run->visit.slot);

	const bool is_away = after != PROGRAM_FLOW && READ_ONCE(slot_at(run->visit.slot)->is_away);
	/* A segment that is not made is lost like any other. */
	const bool is_lost = after == PROGRAM_DEPART && READ_ONCE(spinet_node.detours_are_short);

	if (is_away && (is_lost || detour_begin(frame)))
		return XDP_DROP;
	run->counters.function_faults += !is_away;
	run->visit.failure = is_away ? SPINET_NO_RESOURCES : SPINET_NO_FUNCTION;
	return continue_with(frame, after);
}

INLINE int leave(struct xdp_md *frame, struct run *run)
{
	const int verdict = depart(frame);

	return verdict == DEPART_FILL ? call_function(frame, run, PROGRAM_DEPART) : verdict;
}

INLINE int finish_or_leave(struct xdp_md *frame, struct run *run)
{
	return run->visit.phase == PHASE_DONE ? leave(frame, run) :
						continue_with(frame, PROGRAM_FINISH);
}

INLINE int pass(struct run *run)
{
	run->counters.passed++;
	return XDP_PASS;
}

PROGRAM int spinet_entry(struct xdp_md *frame)
{
	struct run *run = this_run();
	const struct udp *udp = find_udp(frame, run);

	run->counters.seen++;
	if (!udp)
		return pass(run);

	const bool is_ours = udp->to == spinet_node.port;
	const uint32_t rule = READ_ONCE(*ELEMENT(spinet_node.flows, udp->to));

	if (!is_ours && !rule)
		return pass(run);
	CLEAR(run->visit);
	if (!find_link(frame, &run->visit))
		return pass(run);
	/* Any application can write to link 0, so a datagram's source means nothing there. */
	if (!is_ours)
		return run->visit.link && flow_begin(frame, run, rule) ?
			       call_function(frame, run, PROGRAM_FLOW) :
			       pass(run);

	const int verdict = arrive(frame);

	if (verdict != ARRIVED)
		return verdict == XDP_PASS ? pass(run) : XDP_DROP;
	if (run->in.kind == WIRE_REPORT) {
		acknowledge();
		return leave(frame, run);
	}
	if (run->in.envelope.flags & WIRE_SEALED)
		seal_message();
	admit();
	return finish_or_leave(frame, run);
}

PROGRAM int spinet_bell(struct xdp_md *frame)
{
	const struct bell *bell = frame_at(frame, 0, sizeof(*bell));

	if (!bell || bell->ethertype != NETWORK16(BELL_ETHERTYPE))
		return continue_with(frame, PROGRAM_ENTRY);

	const uint32_t heap = bell->heap;
	const struct run *run = begin_visit();

	if (heap && heap == READ_ONCE(spinet_node.own_heaps[OWN_DETOURS])) {
		if (!detour_end(frame))
			return XDP_DROP;
		return run->visit.is_filling ? continue_with(frame, PROGRAM_DEPART) :
					       continue_with(frame, PROGRAM_FINISH);
	}
	if (heap)
		read_commands(frame, heap, 1);
	else
		tick(frame);
	return continue_with(frame, PROGRAM_DEPART);
}

INLINE int ring_bell(struct xdp_md *frame, uint16_t heap)
{
	struct bell *bell = frame_at(frame, 0, sizeof(*bell));

	if (!bell)
		return XDP_DROP;
	bell->ethertype = NETWORK16(BELL_ETHERTYPE);
	bell->heap = heap;
	return continue_with(frame, PROGRAM_BELL);
}

PROGRAM int spinet_blank(struct xdp_md *frame)
{
	struct run *run = begin_visit();

	if (!frame_grows(frame))
		return XDP_DROP;

	const struct ticket ticket = ticket_take(run);

	run->visit.phase = PHASE_DONE;
	if (ticket.kind == TICKET_TRANSMIT)
		run->visit.turn = ticket.subject;
	else if (ticket.kind == TICKET_RESUME)
		message_resume(frame, ticket.subject);
	else if (ticket.kind == TICKET_WAKE)
		wake_peer(ticket.subject);
	else if (ticket.kind == TICKET_COMMANDS)
		return ring_bell(frame, ticket.subject);
	else if (ticket.kind == TICKET_ANSWER)
		return send_kept_answer(frame, ticket.subject);
	return finish_or_leave(frame, run);
}

/* Runs before, between and after a message's handlers. */
PROGRAM int spinet_finish(struct xdp_md *frame)
{
	struct run *run = this_run();
	const struct visit *visit = &run->visit;

	if (visit->called)
		collect(frame);
	if ((visit->phase == PHASE_HEADER && visit->stage != STAGE_RECEIVE && header_step(frame)) ||
	    (visit->phase == PHASE_HEADER && greeting_step()) ||
	    (visit->phase == PHASE_PAYLOAD && payload_step(frame)) ||
	    (visit->phase == PHASE_COMPLETION && completion_step()))
		return call_function(frame, run, PROGRAM_FINISH);
	return leave(frame, run);
}

PROGRAM int spinet_flow(struct xdp_md *frame)
{
	const int verdict = flow_end(frame, this_run());

	return verdict == XDP_ABORTED ? continue_with(frame, PROGRAM_DEPART) : verdict;
}

PROGRAM int spinet_depart(struct xdp_md *frame)
{
	return leave(frame, this_run());
}
