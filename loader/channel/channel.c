/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "channel/channel.h"

#include <arpa/inet.h>
#include <netdb.h>

#include "base/error.h"

_Static_assert(SPINET_CHANNELS == ROUTER_CHANNELS, "the router has them all");

int channel_make(uint32_t number, const struct in_addr *sender, struct spinet_channel **channel,
		 struct sockaddr_in *group, struct in_addr *own)
{
	AUTO_JSON json_t *answer = NULL;

	if (number >= SPINET_CHANNELS)
		return spinet_fail(EINVAL, "channel %u: they are numbered from 0 to %d", number,
				   SPINET_CHANNELS - 1);

	const int error = router_ask(json_pack("{ss so*}", "request", "address", "sender",
					       sender ? json_integer(ntohl(sender->s_addr)) : NULL),
				     &answer);

	if (error)
		return error;
	*own = (struct in_addr){ htonl((uint32_t)json_number_of(answer, "address")) };
	*group = (struct sockaddr_in){ .sin_family = AF_INET,
				       .sin_port = htons(CYCLE_PORT),
				       .sin_addr.s_addr = htonl(CYCLE_GROUP + number) };
	*channel = malloc(sizeof(**channel));
	if (!*channel)
		return spinet_fail(ENOMEM, "out of memory");
	**channel = (struct spinet_channel){
		.socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), .router = -1, .timer = -1
	};
	return (*channel)->socket < 0 ? spinet_fail_errno("cannot make a channel's socket") : 0;
}

int channel_find_host(const char *name, struct in_addr *address)
{
	const struct addrinfo wanted = { .ai_family = AF_INET, .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;
	const int error = getaddrinfo(name, NULL, &wanted, &found);

	if (error)
		return spinet_fail(ENXIO, "%s: cannot find an IPv4 address of that host: %s", name,
				   gai_strerror(error));
	*address = ((const struct sockaddr_in *)(const void *)found->ai_addr)->sin_addr;
	freeaddrinfo(found);
	return 0;
}

void spinet_channel_close(struct spinet_channel *channel)
{
	if (!channel)
		return;
	cleanup_close(&channel->socket);
	cleanup_close(&channel->router);
	cleanup_close(&channel->timer);
	free(channel);
}
