/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeping open connections on the path that the kernel would take. A frame that is built while a
 * path is being rewritten may be lost, and is repeated like any other.
 */
#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>

#include <internal/setup.h>

#include "service/control.h"

/* Changes come in bursts, and a pass asks the kernel about every host. */
#define FOLLOW_DELAY_MS 50
#define KNOWN_WAYS	64

/* What a pass has learned about one pair of addresses. */
struct way {
	uint8_t hosts[2 * HOST_SIZE];
	struct route route;
	uint8_t mac[ETH_ALEN];
	bool is_routed;
	bool is_resolved;
	bool has_lost_source;
	bool is_pinged;
};

void paths_follow_soon(struct service *service, bool routes_changed)
{
	service->routes_changed |= routes_changed;
	service->follows_at = MIN(service->follows_at, now_ms() + FOLLOW_DELAY_MS);
}

static bool is_about_neighbour(const struct nlmsghdr *message)
{
	return message->nlmsg_type == RTM_NEWNEIGH || message->nlmsg_type == RTM_DELNEIGH;
}

/* What has changed is read afresh, so an overrun loses nothing. */
static void take_news(struct service *service)
{
	union {
		struct nlmsghdr first;
		char bytes[8192];
	} news;
	bool routes_changed = false;
	ssize_t size;

	while ((size = mnl_socket_recvfrom(service->monitor, &news, sizeof(news))) > 0 ||
	       errno == ENOBUFS || errno == ENOSPC)
		routes_changed |= size < 0 || !is_about_neighbour(&news.first);
	if (!service->is_running)
		return;
	paths_follow_soon(service, routes_changed);
	if (!routes_changed)
		return;
	interfaces_refresh(service);
	service->engine->follow_addresses(service);
	offload_follow(service); /* `status` shows a failure */
	service->ending |= interface_count(service) == 0;
}

int follow_listen(struct service *service)
{
	service->netlink = netlink_open(0);
	service->monitor = netlink_open(RTMGRP_LINK | RTMGRP_NEIGH | RTMGRP_IPV4_IFADDR |
					RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE);
	if (!service->netlink || !service->monitor)
		return spinet_fail_errno("cannot open a netlink socket");
	return service_watch(service, mnl_socket_get_fd(service->monitor), take_news);
}

void path_set(const struct service *service, struct connection *connection,
	      const struct route *route, const void *next_mac)
{
	struct path *path = &connection->path;

	memcpy(path->to_mac, next_mac, ETH_ALEN);
	memcpy(path->from_mac, service->state->links[route->link].mac, ETH_ALEN);
	path->vlan = htons(route->vlan);
	publish(connection->link, (uint8_t)route->link);
}

/* A connection's segments never grow again: only a handshake shows that a path carries more. */
bool path_narrow(struct connection *connection, uint16_t largest_segment)
{
	const uint16_t size = MAX(largest_segment, SPIN_MAX_UNIT);

	if (size >= connection->largest_segment)
		return false;
	publish(connection->largest_segment, size);
	return true;
}

static bool is_link_local(const uint8_t *host)
{
	return host[0] == 0xfe && (host[1] & 0xc0) == 0x80;
}

static void explore(const struct service *service, const struct path *path, struct way *way)
{
	static const uint8_t none[HOST_SIZE];
	const struct route *route = &way->route;
	struct route own;

	*way = (struct way){ 0 };
	memcpy(way->hosts, path->from, HOST_SIZE);
	memcpy(way->hosts + HOST_SIZE, path->to, HOST_SIZE);
	if (route_find(service, (const uint8_t *)path->to, &way->route) || route->is_local)
		return;
	way->is_routed = true;
	way->is_resolved =
		!service->engine->is_xdp || route_neighbour(service, route, way->mac) == 0;
	if (memcmp(route->source, path->from, HOST_SIZE) == 0 ||
	    memcmp(route->source, none, HOST_SIZE) == 0 || is_link_local(route->source))
		return;
	route_find(service, (const uint8_t *)path->from, &own);
	way->has_lost_source = !own.is_local;
}

/* With no route, as while a link is down, a connection keeps the path that it has. */
static void follow(struct service *service, struct connection *connection, struct way *way)
{
	bool has_news;

	if (!way->is_routed)
		return;
	has_news = path_narrow(connection, largest_segment(way->route.mtu, !connection->path.ipv6));
	if (way->has_lost_source) {
		record_of(service, connection)->is_moving = true;
		memcpy(connection->path.from, way->route.source, HOST_SIZE);
		has_news = true;
	}
	if (way->is_resolved)
		path_set(service, connection, &way->route, way->mac);
	else
		memcpy(connection->path.from_mac,
		       service->state->links[connection->link % NODE_LINKS].mac, ETH_ALEN);
	/* A ping starts the search for a neighbour; one that fails must not start another. */
	if (has_news || (!way->is_resolved && !way->is_pinged && service->routes_changed)) {
		ping(service, connection);
		way->is_pinged = true;
	}
}

void paths_follow(struct service *service)
{
	struct way ways[KNOWN_WAYS] = { 0 };

	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = connection_if_remote(service, i);

		if (!connection)
			continue;

		const struct path *path = &connection->path;
		struct way *way = &ways[ntohl(path->to[3]) % KNOWN_WAYS];

		if (memcmp(way->hosts, path->from, HOST_SIZE) != 0 ||
		    memcmp(way->hosts + HOST_SIZE, path->to, HOST_SIZE) != 0)
			explore(service, path, way);
		follow(service, connection, way);
	}
	service->routes_changed = false;
	service->follows_at = NEVER;
}
