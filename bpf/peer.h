/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From an address to a connection. */
#ifndef SPINET_BPF_PEER_H
#define SPINET_BPF_PEER_H

#include "frame.h"

/* The handle for each struct connection_key. The service and handlers both add to it. */
DEFINE_MAP(connection_index, HASH, NODE_CONNECTIONS, sizeof(struct connection_key), 4,
	   BPF_F_NO_PREALLOC);
DEFINE_MAP(spare_connections, QUEUE, NODE_SPARES, 0, 4, 0);

/* A handler cannot wait for a handshake, so its sends wait, on a connection not yet open. */
INLINE uint32_t begin_connecting(const struct connection_key *key)
{
	uint32_t handle = 0;

	if (!map_pop(spare_connections, &handle))
		return 0;

	struct connection *connection = connection_at(handle);

	connection->endpoint = (uint16_t)key->endpoint;
	COPY(connection->peer, key->peer);

	const bool first = map_insert(connection_index, key, &handle);

	atomic_swap(connection->state, first ? CONNECTION_CONNECTING : CONNECTION_CLOSED);
	tell_service();
	return first ? handle : 0;
}

/* The visit's endpoint's connection to an address, or 0 if the node has no room for another. */
GLOBAL uint32_t connect_to(const struct spin_address *address)
{
	struct run *run = this_run();
	struct connection_key *key = &run->connection_key;

	if (!address)
		return 0;
	COPY(key->peer, *address);
	key->endpoint = run->visit.endpoint;
	key->peer.zero[0] = key->peer.zero[1] = key->peer.zero[2] = 0;
	if (!key->peer.port)
		key->peer.port = NETWORK16(spinet_node.port);
	if (!key->peer.endpoint[0])
		COPY(key->peer.endpoint, endpoint_at(run->visit.endpoint)->name);

	const uint32_t *known = map_find(connection_index, key);

	if (!known) {
		const uint32_t handle = begin_connecting(key);

		if (handle)
			return handle;
		known = map_find(connection_index, key); /* another CPU was first */
	}
	return known ? *known : 0;
}

#endif
