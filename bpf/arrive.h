/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Deciding whether a packet on the node's port is to be believed. */
#ifndef SPINET_BPF_ARRIVE_H
#define SPINET_BPF_ARRIVE_H

#include "capture.h"
#include "inspect.h"

INLINE bool is_addressed_to(const struct link *link, const struct ethernet *ethernet)
{
	return !((link->mac[0] ^ ethernet->to[0]) | (link->mac[1] ^ ethernet->to[1]) |
		 (link->mac[2] ^ ethernet->to[2]));
}

/*
 * The link that a frame came from, if it is addressed there: a bridge floods bystanders too. Native
 * XDP on a bond runs on its ports, and sees their indices.
 */
INLINE bool find_link(const struct xdp_md *frame, struct visit *visit)
{
	const struct ethernet *ethernet = frame_at(frame, 0, ETHERNET_SIZE);
	const uint32_t ifindex = frame_ifindex(frame);

#pragma nounroll
	for (uint32_t i = 0; i < NODE_LINKS && ethernet; i++) {
		const struct link *link = &spinet_node.links[i];

		if (link->ifindex == ifindex ||
		    (link->is_bond && link->ifindex && is_addressed_to(link, ethernet))) {
			visit->link = (uint8_t)i;
			return is_addressed_to(link, ethernet);
		}
	}
	return false;
}

INLINE bool is_well_formed(const struct run *run)
{
	const struct wire_header *in = &run->in;
	const uint32_t body = run->udp_length - UDP_SIZE - sizeof(*in);

	if (in->kind == WIRE_FORGET)
		return true;
	if (in->segment_size < WIRE_MIN_SEGMENT || in->segment_size > WIRE_MAX_SEGMENT)
		return false;
	if (in->kind == WIRE_REPORT)
		return in->report.state >= WIRE_EARLY && in->report.state <= WIRE_READY &&
		       (in->report.state != WIRE_EARLY || in->report.unit <= SPIN_MAX_UNIT);
	return in->kind >= WIRE_SEGMENT && in->kind <= WIRE_ABORT &&
	       in->envelope.length <= WIRE_MAX_LENGTH &&
	       in->envelope.data_length <= MIN(body, SPIN_MAX_HEADER_DATA);
}

/* Every packet that is refused leaves by this. */
#define REFUSE(run, reason, verdict) ((run)->counters.drops.reason++, (verdict))

enum {
	ARRIVED = -1
};

/* Gives ARRIVED, with the packet in run->in and its connection in the visit; or a verdict. */
GLOBAL int arrive(struct xdp_md *frame)
{
	struct run *run = this_run();
	const struct wire_header *in = &run->in;
	const uint8_t *start = frame_at(frame, run->udp_at + UDP_SIZE, 2);

	if (start && start[0] == WIRE_VERSION && start[1] >= WIRE_CONTROL)
		return XDP_PASS;
	capture_incoming(frame, run->visit.link);

	const struct wire_header *header = frame_at(frame, run->udp_at + UDP_SIZE, sizeof(*header));
	const enum frame_fault fault = header ? frame_inspect(frame, run, sizeof(*header),
							      COPY_AND_SUM(run->in, *header)) :
						FRAME_TRUNCATED;

	if (fault == FRAME_CORRUPT)
		return REFUSE(run, checksum, XDP_DROP);
	if (fault == FRAME_TRUNCATED)
		return REFUSE(run, truncated, XDP_DROP);
	if (in->version != WIRE_VERSION)
		return REFUSE(run, version, XDP_DROP);

	struct connection *connection = connection_at(in->connection);
	const uint32_t state = READ_ONCE(connection->state);

	if (connection->handle != in->connection || state < CONNECTION_CONNECTING ||
	    state == CONNECTION_CLOSED)
		return REFUSE(run, unknown_connection, run->visit.link ? XDP_PASS : XDP_DROP);
	if (connection->key != in->key)
		return REFUSE(run, wrong_key, XDP_DROP);
	/* Nodes always finish their checksums, so nothing less is taken for one. */
	if (fault != FRAME_SOUND)
		return REFUSE(run, checksum, XDP_DROP);
	if (state == CONNECTION_CONNECTING)
		return REFUSE(run, stale, XDP_DROP);
	if (!is_well_formed(run)) {
		atomic_add(connection->drops, 1);
		return REFUSE(run, malformed, XDP_DROP);
	}
	run->visit.connection = in->connection % NODE_CONNECTIONS;
	run->visit.endpoint = connection->endpoint;
	run->payload_at = run->udp_at + UDP_SIZE + sizeof(*in) + in->envelope.data_length;
	run->payload_length = run->udp_at + run->udp_length - run->payload_at;
	return ARRIVED;
}

#endif
