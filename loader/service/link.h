/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel says of an interface. */
#ifndef SPINET_SERVICE_LINK_H
#define SPINET_SERVICE_LINK_H

#include <net/if.h>
#include <stdbool.h>

#include <internal/netlink.h>

struct link_facts {
	char name[IF_NAMESIZE];
	char kind[32];
	uint32_t ifindex;
	uint32_t mtu;
	uint32_t master;
	uint32_t parent; /* of a VLAN */
	uint16_t vlan;
	uint16_t type;
	uint8_t mac[6];
	bool is_up;
};

/* Sets no error text. */
int link_read(struct mnl_socket *netlink, uint32_t ifindex, struct link_facts *facts);

#endif
