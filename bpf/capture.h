/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies of packets for tracers, as no packet socket sees what XDP consumes or sends. */
#ifndef SPINET_BPF_CAPTURE_H
#define SPINET_BPF_CAPTURE_H

#include "frame.h"
#include "tracer.h"

/* The size of a record must be a constant, so there is one for reports, and one for a usual MTU. */
#define SHORT_CAPTURE 256U
#define USUAL_CAPTURE 1536U

INLINE void capture_within(struct xdp_md *frame, uint32_t tracer, uint32_t ifindex,
			   uint32_t is_outgoing, const uint32_t room)
{
	struct traced_packet *packet = record_begin(tracer, TRACE_PACKETS, sizeof(*packet) + room);

	if (!packet)
		return;
	packet->ifindex = ifindex;
	packet->is_outgoing = is_outgoing;
	packet->length = frame_length(frame);

	uint64_t last = (uint64_t)packet->length - 1;

	OPAQUE(last);
	if (last >= room)
		last = room - 1;
	OPAQUE(last);
	packet->captured =
		frame_load(frame, 0, packet + 1, (uint32_t)last + 1) ? (uint32_t)last + 1 : 0;
	ring_submit(tracer, packet);
}

GLOBAL int capture_for(struct xdp_md *frame, uint32_t tracer, uint32_t link, uint32_t is_outgoing)
{
	const uint32_t ifindex = link ? ELEMENT(spinet_node.links, link)->ifindex : 0;
	const uint32_t length = frame_length(frame);

	if (length <= SHORT_CAPTURE)
		capture_within(frame, tracer, ifindex, is_outgoing, SHORT_CAPTURE);
	else if (length <= USUAL_CAPTURE)
		capture_within(frame, tracer, ifindex, is_outgoing, USUAL_CAPTURE);
	else
		capture_within(frame, tracer, ifindex, is_outgoing, SPIN_MAX_SEGMENT);
	return 0;
}

/* A packet within the node is captured once, as it arrives. */
GLOBAL int capture(struct xdp_md *frame, uint32_t link, uint32_t is_outgoing)
{
	if (is_outgoing && !link)
		return 0;
	each_tracer(tracer, TRACE_PACKETS)
		capture_for(frame, tracer, link, is_outgoing);
	return 0;
}

INLINE void capture_incoming(struct xdp_md *frame, uint32_t link)
{
	if (tracers_want(TRACE_PACKETS))
		capture(frame, link, false);
}

INLINE void capture_outgoing(struct xdp_md *frame, uint32_t link)
{
	if (tracers_want(TRACE_PACKETS))
		capture(frame, link, true);
}

#endif
