/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opening and closing connections.
 *
 *	hello -> retry (cookie) -> hello (cookie, proof) -> accept (proof)
 *
 * The last two are as long as a full segment's packet, so the connection opens only at a size that
 * the path has carried both ways. Both sides may call at once: each then accepts into the
 * connection that it has.
 */
#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>

#include <internal/setup.h>

#include "service/control.h"

#define HANDSHAKE_TIME_MS 4000
#define FIRST_PAUSE_MS	  10U
#define LONGEST_PAUSE_MS  200U
#define GOODBYES	  3 /* nothing answers one; a peer that misses all is reset when it next sends */

/* So many short hellos answered, and no long one, is not chance but a narrow path with no ICMP. */
#define MOST_SMALL_ECHOES 5

/* No packet is this late: a hello that seems older still comes from a clock that was set back. */
#define LONGEST_DELAY_NS (30 * SECOND_NS)

static uint16_t segment_for(const struct route *route, const struct spin_address *peer)
{
	return largest_segment(route->mtu, host_is_ipv4(peer->host));
}

/* The route is read for each one, as a router may have answered the last with its MTU. */
static void say_hello(struct service *service, const struct connection *connection, bool is_repeat)
{
	struct connection_record *record = record_of(service, connection);
	struct packet hello = packet_of(service, connection, WIRE_HELLO);
	struct packet small = hello;
	struct route route;

	if (record->cookie && route_find(service, connection->peer.host, &route) == 0) {
		route.mtu = record->mtu_bound ? MIN(route.mtu, record->mtu_bound) : route.mtu;
		hello.control.largest_segment = segment_for(&route, &connection->peer);
		packet_pad(&hello);
		packet_send(service, &hello);
	}
	small.control.cookie = 0;
	small.control.flags = record->cookie ? CONTROL_ESCORT : 0;
	record->awaits_echo = record->cookie && is_repeat;
	if (!record->cookie || is_repeat)
		packet_send(service, &small);
}

void handshake_goodbye(struct service *service, const struct connection *connection, uint8_t status)
{
	struct packet packet = packet_of(service, connection, WIRE_CLOSE);

	packet.control.status = status;
	for (int i = 0; i < GOODBYES; i++)
		packet_send(service, &packet);
}

static void open_local_end(struct service *service, struct connection *connection,
			   const struct connection *other)
{
	const uint32_t loopback = htonl(INADDR_LOOPBACK);

	if (observe(connection->state) != CONNECTION_CONNECTING)
		return;
	host_from_ipv4((uint8_t *)connection->path.from, &loopback);
	host_from_ipv4((uint8_t *)connection->path.to, &loopback);
	connection->path.from_port = connection->path.to_port = htons(service->settings.port);
	connection->largest_segment =
		largest_segment(service->state->largest_frame - ETH_HLEN, true);
	connection->peer_handle = other->handle;
	connection->peer_key = other->key;
	record_of(service, connection)->peer_owner = owner_of(service, other->endpoint);
	connection_open(service, connection);
}

/* Within a node the two ends are simply made to face each other. Returns a status. */
static uint8_t join_locally(struct service *service, struct connection *connection)
{
	const uint8_t refusal = steward_admit(service, connection->peer.endpoint, NULL);
	const uint32_t endpoint =
		refusal ? 0 : endpoint_for_peer(service, connection->peer.endpoint);
	struct spin_address back = connection->peer;

	if (connection->peer.port != service->settings.port)
		return SPINET_NO_ROUTE;
	if (!endpoint)
		return refusal ? refusal : SPINET_NO_ENDPOINT;
	if (!owner_admits(owner_of(service, endpoint), owner_of(service, connection->endpoint)))
		return SPINET_OTHER_OWNER;
	memcpy(back.endpoint, service->endpoints[connection->endpoint].name, NAME_SIZE);

	struct connection *other = connection_ensure(service, endpoint, &back, CALLED_BY_PEER);

	/* A service that was killed may have opened that end already. */
	if (!other || (observe(other->state) != CONNECTION_CONNECTING &&
		       other->peer_handle != connection->handle))
		return SPINET_NO_CONNECTIONS;
	open_local_end(service, other, connection);
	open_local_end(service, connection, other);
	return SPINET_OK;
}

