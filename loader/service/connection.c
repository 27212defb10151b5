/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The table of connections. */
#include <sched.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include "service/service.h"

/* A closed connection keeps its reason for a while, for those who ask late. */
#define CLOSED_REST_MS 500

#define HANDLER_PATIENCE_MS 1000

/* One whose application has died stays, step by step, while a successor's heap is being made. */
#define REPRIEVE_MS 100

struct connection_record *record_of(struct service *service, const struct connection *connection)
{
	return &service->connections[connection->handle % NODE_CONNECTIONS];
}

struct connection *connection_by_handle(const struct service *service, uint32_t handle)
{
	struct connection *connection = &service->state->connections[handle % NODE_CONNECTIONS];

	return connection->handle == handle && observe(connection->state) >= CONNECTION_CONNECTING ?
		       connection :
		       NULL;
}

bool connection_is_live(const struct connection *connection)
{
	const uint32_t state = observe(connection->state);

	return state == CONNECTION_CONNECTING || state == CONNECTION_OPEN;
}

/* The connection at an index, if it is open and leaves the node; or NULL. */
struct connection *connection_if_remote(const struct service *service, uint32_t index)
{
	struct connection *connection = &service->state->connections[index];

	return service->connections[index].tenure == IN_USE &&
			       observe(connection->state) == CONNECTION_OPEN && connection->link ?
		       connection :
		       NULL;
}

const struct spin_address *peer_by_handle(const struct service *service, uint32_t handle)
{
	const struct connection *connection = connection_by_handle(service, handle);

	for (size_t i = 0; !connection && handle && i < CLOSED_PEERS; i++) {
		if (service->closed[i].handle == handle)
			return &service->closed[i].address;
	}
	return connection ? &connection->peer : NULL;
}

void connection_tend_soon(struct service *service, uint32_t index)
{
	service->unsettled[index / 64] |= 1ULL << index % 64;
	service->tends_at = 0;
}

void connections_tend_all_soon(struct service *service)
{
	memset(service->unsettled, 0xff, sizeof(service->unsettled));
	service->tends_at = 0;
}

/* Each use of an element has the next epoch; the first is random, so that a restart has others. */
static struct connection *make_spare(struct service *service)
{
	const uint32_t index = next_unused(service->connections, &service->last_connection);
	struct connection *connection = &service->state->connections[index];

	if (!index)
		return NULL;

	const uint32_t epoch = connection->handle ? connection->handle / NODE_CONNECTIONS + 1 :
						    randombytes_random();

	*connection = (struct connection){
		.handle = epoch * NODE_CONNECTIONS + index,
		.largest_segment = WIRE_MIN_SEGMENT,
		.close_status = SPINET_PEER_CLOSED,
	};
	randombytes_buf(&connection->key, sizeof(connection->key));
	service->connections[index] = (struct connection_record){ .tenure = IN_USE };
	publish(connection->state, CONNECTION_SPARE);
	return connection;
}

static void stock_spares(struct service *service)
{
	for (; service->spares < NODE_SPARES; service->spares++) {
		struct connection *connection = make_spare(service);

		if (!connection)
			return;
		if (service->engine->put(service, MAP_SPARE_CONNECTIONS, NULL, &connection->handle,
					 BPF_ANY)) {
			publish(connection->state, CONNECTION_FREE);
			record_of(service, connection)->tenure = UNUSED;
			return;
		}
		record_of(service, connection)->is_spare = true;
	}
}

static struct connection_key key_of(uint32_t endpoint, const struct spin_address *peer)
{
	return (struct connection_key){ .peer = *peer, .endpoint = endpoint };
}

static void remember_peer(struct service *service, const struct connection *connection)
{
	struct closed_peer *oldest = &service->closed[service->closed_count++ % CLOSED_PEERS];

	if (oldest->handle)
		slots_forget_peer(service, oldest->handle);
	*oldest = (struct closed_peer){ connection->handle, connection->peer };
}

static bool add_to_index(struct service *service, const struct connection *connection)
{
	const struct connection_key key = key_of(connection->endpoint, &connection->peer);

	return service->engine->put(service, MAP_CONNECTION_INDEX, &key, &connection->handle,
				    BPF_NOEXIST) == 0;
}

