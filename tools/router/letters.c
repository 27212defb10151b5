/* The frames that a router's process sends and takes. */
#include <linux/if_packet.h>
#include <string.h>

#include "router/router.h"

bool letters_open(struct router *router)
{
	const struct mac mac = mac_for(ROUTER_MAC_PREFIX, router->config->self);

	router->wire =
		socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, htons(FABRIC_ETHERTYPE));
	if (router->wire < 0)
		return !cli_fail("cannot open a packet socket: %s", strerror(errno));
	/* A port takes the router's address beside its own, for as long as the socket lasts. */
	for (uint32_t i = 0; i < router->config->port_count; i++) {
		struct packet_mreq address = { .mr_ifindex = (int)router->ports[i].index,
					       .mr_type = PACKET_MR_UNICAST,
					       .mr_alen = sizeof(mac) };

		memcpy(address.mr_address, &mac, sizeof(mac));
		if (setsockopt(router->wire, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &address,
			       sizeof(address)))
			return !cli_fail("%s: cannot give it the router's address: %s",
					 router->config->ports[i], strerror(errno));
	}
	return true;
}

static void send_to(const struct router *router, uint32_t neighbour, uint8_t kind,
		    uint32_t destination, struct fabric_header *header, size_t size)
{
	const uint32_t port = router->tables->neighbours[neighbour].port - 1;
	const struct sockaddr_ll exit = { .sll_family = AF_PACKET,
					  .sll_protocol = htons(FABRIC_ETHERTYPE),
					  .sll_ifindex = (int)router->ports[port].index };

	*header = (struct fabric_header){
		.to = mac_for(ROUTER_MAC_PREFIX, neighbour),
		.from = mac_for(ROUTER_MAC_PREFIX, router->config->self),
		.ethertype = htons(FABRIC_ETHERTYPE),
		.kind = kind,
		.hops = 1,
		.source = (uint16_t)router->config->self,
		.destination = (uint16_t)destination,
		.via = NO_ROUTER,
	};
	sendto(router->wire, header, size, 0, (const void *)&exit, sizeof(exit));
}

void letters_send_probe(const struct router *router, uint32_t neighbour)
{
	struct probe probe = { .topology = router->tables->topology };

	send_to(router, neighbour, FRAME_PROBE, neighbour, &probe.header, sizeof(probe));
}

static size_t size_of(const struct letter *letter)
{
	return offsetof(struct letter, reports) +
	       (letter->kind == LETTER_LINKS ? letter->count * sizeof(*letter->reports) :
					       sizeof(letter->claim));
}

void letters_tell(const struct router *router, uint32_t neighbour, struct letter *letter)
{
	send_to(router, neighbour, FRAME_LETTER, neighbour, &letter->header, size_of(letter));
}

void letters_post(const struct router *router, uint32_t destination, uint8_t kind,
		  const struct claim *claim)
{
	const union route route = router->tables->routes[destination];
	struct letter letter = { .kind = kind, .claim = *claim };

	if (route.hops)
		send_to(router, route.next, FRAME_LETTER, destination, &letter.header,
			size_of(&letter));
}

static bool is_port(const struct router *router, int index)
{
	for (uint32_t i = 0; i < router->config->port_count; i++) {
		if (router->ports[i].index == (uint32_t)index)
			return true;
	}
	return false;
}

/* A frame that is no whole letter, or that came by another interface, has the kind 0. */
bool letters_take(const struct router *router, struct letter *letter)
{
	struct sockaddr_ll from = { 0 };

	memset(letter, 0, sizeof(*letter));

	const ssize_t length = recvfrom(router->wire, letter, sizeof(*letter), 0, (void *)&from,
					&(socklen_t){ sizeof(from) });

	if (length < (ssize_t)size_of(letter) || !is_port(router, from.sll_ifindex) ||
	    letter->header.kind != FRAME_LETTER ||
	    letter->header.source >= router->topology->routers)
		letter->kind = 0;
	return length >= 0;
}
