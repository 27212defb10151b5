/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The maps of the runtime that the node service writes, whatever the engine. */
#ifndef SPINET_INTERNAL_MAPS_H
#define SPINET_INTERNAL_MAPS_H

#define EACH_NODE_MAP(X)                        \
	X(CONNECTION_INDEX, connection_index)   \
	X(SPARE_CONNECTIONS, spare_connections) \
	X(DIRECTORY, directory)                 \
	X(FLOW_SOURCES, flow_sources)           \
	X(OWN_ADDRESSES, own_addresses)

#define NODE_MAP_NUMBER(NAME, name) MAP_##NAME,

enum node_map {
	EACH_NODE_MAP(NODE_MAP_NUMBER) NODE_MAPS
};

#endif