static bool is_in_index(struct service *service, const struct connection *connection)
{
	const struct connection_key key = key_of(connection->endpoint, &connection->peer);
	uint32_t handle = 0;

	return service->engine->get(service, MAP_CONNECTION_INDEX, &key, &handle) == 0 &&
	       handle == connection->handle;
}

static void remove_from_index(struct service *service, const struct connection *connection)
{
	const struct connection_key key = key_of(connection->endpoint, &connection->peer);

	if (is_in_index(service, connection))
		service->engine->remove(service, MAP_CONNECTION_INDEX, &key);
}

/* For a connection that the service or the runtime has closed. */
static void unpublish(struct service *service, const struct connection *connection)
{
	struct connection_record *record = record_of(service, connection);

	if (record->tenure != IN_USE)
		return;
	remove_from_index(service, connection);
	job_account(service, connection);
	if (connection->messages_received)
		remember_peer(service, connection);
	service->spares -= record->is_spare;
	record->is_spare = false;
	record->tenure = UNPUBLISHED;
	publish(service->state->closing, service->state->closing + 1);
	record->due = now_ms() + CLOSED_REST_MS;
	service->tends_at = 0;
	ticker_kick(service);
	reclaim_soon(service);
}

static void close_one_end(struct service *service, struct connection *connection, uint8_t status)
{
	if (connection_is_live(connection)) {
		connection->close_status = status;
		publish(connection->state, CONNECTION_CLOSED);
	}
	unpublish(service, connection);
}

/* A peer on another node is told only if `tells_peer`. */
void connection_close(struct service *service, struct connection *connection, uint8_t status,
		      bool tells_peer)
{
	const bool is_open = observe(connection->state) == CONNECTION_OPEN;
	struct connection *local_peer =
		is_open && !connection->link ?
			connection_by_handle(service, connection->peer_handle) :
			NULL;

	if (is_open && connection->link && tells_peer)
		handshake_goodbye(service, connection, status);
	close_one_end(service, connection, status);
	if (local_peer)
		close_one_end(service, local_peer, status);
}

/* Link 0 has the connections within the node, and those that are not open yet. */
static void close_each_on(struct service *service, uint32_t link, uint8_t status,
			  bool keeps_forwards)
{
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = &service->state->connections[i];
		const struct connection_record *record = &service->connections[i];

		if (record->tenure == IN_USE && connection_is_live(connection) &&
		    connection->link == link &&
		    !(keeps_forwards && record->caller == CALLED_BY_HANDLER))
			connection_close(service, connection, status, true);
	}
}

/*
 * Those that handlers made close last. Or a tick might tell a sender that this node had its message
 * and only the forwards failed, and a broadcast would not be routed round it.
 */
void connections_close_on(struct service *service, uint32_t link, uint8_t status)
{
	close_each_on(service, link, status, true);
	close_each_on(service, link, status, false);
}

struct connection *connection_find(struct service *service, uint32_t endpoint,
				   const struct spin_address *peer)
{
	const struct connection_key key = key_of(endpoint, peer);
	uint32_t handle = 0;

	if (service->engine->get(service, MAP_CONNECTION_INDEX, &key, &handle))
		return NULL;

	struct connection *connection = &service->state->connections[handle % NODE_CONNECTIONS];

	/* A handler that has just added it is a few instructions from saying so, if it lives. */
	for (const uint64_t limit = now_ms() + HANDLER_PATIENCE_MS;
	     observe(connection->state) == CONNECTION_SPARE && now_ms() < limit;)
		sched_yield();
	if (connection_is_live(connection))
		return connection;
	unpublish(service, connection);
	return NULL;
}

