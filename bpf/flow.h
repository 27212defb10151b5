/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Flows: plain UDP, where each datagram is a message of one segment and nothing is acknowledged. */
#ifndef SPINET_BPF_FLOW_H
#define SPINET_BPF_FLOW_H

#include "answer.h"
#include "inspect.h"

DEFINE_MAP(flow_sources, HASH, NODE_ATTACHMENTS, sizeof(struct flow_key), 4, 0);
/* This host's addresses: a router's flow must not take datagrams that only pass through. */
DEFINE_MAP(own_addresses, HASH, NODE_ADDRESSES, 16, 4, BPF_F_NO_PREALLOC);

/* The most specific rule for the datagram's source wins. */
INLINE uint32_t flow_slot(struct run *run, uint32_t rule)
{
	struct flow_key *key = &run->flow_key;

	if (!(rule & FLOW_HAS_SOURCES))
		return rule;
	COPY(key->host, run->path.to);
	key->port = run->path.from_port;
	key->source_port = run->path.to_port;

	const uint32_t *slot = map_find(flow_sources, key);

	if (!slot) {
		key->source_port = 0;
		slot = map_find(flow_sources, key);
	}
	return slot ? *slot : rule & ~FLOW_HAS_SOURCES;
}

/* Hashing an address costs more than checking the datagram, so each CPU remembers its last find. */
INLINE bool is_for_this_host(struct run *run)
{
	const word_t *address = (const word_t *)run->path.from;
	const uint64_t edition = (uint64_t)READ_ONCE(spinet_node.address_changes) + 1;

	if (run->own_address_edition == edition && run->own_address[0] == address[0] &&
	    run->own_address[1] == address[1])
		return true;
	if (!map_find(own_addresses, run->path.from))
		return false;
	COPY(run->own_address, run->path.from);
	run->own_address_edition = edition;
	return true;
}

/* Gives an enum frame_fault. */
GLOBAL int inspect_datagram(struct xdp_md *frame)
{
	struct run *run = this_run();

	return (int)(find_way_back(frame, run) ? frame_inspect(frame, run, 0, 0) : FRAME_TRUNCATED);
}

/* Prepares the visit for a flow's function, and says whether the datagram has one. */
INLINE bool flow_begin(struct xdp_md *frame, struct run *run, uint32_t rule)
{
	const int fault = inspect_datagram(frame);
	const bool trusted = ELEMENT(spinet_node.links, run->visit.link)->trusts_offload;

	/* A damaged datagram is left to the kernel, which drops and counts it as usual. */
	if (fault >= FRAME_TRUNCATED || (fault == FRAME_UNFINISHED && !trusted) ||
	    !is_for_this_host(run))
		return false;
	run->visit.slot = (uint16_t)flow_slot(run, rule);
	run->visit.endpoint = (uint16_t)slot_at(run->visit.slot)->endpoint;
	run->visit.phase = PHASE_HEADER;
	run->visit.stage = STAGE_ATTACHED;
	run->visit.sink = SINK_ONWARD;
	run->payload_at = run->udp_at + UDP_SIZE;
	run->payload_length = run->udp_length - UDP_SIZE;
	run->payload_offset = 0;
	if (!run->visit.slot)
		return false;
	capture_incoming(frame, run->visit.link);
	return true;
}

enum flow_fate {
	FLOW_PASSES,
	FLOW_IS_CONSUMED,
	FLOW_IS_ANSWERED, /* and above, the intent that answers it */
};

/* Sends what the function asked for, and where the directory says. Returns the datagram's fate. */
GLOBAL uint32_t flow_send(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;

	visit->fate = FLOW_PASSES;
#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_SENDS && i < visit->intent_count; i++) {
		const struct spin_intent *intent = &run->intents[i].intent;

		if (intent->to_sender) {
			visit->fate = (uint8_t)(FLOW_IS_ANSWERED + i);
			continue;
		}
		run->counters.drops.no_room += carry_out(frame, i) != SPINET_OK;
		if (intent->kind == SPIN_INTENT_FORWARD && visit->fate == FLOW_PASSES)
			visit->fate = FLOW_IS_CONSUMED;
	}
	if (slot_at(visit->slot)->directed && visit->verdict != SPIN_CONSUME) {
		const int status = consult_directory(slot_at(visit->slot)->entry);

		if (status)
			run->counters.drops.no_entry++;
		else
			run->counters.drops.no_room += forward_to_targets(frame, 0) != SPINET_OK;
		if ((status || visit->target_count) && visit->fate == FLOW_PASSES)
			visit->fate = FLOW_IS_CONSUMED;
	}
	return visit->fate;
}

/* The frame is needed as it is, so any sends get theirs from a tick. */
INLINE void leave_sends_to_tick(struct visit *visit)
{
	if (visit->turn)
		ticket_add(TICKET_TRANSMIT, visit->turn, 1);
	visit->turn = 0;
	if (visit->ticketed)
		sound_alarm(0);
}

/* After the function. Gives the verdict, or XDP_ABORTED if the frame is free for the transport. */
INLINE int flow_end(struct xdp_md *frame, struct run *run)
{
	struct visit *visit = &run->visit;

	run->counters.datagrams++;
	if (visit->failure || visit->dropped) {
		run->counters.drops.function++;
		return visit->ticketed ? XDP_ABORTED : XDP_DROP;
	}

	const bool sends = visit->intent_count || slot_at(visit->slot)->directed;
	const uint32_t fate = sends ? flow_send(frame) : FLOW_PASSES;

	if (fate == FLOW_IS_CONSUMED || (fate == FLOW_PASSES && visit->verdict == SPIN_CONSUME))
		return XDP_ABORTED;
	leave_sends_to_tick(visit);
	if (fate == FLOW_PASSES) {
		if (slot_at(visit->slot)->traits.access == SPIN_ACCESS_CHANGE)
			renew_checksum(frame);
		run->counters.passed++;
		return XDP_PASS;
	}
	return flow_answer(frame, fate - FLOW_IS_ANSWERED);
}

#endif
