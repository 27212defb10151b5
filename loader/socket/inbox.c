/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/inbox.h"

#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/datagram.h"

#define ARRIVALS      32
#define SOCKET_BUFFER (8 << 20)

/* One datagram, or several of one size but for the last. */
struct arrival {
	union socket_address from;
	_Alignas(struct cmsghdr) char control[DATAGRAM_SOURCE_SPACE + 2 * CMSG_SPACE(sizeof(int))];
	struct iovec room;
	uint8_t bytes[UINT16_MAX + 1];
};

struct inbox {
	struct mmsghdr messages[ARRIVALS];
	struct arrival arrivals[ARRIVALS];
};

static void make_ready(struct inbox *inbox, size_t index)
{
	struct arrival *arrival = &inbox->arrivals[index];

	arrival->room = (struct iovec){ arrival->bytes, sizeof(arrival->bytes) };
	inbox->messages[index].msg_hdr = (struct msghdr){
		.msg_name = &arrival->from,
		.msg_namelen = sizeof(arrival->from),
		.msg_iov = &arrival->room,
		.msg_iovlen = 1,
		.msg_control = arrival->control,
		.msg_controllen = sizeof(arrival->control),
	};
}

struct inbox *inbox_create(void)
{
	struct inbox *inbox = malloc(sizeof(*inbox));

	for (size_t i = 0; i < ARRIVALS && inbox; i++)
		make_ready(inbox, i);
	return inbox;
}

void inbox_prepare(int socket, bool ipv4)
{
	const int on = 1;

	setsockopt(socket, SOL_UDP, UDP_GRO, &on, sizeof(on));
	setsockopt(socket, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_RECVTOS : IPV6_RECVTCLASS,
		   &on, sizeof(on));
	enlarge_buffers(socket);
}

void enlarge_buffers(int socket)
{
	const int size = SOCKET_BUFFER;

	if (setsockopt(socket, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) < 0)
		setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	if (setsockopt(socket, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)) < 0)
		setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
}

static int number_in(const struct cmsghdr *header)
{
	int number;

	memcpy(&number, CMSG_DATA(header), sizeof(number));
	return number;
}

/* Returns the size of the datagrams if GRO has joined several, or 0. */
static uint32_t read_control(struct msghdr *message, struct origin *origin)
{
	uint32_t size = 0;

	for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
	     header = CMSG_NXTHDR(message, header)) {
		if (header->cmsg_level == SOL_UDP && header->cmsg_type == UDP_GRO)
			size = (uint32_t)number_in(header);
		else if (header->cmsg_level == IPPROTO_IP && header->cmsg_type == IP_TOS)
			origin->traffic_class = *CMSG_DATA(header);
		else if (header->cmsg_level == IPPROTO_IPV6 && header->cmsg_type == IPV6_TCLASS)
			origin->traffic_class = (uint8_t)number_in(header);
		else
			origin->ifindex |= datagram_get_destination(header, origin->own_host);
	}
	return size;
}

void inbox_read(struct inbox *inbox, int socket, uint16_t port, inbox_taker *take, void *context)
{
	const int count = recvmmsg(socket, inbox->messages, ARRIVALS, MSG_DONTWAIT, NULL);

	for (int i = 0; i < count; i++) {
		const struct arrival *arrival = &inbox->arrivals[i];
		struct origin origin = { .peer = address_from_socket(&arrival->from),
					 .own_port = port };
		const uint32_t total = inbox->messages[i].msg_len;
		const uint32_t size = read_control(&inbox->messages[i].msg_hdr, &origin);
		uint32_t at = 0;

		do {
			const uint32_t length = size ? MIN(size, total - at) : total;

			take(context, &origin, arrival->bytes + at, length);
			at += length;
		} while (at < total);
		make_ready(inbox, (size_t)i);
	}
}