/* A new one is CONNECTING. NULL if the table is full. */
struct connection *connection_ensure(struct service *service, uint32_t endpoint,
				     const struct spin_address *peer, enum caller caller)
{
	struct connection *connection = connection_find(service, endpoint, peer);

	if (connection)
		return connection;
	connection = make_spare(service);
	if (!connection)
		return NULL;
	connection->endpoint = (uint16_t)endpoint;
	connection->peer = *peer;
	record_of(service, connection)->caller = (uint8_t)caller;
	publish(connection->state, CONNECTION_CONNECTING);
	connection_tend_soon(service, connection->handle % NODE_CONNECTIONS);
	if (add_to_index(service, connection))
		return connection;
	close_one_end(service, connection, SPINET_NO_RESOURCES);
	return connection_find(service, endpoint, peer); /* a handler's */
}

/* Its path and its peer's handle and key are in place. */
void connection_open(struct service *service, struct connection *connection)
{
	connection->slot = rule_slot_for(service, connection);
	connection->grants = grants_of(service, &connection->peer);
	publish(connection->state, CONNECTION_OPEN);
	service->tends_at = 0;
	peers_watch_soon(service);
	/* Only a tick starts the sends that have waited. */
	if (observe(connection->queues[QUEUE_WAITING].head))
		ticker_kick(service);
}

/* The peer has proved that it is at another address now. */
void connection_move(struct service *service, struct connection *connection,
		     const struct spin_address *peer)
{
	remove_from_index(service, connection);
	memcpy(connection->peer.host, peer->host, sizeof(peer->host));
	connection->peer.port = peer->port;
	memcpy(connection->path.to, peer->host, sizeof(peer->host));
	connection->path.to_port = htons(peer->port);
	add_to_index(service, connection); /* unless a newer one is there */
	publish(connection->slot, rule_slot_for(service, connection));
	publish(connection->grants, grants_of(service, &connection->peer));
}

/* Returns whether it will need another look. */
static bool tend(struct service *service, uint32_t index, uint64_t now)
{
	struct connection *connection = &service->state->connections[index];
	struct connection_record *record = &service->connections[index];
	const uint32_t state =
		record->tenure == IN_USE ? observe(connection->state) : CONNECTION_FREE;

	if (state <= CONNECTION_SPARE)
		return false;
	if (record->closes_at && now >= record->closes_at && !record->is_watched &&
	    application_is_coming(service, connection->endpoint))
		record->closes_at = now + REPRIEVE_MS;

	const uint64_t closes_at = record->closes_at ? record->closes_at : NEVER;

	service->spares -= record->is_spare;
	record->is_spare = false;
	if (state == CONNECTION_CLOSED)
		unpublish(service, connection);
	else if (now >= closes_at)
		connection_close(service, connection, SPINET_ABORTED, true);
	else if (state == CONNECTION_CONNECTING)
		handshake_tend(service, connection, now);
	if (now < closes_at)
		service->tends_at = MIN(service->tends_at, closes_at);
	return state == CONNECTION_CONNECTING || closes_at != NEVER;
}

void connections_tend(struct service *service)
{
	const uint64_t now = now_ms();

	service->tends_at = NEVER;
	for (uint32_t word = 0; word < ARRAY_SIZE(service->unsettled); word++) {
		for (uint64_t bits = service->unsettled[word]; bits; bits &= bits - 1) {
			const uint32_t bit = (uint32_t)__builtin_ctzll(bits);

			if (!tend(service, word * 64 + bit, now))
				service->unsettled[word] &= ~(1ULL << bit);
		}
	}
	stock_spares(service);
	connects_answer(service);
}

/* One that cannot be found would get a twin, and the peer would take that for a restart. */
static void restore_to_index(struct service *service, struct connection *connection)
{
	if (!is_in_index(service, connection) && !add_to_index(service, connection) &&
	    observe(connection->state) == CONNECTION_CONNECTING)
		close_one_end(service, connection, SPINET_NO_RESOURCES);
}

void connections_resume(struct service *service)
{
	service->spares = 0;
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = &service->state->connections[i];
		struct connection_record *record = &service->connections[i];

		service->spares += record->is_spare;
		if (record->tenure == IN_USE && !observe(connection->state))
			record->tenure = UNUSED;
		if (record->tenure == IN_USE && connection_is_live(connection))
			restore_to_index(service, connection);
	}
	connections_tend_all_soon(service);
}
