/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/datagram.h"

#include <string.h>
#include <sys/param.h>

#include <internal/cleanup.h>

#define SOCKET_BUFFER (1 << 20)
#define MOST_PADDING  4096U

union control {
	struct cmsghdr header;
	char bytes[DATAGRAM_SOURCE_SPACE];
};

static int set_option(int socket, int level, int name, int value)
{
	return setsockopt(socket, level, name, &value, sizeof(value));
}

int datagram_listen(uint16_t port, bool ipv4)
{
	const int level = ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
	AUTO_CLOSE int fd = socket(ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct spin_address anywhere = { .port = port };
	union socket_address address;

	if (fd < 0)
		return -errno;
	if (ipv4)
		host_from_ipv4(anywhere.host, &(uint32_t){ INADDR_ANY });
	else
		set_option(fd, level, IPV6_V6ONLY, 1);
	if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER) < 0)
		set_option(fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER);
	if (set_option(fd, level, ipv4 ? IP_PKTINFO : IPV6_RECVPKTINFO, 1) < 0 ||
	    set_option(fd, level, ipv4 ? IP_MTU_DISCOVER : IPV6_MTU_DISCOVER, IP_PMTUDISC_DO) < 0 ||
	    bind(fd, &address.any, address_to_socket(&anywhere, &address)) < 0)
		return -errno;
	return take_fd(&fd);
}

size_t datagram_put_source(struct cmsghdr *header, const uint8_t *host, bool ipv4)
{
	struct in6_pktinfo ipv6_info = { 0 };
	struct in_pktinfo ipv4_info = { 0 };
	const size_t size = ipv4 ? sizeof(ipv4_info) : sizeof(ipv6_info);

	memcpy(&ipv6_info.ipi6_addr, host, sizeof(ipv6_info.ipi6_addr));
	memcpy(&ipv4_info.ipi_spec_dst, host + 12, sizeof(ipv4_info.ipi_spec_dst));
	memset(header, 0, CMSG_SPACE(size));
	header->cmsg_len = CMSG_LEN(size);
	header->cmsg_level = ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
	header->cmsg_type = ipv4 ? IP_PKTINFO : IPV6_PKTINFO;
	memcpy(CMSG_DATA(header), ipv4 ? (void *)&ipv4_info : (void *)&ipv6_info, size);
	return CMSG_SPACE(size);
}

uint32_t datagram_get_destination(const struct cmsghdr *header, uint8_t *host)
{
	struct in6_pktinfo ipv6_info;
	struct in_pktinfo ipv4_info;

	if (header->cmsg_level == IPPROTO_IP && header->cmsg_type == IP_PKTINFO) {
		memcpy(&ipv4_info, CMSG_DATA(header), sizeof(ipv4_info));
		host_from_ipv4(host, &ipv4_info.ipi_addr);
		return (uint32_t)ipv4_info.ipi_ifindex;
	}
	if (header->cmsg_level != IPPROTO_IPV6 || header->cmsg_type != IPV6_PKTINFO)
		return 0;
	memcpy(&ipv6_info, CMSG_DATA(header), sizeof(ipv6_info));
	memcpy(host, &ipv6_info.ipi6_addr, sizeof(ipv6_info.ipi6_addr));
	return ipv6_info.ipi6_ifindex;
}

int datagram_send(int socket, const struct datagram *datagram)
{
	static const uint8_t padding[MOST_PADDING];
	const size_t size = MIN(datagram->size, sizeof(datagram->bytes));
	struct iovec parts[] = { { (void *)datagram->bytes, size },
				 { (void *)padding, MIN(datagram->size - size, MOST_PADDING) } };
	union socket_address to;
	union control control;
	const struct msghdr message = {
		.msg_name = &to,
		.msg_namelen = address_to_socket(&datagram->peer, &to),
		.msg_iov = parts,
		.msg_iovlen = ARRAY_SIZE(parts),
		.msg_control = &control,
		.msg_controllen = datagram_put_source(&control.header, datagram->own_host,
						      host_is_ipv4(datagram->peer.host)),
	};

	return sendmsg(socket, &message, MSG_DONTWAIT) < 0 ? -errno : 0;
}

bool datagram_receive(int socket, struct datagram *datagram)
{
	union socket_address from;
	union control control;
	struct iovec bytes = { datagram->bytes, sizeof(datagram->bytes) };
	struct msghdr message = {
		.msg_name = &from,
		.msg_namelen = sizeof(from),
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	*datagram = (struct datagram){ 0 };

	const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_TRUNC);
	const struct cmsghdr *header = size < 0 ? NULL : CMSG_FIRSTHDR(&message);

	if (!header)
		return false;
	datagram->size = (uint32_t)size;
	datagram->peer = address_from_socket(&from);
	return datagram_get_destination(header, datagram->own_host) != 0;
}
