/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Applications' requests for connections, and the waiting until those are open. */
#include <sys/param.h>

#include "service/service.h"

/*
 * Says whether the connection is open or has failed. A failed one's handle becomes its status,
 * negated, since its element may be freed while the others of its request are still being made.
 */
static bool settle(const struct service *service, json_t *awaited)
{
	const json_int_t handle = json_integer_value(awaited);

	if (handle < 0)
		return true;

	const struct connection *connection = connection_by_handle(service, (uint32_t)handle);
	const uint32_t state = connection ? observe(connection->state) : CONNECTION_FREE;
	const int status = connection ? connection->close_status :
			   handle     ? SPINET_PEER_SILENT :
					SPINET_NO_CONNECTIONS;

	if (state != CONNECTION_CONNECTING && state != CONNECTION_OPEN)
		json_integer_set(awaited, -status);
	return state != CONNECTION_CONNECTING;
}

/* The result of a "connect", or NULL while one of its connections is still being made. */
static json_t *settled_peers(const struct service *service, const json_t *handles)
{
	bool is_settled = true;

	for (size_t i = 0; i < json_array_size(handles); i++)
		is_settled &= settle(service, json_array_get(handles, i));
	if (!is_settled)
		return NULL;

	json_t *peers = json_array();

	for (size_t i = 0; i < json_array_size(handles); i++) {
		const json_int_t handle = json_integer_value(json_array_get(handles, i));

		json_array_append_new(peers, json_pack("{sI sI}", "peer", MAX(handle, 0), "status",
						       MAX(-handle, 0)));
	}
	return peers;
}

void connects_answer(struct service *service)
{
	each_client(client, service)
	{
		AUTO_LETTER struct letter reply = { 0 };

		reply.body = client->awaited ? settled_peers(service, client->awaited) : NULL;
		if (reply.body) {
			json_decref(take_pointer(&client->awaited));
			client_reply(service, client, 0, &reply);
		}
	}
}

/* Gives the handle, or 0 if the node's table or the user's share of it is full. */
static uint32_t connect_within(struct service *service, uint32_t endpoint,
			       const struct spin_address *peer, uint32_t *left)
{
	const struct connection *connection = connection_find(service, endpoint, peer);

	if (!connection && *left) {
		connection = connection_ensure(service, endpoint, peer, CALLED_BY_APPLICATION);
		--*left;
	}
	return connection ? connection->handle : 0;
}

int handle_connect(struct service *service, struct client *client, const struct letter *request,
		   struct letter *reply)
{
	const json_t *peers = json_object_get(request->body, "peers");
	AUTO_JSON json_t *handles = json_array();

	if (!client->heap)
		return spinet_fail(EINVAL, "only an endpoint can connect");

	const uint32_t endpoint = service->state->heaps[client->heap].endpoint % NODE_ENDPOINTS;
	uint32_t left = quota_connections_left(service, client);

	for (size_t i = 0; i < json_array_size(peers); i++) {
		struct spin_address peer;
		const int error = address_from_json(json_array_get(peers, i), &peer);

		if (error)
			return error;
		json_array_append_new(
			handles, json_integer(connect_within(service, endpoint, &peer, &left)));
	}
	service->tends_at = 0;
	if (json_is_true(json_object_get(request->body, "soon"))) {
		reply->body = take_pointer(&handles);
		return 0;
	}
	client->awaited = take_pointer(&handles);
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
