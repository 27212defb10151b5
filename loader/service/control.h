/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the files that speak to other nodes' services share. */
#ifndef SPINET_SERVICE_CONTROL_H
#define SPINET_SERVICE_CONTROL_H

#include <internal/control.h>

#include "service/service.h"

#define HOST_SIZE 16

struct packet {
	struct wire_control control;
	uint32_t size;
	struct spin_address peer;
	uint8_t own_host[HOST_SIZE]; /* zeros to let the kernel choose */
};

/* control.c. packet_of() gives a packet of a connection's, with all that is known of both sides. */
struct packet packet_of(const struct service *service, const struct connection *connection,
			uint8_t kind);
void packet_pad(struct packet *packet);
void packet_send(const struct service *service, struct packet *packet);

/* Answers a packet that no connection stands behind yet, at no greater length. */
void packet_refuse(const struct service *service, const struct packet *packet, uint8_t status);

/* Whether a packet has the cookie of its address. If not, its sender is told to try again. */
bool address_is_proven(const struct service *service, const struct packet *packet);
bool secret_is_proven(const struct service *service, const struct packet *packet);

/* handshake.c */
void take_hello(struct service *service, struct packet *packet);
void take_handshake_reply(struct service *service, struct connection *connection,
			  const struct packet *packet);

/* watch.c */
void ping(const struct service *service, const struct connection *connection);
void take_ping(struct service *service, struct connection *connection, const struct packet *packet);
void take_ping_reply(struct service *service, struct connection *connection,
		     const struct packet *packet);

/* route.c. None sets an error text. */
struct route {
	bool is_local;
	uint32_t link;
	uint32_t ifindex; /* the link's, or that of a VLAN on it */
	uint32_t mtu;
	uint16_t vlan;
	uint8_t next_hop[HOST_SIZE];
	uint8_t source[HOST_SIZE];
};
int route_find(const struct service *service, const uint8_t *host, struct route *route);
int route_neighbour(const struct service *service, const struct route *route, void *mac);
void route_doubt_neighbour(const struct service *service, const struct route *route);

/* follow.c */
void path_set(const struct service *service, struct connection *connection,
	      const struct route *route, const void *next_mac);
bool path_narrow(struct connection *connection, uint16_t largest_segment);
void paths_follow_soon(struct service *service, bool routes_changed);

#endif
