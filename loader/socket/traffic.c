/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bringing frames to the runtime, and carrying them away. */
#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>

#include "base/datagram.h"
#include "socket/host.h"

#define BLANKS_IN_A_TURN 256

static int socket_of(struct host *host, uint16_t port, bool ipv6)
{
	if (htons(port) == host->state->port)
		return host->files.sockets[ipv6];

	const struct host_port *taken = host_port(host, port);

	return taken ? taken->sockets[ipv6] : -1;
}

/* A frame that finds no room is lost, as at the doorbell. */
static void keep_local(struct local_frames *frames, const struct frame *frame)
{
	const size_t size = sizeof(frame->length) + frame->length;
	uint8_t *place = frames->bytes + frames->used;

	if (frames->used + size > sizeof(frames->bytes))
		return;
	memcpy(place, &frame->length, sizeof(frame->length));
	memcpy(place + sizeof(frame->length), frame->bytes, frame->length);
	frames->used += size;
}

static enum frame_fate run_frame(struct host *host, struct frame *frame, uint32_t ifindex)
{
	frame->ifindex = ifindex;

	const struct outcome outcome = runtime_run(host->runtime, frame);
	const struct path *path = runtime_path(host->runtime);

	if (outcome.fate == FRAME_CLONED)
		host->blanks += outcome.copies;
	else if (outcome.fate == FRAME_SENT && outcome.link == 0)
		keep_local(&host->local[host->filling], frame);
	else if (outcome.fate == FRAME_SENT && outcome.link < NODE_LINKS &&
		 host->state->links[outcome.link].ifindex)
		outbox_add(host->outbox, frame, path, outcome.link,
			   socket_of(host, ntohs(path->from_port), path->ipv6));
	return outcome.fate;
}

/* A service that is stopped or behind loses it, as its own socket would. */
static void pass_to_service(const struct host *host, const struct origin *origin,
			    const uint8_t *bytes, uint32_t length)
{
	struct datagram datagram = { .peer = origin->peer, .size = length };

	memcpy(datagram.own_host, origin->own_host, sizeof(datagram.own_host));
	memcpy(datagram.bytes, bytes, MIN(length, sizeof(datagram.bytes)));
	send(host->files.datagrams, &datagram, sizeof(datagram), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The runtime itself passes over a frame whose interface is not loaded. */
static const struct link *link_of(const struct node_state *state, uint32_t ifindex)
{
	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		if (state->links[link].ifindex == ifindex)
			return &state->links[link];
	}
	return &state->links[0];
}

static void take_datagram(void *context, const struct origin *origin, const uint8_t *bytes,
			  uint32_t length)
{
	struct host *host = context;
	struct frame frame = outbox_frame(host->outbox);

	headers_make(&frame, origin, link_of(host->state, origin->ifindex)->mac, length);

	/* One that is too long is cut, and its headers show that. */
	const uint32_t kept = MIN(length, frame.capacity - frame.length);

	memcpy(frame.bytes + frame.length, bytes, kept);
	frame.length += kept;
	if (run_frame(host, &frame, origin->ifindex) != FRAME_PASSED)
		return;
	if (htons(origin->own_port) == host->state->port)
		pass_to_service(host, origin, bytes, length);
	else
		host->not_passed++;
}

void traffic_receive(struct host *host, uint16_t port, bool ipv6)
{
	inbox_read(host->inbox, socket_of(host, port, ipv6), port, take_datagram, host);
}

static void run_copy(struct host *host, const void *bytes, uint32_t length, uint32_t ifindex)
{
	struct frame frame = outbox_frame(host->outbox);

	memcpy(frame.bytes, bytes, length);
	frame.length = length;
	run_frame(host, &frame, ifindex);
}

void traffic_ring(struct host *host, uint32_t heap)
{
	const struct bell bell = { .ethertype = htons(BELL_ETHERTYPE), .heap = (uint16_t)heap };

	run_copy(host, &bell, sizeof(bell), BELL_IFINDEX);
}

static void run_local_frames(struct host *host)
{
	struct local_frames *frames = &host->local[host->filling];
	uint32_t length;

	host->filling = !host->filling;
	for (size_t at = 0; at < frames->used; at += sizeof(length) + length) {
		memcpy(&length, frames->bytes + at, sizeof(length));
		run_copy(host, frames->bytes + at + sizeof(length), length, BELL_IFINDEX);
	}
	frames->used = 0;
}

bool traffic_end_turn(struct host *host)
{
	static const struct ether_header blank;

	run_local_frames(host);
	for (uint32_t i = 0; i < BLANKS_IN_A_TURN && host->blanks; i++) {
		host->blanks--;
		run_copy(host, &blank, sizeof(blank), BLANK_IFINDEX);
	}
	outbox_flush(host->outbox);
	return host->blanks || host->local[host->filling].used;
}
