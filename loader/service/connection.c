/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The table of connections, and the clients that wait for one to open. */
#include <bpf/bpf.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include <spinet/endpoint.h>

#include "service/service.h"

#define HANDSHAKE_TIME_MS 4000
#define FIRST_PAUSE_MS	  10U
#define LONGEST_PAUSE_MS  200U

/* A closed connection keeps its reason for a while, for those who ask late. */
#define CLOSED_REST_MS 500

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

const struct spin_address *peer_by_handle(const struct service *service, uint32_t handle)
{
	const struct connection *connection = connection_by_handle(service, handle);

	for (size_t i = 0; !connection && handle && i < CLOSED_PEERS; i++) {
		if (service->closed[i].handle == handle)
			return &service->closed[i].address;
	}
	return connection ? &connection->peer : NULL;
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
		if (bpf_map_update_elem(kernel_map(service, "spare_connections"), NULL,
					&connection->handle, BPF_ANY)) {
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
		attachments_forget_peer(service, oldest->handle);
	*oldest = (struct closed_peer){ connection->handle, connection->peer };
}

/* For a connection that the service or the runtime has closed. */
static void unpublish(struct service *service, const struct connection *connection)
{
	const struct connection_key key = key_of(connection->endpoint, &connection->peer);
	const int index = kernel_map(service, "connection_index");
	struct connection_record *record = record_of(service, connection);
	uint32_t handle = 0;

	if (record->tenure != IN_USE)
		return;
	if (bpf_map_lookup_elem(index, &key, &handle) == 0 && handle == connection->handle)
		bpf_map_delete_elem(index, &key);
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
void connections_close_on(struct service *service, uint32_t link, uint8_t status)
{
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && connection_is_live(connection) &&
		    connection->link == link)
			connection_close(service, connection, status, true);
	}
}

struct connection *connection_find(struct service *service, uint32_t endpoint,
				   const struct spin_address *peer)
{
	const struct connection_key key = key_of(endpoint, peer);
	uint32_t handle = 0;

	if (bpf_map_lookup_elem(kernel_map(service, "connection_index"), &key, &handle))
		return NULL;

	struct connection *connection = &service->state->connections[handle % NODE_CONNECTIONS];

	/* A handler that has just added it is a few instructions from saying so. */
	while (observe(connection->state) == CONNECTION_SPARE)
		sched_yield();
	if (connection_is_live(connection))
		return connection;
	unpublish(service, connection);
	return NULL;
}

/* A new one is CONNECTING. NULL if the table is full. */
struct connection *connection_ensure(struct service *service, uint32_t endpoint,
				     const struct spin_address *peer)
{
	const struct connection_key key = key_of(endpoint, peer);
	struct connection *connection = connection_find(service, endpoint, peer);

	if (connection)
		return connection;
	connection = make_spare(service);
	if (!connection)
		return NULL;
	connection->endpoint = (uint16_t)endpoint;
	connection->peer = *peer;
	publish(connection->state, CONNECTION_CONNECTING);
	service->tends_at = 0;
	if (bpf_map_update_elem(kernel_map(service, "connection_index"), &key, &connection->handle,
				BPF_NOEXIST) == 0)
		return connection;
	close_one_end(service, connection, SPINET_NO_RESOURCES);
	return connection_find(service, endpoint, peer); /* a handler's */
}

/* Its path and its peer's handle and key are in place. */
void connection_open(struct service *service, struct connection *connection)
{
	connection->slot = attachment_slot_for(service, connection);
	publish(connection->state, CONNECTION_OPEN);
	service->tends_at = 0;
	/* Only a tick starts the sends that have waited. */
	if (observe(connection->queues[QUEUE_WAITING].head))
		ticker_kick(service);
}