static void begin(struct service *service, struct connection *connection)
{
	struct timespec now;
	struct route route;
	uint8_t status = SPINET_OK;

	clock_gettime(CLOCK_REALTIME, &now);
	record_of(service, connection)->born =
		(uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
	if (!name_is_sound(connection->peer.endpoint))
		status = SPINET_NO_ENDPOINT;
	else if (route_find(service, connection->peer.host, &route))
		status = SPINET_NO_ROUTE;
	else if (route.is_local)
		status = join_locally(service, connection);
	else if (segment_for(&route, &connection->peer) < SPIN_MAX_UNIT)
		status = SPINET_STALLED;
	if (status)
		connection_close(service, connection, status, false);
}

/* Pauses are counted, not timed: no peer was asked while this service was stopped or busy. */
void handshake_tend(struct service *service, struct connection *connection, uint64_t now)
{
	struct connection_record *record = record_of(service, connection);

	if (!record->waited_ms)
		begin(service, connection);
	if (observe(connection->state) != CONNECTION_CONNECTING)
		return;
	if (now >= record->due && record->waited_ms >= HANDSHAKE_TIME_MS) {
		connection_close(service, connection,
				 record->mtu_bound ? SPINET_STALLED : SPINET_PEER_SILENT, false);
		return;
	}
	if (now >= record->due) {
		const uint32_t pause =
			MIN(MIN(record->waited_ms + FIRST_PAUSE_MS, LONGEST_PAUSE_MS),
			    HANDSHAKE_TIME_MS - record->waited_ms);

		say_hello(service, connection, true);
		record->due = now + pause;
		record->waited_ms += pause;
	}
	service->tends_at = MIN(service->tends_at, record->due);
}

/* On the peer's hello or accept. If the neighbour is unknown, it waits for the next. */
static void open_remote(struct service *service, struct connection *connection,
			const struct packet *packet)
{
	struct path *path = &connection->path;
	struct route route;
	uint8_t mac[6] = { 0 };

	if (route_find(service, packet->peer.host, &route) || route.is_local ||
	    (service->engine->is_xdp && route_neighbour(service, &route, mac)))
		return;

	const uint16_t size =
		MIN(segment_for(&route, &packet->peer), packet->control.largest_segment);

	if (size < SPIN_MAX_UNIT) {
		packet_refuse(service, packet, SPINET_STALLED);
		connection_close(service, connection, SPINET_STALLED, false);
		return;
	}
	memcpy(path->from, packet->own_host, sizeof(path->from));
	memcpy(path->to, packet->peer.host, sizeof(path->to));
	path->from_port = htons(service->settings.port);
	path->to_port = htons(packet->peer.port);
	path->ipv6 = !host_is_ipv4(packet->peer.host);
	path->unbatched = (packet->control.flags & CONTROL_UNBATCHED) != 0;
	path_set(service, connection, &route, mac);
	connection->largest_segment = size;
	connection->peer_handle = packet->control.own_connection;
	connection->peer_key = packet->control.own_key;
	record_of(service, connection)->peer_born = packet->control.born;
	record_of(service, connection)->peer_owner = packet->control.owner;
	connection_open(service, connection);
}

/*
 * A hello with another key than the connection's is a restarted peer's; unless it is merely late,
 * or the peer is calling this host by a second address. Says whether the hello may go on.
 */
static bool make_way(struct service *service, uint32_t endpoint, const struct packet *packet)
{
	struct connection *known = connection_find(service, endpoint, &packet->peer);

	if (!known || observe(known->state) != CONNECTION_OPEN ||
	    known->peer_key == packet->control.own_key)
		return true;
	if (record_of(service, known)->peer_born - packet->control.born < LONGEST_DELAY_NS ||
	    memcmp(known->path.from, packet->own_host, sizeof(packet->own_host)) != 0) {
		ping(service, known); /* if the peer has forgotten it, its reset makes way */
		return false;
	}
	connection_close(service, known, SPINET_PEER_CLOSED, false);
	return true;
}

/* A hello that comes again may do so because the accept was too large. */
static void accept_hello(struct service *service, struct connection *connection,
			 const struct packet *hello, const struct route *route)
{
	path_narrow(connection,
		    MIN(segment_for(route, &hello->peer), hello->control.largest_segment));

	struct packet accept = packet_of(service, connection, WIRE_ACCEPT);

	packet_pad(&accept);
	accept.size = MIN(accept.size, hello->size);
	packet_send(service, &accept);
}

void take_hello(struct service *service, struct packet *packet)
{
	const struct wire_control *hello = &packet->control;
	struct route route;

	if (!name_is_sound(hello->endpoint) || !name_is_sound(hello->own_endpoint)) {
		service->counters.drops.malformed++;
		return;
	}
	memcpy(packet->peer.endpoint, hello->own_endpoint, NAME_SIZE);
	if (!address_is_proven(service, packet))
		return;
	if (!secret_is_proven(service, packet)) {
		service->counters.drops.wrong_key++;
		return packet_refuse(service, packet, SPINET_WRONG_SECRET);
	}
	if (route_find(service, packet->peer.host, &route) || route.is_local)
		return packet_refuse(service, packet, SPINET_NO_ROUTE);

	const uint8_t refusal = steward_admit(service, hello->endpoint, &packet->peer);
	const uint32_t endpoint = refusal ? 0 : endpoint_for_peer(service, hello->endpoint);

	if (!endpoint)
		return packet_refuse(service, packet, refusal ? refusal : SPINET_NO_ENDPOINT);
	if (!owner_admits(owner_of(service, endpoint), hello->owner))
		return packet_refuse(service, packet, SPINET_OTHER_OWNER);
	if (!make_way(service, endpoint, packet))
		return packet_refuse(service, packet, SPINET_OTHER_ADDRESS);

	struct connection *connection =
		connection_ensure(service, endpoint, &packet->peer, CALLED_BY_PEER);

	if (!connection)
		return packet_refuse(service, packet, SPINET_NO_CONNECTIONS);
	if (observe(connection->state) == CONNECTION_CONNECTING)
		open_remote(service, connection, packet);
	if (observe(connection->state) == CONNECTION_OPEN)
		accept_hello(service, connection, packet, &route);
}

/* Ethernet's, a tunnel's, and the least that IPv6 allows. */
static void try_smaller_mtu(struct service *service, const struct connection *connection)
{
	static const uint16_t steps[] = { 1500, 1400, 1280 };
	struct connection_record *record = record_of(service, connection);
	struct route route;

	record->small_echoes = 0;
	if (route_find(service, connection->peer.host, &route))
		return;

	const uint32_t tried = record->mtu_bound ? MIN(route.mtu, record->mtu_bound) : route.mtu;

	for (size_t i = ARRAY_SIZE(steps); i > 0 && steps[i - 1] < tried; i--)
		record->mtu_bound = steps[i - 1];
	if (!record->mtu_bound)
		record->mtu_bound = (uint16_t)tried;
}

static void take_retry(struct service *service, struct connection *connection,
		       const struct packet *packet)
{
	struct connection_record *record = record_of(service, connection);

	if (record->cookie != packet->control.cookie) {
		record->cookie = packet->control.cookie;
		memcpy(connection->path.from, packet->own_host, HOST_SIZE);
		say_hello(service, connection, false);
	} else if ((packet->control.flags & CONTROL_ESCORT) && record->awaits_echo) {
		record->awaits_echo = false; /* those of a peer that was stalled count as one */
		if (++record->small_echoes >= MOST_SMALL_ECHOES)
			try_smaller_mtu(service, connection);
	}
}

void take_handshake_reply(struct service *service, struct connection *connection,
			  const struct packet *packet)
{
	const uint8_t kind = packet->control.kind;

	if (kind == WIRE_RETRY)
		take_retry(service, connection, packet);
	else if (kind == WIRE_ACCEPT && secret_is_proven(service, packet))
		open_remote(service, connection, packet);
	else if (kind == WIRE_ACCEPT)
		connection_close(service, connection, SPINET_WRONG_SECRET, false);
}
