/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Routing netlink, one request at a time. Calls print nothing, and return 0 or -errno. */
#ifndef SPINET_INTERNAL_NETLINK_H
#define SPINET_INTERNAL_NETLINK_H

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdint.h>

#include "internal/cleanup.h"

DEFINE_CLEANUP(struct mnl_socket *, mnl_socket_close)
#define AUTO_NETLINK AUTO(mnl_socket_close)

#define NETLINK_CREATE (NLM_F_CREATE | NLM_F_EXCL)

union netlink_request {
	struct nlmsghdr header;
	char bytes[512];
};

struct veth_end {
	const char *name;
	uint32_t index;
	uint32_t mtu;
	uint32_t queues;
	uint32_t group;
	const uint8_t *mac; /* NULL for a random one */
	int namespace_fd;
};

/* A socket in the calling thread's network namespace that hears `groups`; or NULL, with errno. */
struct mnl_socket *netlink_open(uint32_t groups);

/* Each returns the family's header, which is zeroed but for a link's index. */
void *netlink_begin(union netlink_request *request, uint16_t type, uint16_t flags,
		    size_t header_size);
struct ifinfomsg *netlink_begin_link(union netlink_request *request, uint16_t type, uint16_t flags,
				     uint32_t index);

int netlink_exchange(struct mnl_socket *netlink, const union netlink_request *request,
		     mnl_cb_t on_reply, void *result);

int netlink_add_veth(struct mnl_socket *netlink, const struct veth_end *end,
		     const struct veth_end *peer);

/* `address` has 4 or 16 bytes. It is usable at once. */
int netlink_add_address(struct mnl_socket *netlink, uint32_t index, uint8_t family,
			const void *address, uint8_t prefix);

/* `bridge` is the index of one to join, or 0. */
int netlink_set_up(struct mnl_socket *netlink, uint32_t index, uint32_t bridge);

#endif