static void tend_handshake(struct service *service, struct connection *connection, uint64_t now)
{
	struct connection_record *record = record_of(service, connection);

	if (!record->gives_up) {
		record->gives_up = now + HANDSHAKE_TIME_MS;
		record->pause_ms = FIRST_PAUSE_MS;
		handshake_begin(service, connection);
	}
	if (observe(connection->state) != CONNECTION_CONNECTING)
		return;
	if (now >= record->gives_up) {
		connection_close(service, connection, SPINET_PEER_SILENT, false);
		return;
	}
	if (now >= record->due) {
		handshake_hello(service, connection);
		record->due = now + record->pause_ms;
		record->pause_ms = MIN(2 * record->pause_ms, LONGEST_PAUSE_MS);
	}
	service->tends_at = MIN(service->tends_at, record->due);
}

static void tend(struct service *service, struct connection *connection, uint64_t now)
{
	struct connection_record *record = record_of(service, connection);
	const uint32_t state = observe(connection->state);
	const uint64_t closes_at = service->endpoints[connection->endpoint].closes_at;

	if (state == CONNECTION_SPARE)
		return;
	service->spares -= record->is_spare;
	record->is_spare = false;
	if (state == CONNECTION_CLOSED)
		unpublish(service, connection);
	else if (now >= closes_at)
		connection_close(service, connection, SPINET_ABORTED, true);
	else if (state == CONNECTION_CONNECTING)
		tend_handshake(service, connection, now);
	if (now < closes_at)
		service->tends_at = MIN(service->tends_at, closes_at);
}

/* The result of a "connect", or NULL while one of its connections is still being made. */
static json_t *settled_peers(const struct service *service, const json_t *handles)
{
	AUTO_JSON json_t *peers = json_array();

	for (size_t i = 0; i < json_array_size(handles); i++) {
		const json_int_t handle = json_integer_value(json_array_get(handles, i));
		const struct connection *connection =
			connection_by_handle(service, (uint32_t)handle);
		const uint32_t state = connection ? observe(connection->state) : CONNECTION_FREE;
		const int status = state == CONNECTION_OPEN ? SPINET_OK :
				   connection		    ? connection->close_status :
				   handle		    ? SPINET_PEER_SILENT :
							      SPINET_NO_RESOURCES;

		if (state == CONNECTION_CONNECTING)
			return NULL;
		json_array_append_new(
			peers, json_pack("{sI si}", "peer", status ? 0 : handle, "status", status));
	}
	return take_pointer(&peers);
}

static void answer_waiting_clients(const struct service *service)
{
	for (struct client *client = service->clients; client; client = client->next) {
		AUTO_LETTER struct letter reply = { 0 };

		reply.body = client->awaited ? settled_peers(service, client->awaited) : NULL;
		if (reply.body) {
			json_decref(take_pointer(&client->awaited));
			client_reply(client, 0, &reply);
		}
	}
}

void connections_tend(struct service *service)
{
	const uint64_t now = now_ms();

	service->tends_at = NEVER;
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		if (service->connections[i].tenure == IN_USE)
			tend(service, &service->state->connections[i], now);
	}
	stock_spares(service);
	answer_waiting_clients(service);
}

int handle_connect(struct service *service, struct client *client, const struct letter *request,
		   struct letter *reply)
{
	const json_t *peers = json_object_get(request->body, "peers");
	AUTO_JSON json_t *handles = json_array();

	(void)reply;
	if (!client->heap)
		return spinet_fail(EINVAL, "only an endpoint can connect");
	for (size_t i = 0; i < json_array_size(peers); i++) {
		struct spin_address peer;
		const int error = address_from_json(json_array_get(peers, i), &peer);

		if (error)
			return error;

		const struct connection *connection = connection_ensure(
			service, service->state->heaps[client->heap].endpoint, &peer);

		json_array_append_new(handles, json_integer(connection ? connection->handle : 0));
	}
	client->awaited = take_pointer(&handles);
	service->tends_at = 0;
	return REPLY_LATER;
}

int handle_peer(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	const struct spin_address *peer =
		peer_by_handle(service, (uint32_t)json_number_of(request->body, "peer"));

	(void)client;
	if (!peer)
		return spinet_fail(ENOENT,
				   "there is no such peer, or its connection ended long ago");
	reply->body = address_to_json(peer);
	return 0;
}
