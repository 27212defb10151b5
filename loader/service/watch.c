/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Asking after peers. The runtime notices the silence of a peer that it sends to, but not of one
 * that a receive merely waits for; and its frames tell the kernel nothing, so a stale neighbour or
 * a narrower path would go unseen. A ping, which takes the kernel's way, serves both.
 */
#include <string.h>
#include <sys/param.h>

#include "service/control.h"

#define LOOK_MS 1000

/* A peer that is being asked answers several times within this. */
#define SUSPECT_MS 600

enum interest {
	IS_AWAITED = 1, /* by a posted receive, or a probe */
	IS_IN_FLIGHT = 2,
};

void peers_watch_soon(struct service *service)
{
	service->watches_at = MIN(service->watches_at, now_ms() + LOOK_MS);
}

void ping(const struct service *service, const struct connection *connection)
{
	struct packet packet = packet_of(service, connection, WIRE_PING);

	packet_send(service, &packet);
}

static void note_answer(struct service *service, struct connection *connection,
			const struct packet *packet)
{
	record_of(service, connection)->silent_looks = 0;
	path_narrow(connection, packet->control.largest_segment);
}

void take_ping(struct service *service, struct connection *connection, const struct packet *packet)
{
	if (memcmp(packet->peer.host, connection->peer.host, HOST_SIZE) != 0 ||
	    packet->peer.port != connection->peer.port) {
		if (host_is_ipv4(packet->peer.host) == (bool)connection->path.ipv6 ||
		    !address_is_proven(service, packet))
			return;
		connection_move(service, connection, &packet->peer);
		paths_follow_soon(service, true);
	}
	note_answer(service, connection, packet);

	struct packet pong = packet_of(service, connection, WIRE_PONG);

	packet_send(service, &pong);
}

void take_ping_reply(struct service *service, struct connection *connection,
		     const struct packet *packet)
{
	struct connection_record *record = record_of(service, connection);

	if (packet->control.kind == WIRE_PONG) {
		note_answer(service, connection, packet);
		if (memcmp(packet->own_host, connection->path.from, HOST_SIZE) == 0)
			record->is_moving = false;
	} else if (packet->control.kind == WIRE_RETRY && record->cookie != packet->control.cookie) {
		record->cookie = packet->control.cookie;
		ping(service, connection);
	}
}

static uint32_t highest(const struct node_state *state, enum pool_kind kind, uint32_t count)
{
	return MIN(observe(state->pools[kind].highest), count - 1);
}

static void find_interests(const struct node_state *state, uint8_t *interests)
{
	for (uint32_t i = highest(state, POOL_RECEIVES, NODE_RECEIVES); i > 0; i--) {
		if (observe(state->receives[i].heap) &&
		    observe(state->receives[i].state) == RECEIVE_POSTED)
			interests[observe(state->receives[i].from) % NODE_CONNECTIONS] |=
				IS_AWAITED;
	}
	for (uint32_t i = 1; i < NODE_HEAPS; i++) {
		if (observe(state->heaps[i].open) && observe(state->heaps[i].is_probed))
			interests[observe(state->heaps[i].probed_from) % NODE_CONNECTIONS] |=
				IS_AWAITED;
	}
	for (uint32_t i = highest(state, POOL_SENDS, NODE_SENDS); i > 0; i--)
		interests[observe(state->sends[i].connection) % NODE_CONNECTIONS] |= IS_IN_FLIGHT;
	for (uint32_t i = highest(state, POOL_MESSAGES, NODE_MESSAGES); i > 0; i--)
		interests[observe(state->messages[i].connection) % NODE_CONNECTIONS] |=
			IS_IN_FLIGHT;
}

/* Whether the path deserves a look: nothing comes back, or only repeats go out. */
static bool is_troubled(const struct service *service, const struct connection *connection,
			const struct connection_record *record)
{
	return observe(service->state->clock) - observe(connection->heard_at) > SUSPECT_MS ||
	       (uint32_t)connection->repeats != record->repeats_seen;
}

static void doubt_path(struct service *service, const struct connection *connection)
{
	struct route route;

	if (route_find(service, connection->peer.host, &route) == 0 && !route.is_local)
		route_doubt_neighbour(service, &route);
	paths_follow_soon(service, false);
}

static void look_at(struct service *service, struct connection *connection, uint8_t interest)
{
	struct connection_record *record = record_of(service, connection);
	const uint32_t progress =
		(uint32_t)(connection->segments_received + connection->messages_received +
			   connection->segments_sent - connection->repeats);
	const bool is_still = progress == record->progress_seen;
	const bool is_stuck =
		is_still && (interest & IS_IN_FLIGHT) && is_troubled(service, connection, record);

	record->progress_seen = progress;
	record->repeats_seen = (uint32_t)connection->repeats;
	/* With anything in flight, the runtime is the judge. */
	if (!is_still || interest != IS_AWAITED)
		record->silent_looks = 0;
	else if (record->silent_looks++ >= SILENCE_LIMIT / LOOK_MS)
		return connection_close(service, connection, SPINET_PEER_SILENT, true);
	if (is_stuck || record->silent_looks > 1)
		doubt_path(service, connection);
	if (is_stuck || record->silent_looks || record->is_moving)
		ping(service, connection);
}

/* Looks are counted, not timed: no peer was asked while this service was stopped. */
void peers_watch(struct service *service)
{
	uint8_t interests[NODE_CONNECTIONS] = { 0 };

	service->watches_at = NEVER;
	find_interests(service->state, interests);
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = connection_if_remote(service, i);

		if (!connection)
			continue;
		look_at(service, connection, interests[i]);
		peers_watch_soon(service);
	}
}
