/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel says of an interface. */
#ifndef SPINET_SERVICE_LINK_H
#define SPINET_SERVICE_LINK_H

#include <net/if.h>
#include <stdbool.h>

#include <internal/netlink.h>

#define NATIVE_MTU_LIMIT 3506 /* a page, less what XDP keeps around a frame; a veth's exactly */

struct link_facts {
	char name[IF_NAMESIZE];
	char kind[32]; /* empty for a NIC */
	char master_kind[32];
	uint32_t ifindex;
	uint32_t mtu;
	uint32_t master;
	uint32_t parent;  /* of a VLAN */
	uint32_t program; /* the id of the one on its XDP hook, or 0 */
	uint16_t vlan;
	uint16_t type;
	uint8_t mac[6];
	bool is_up;
	bool has_carrier;
	bool program_is_generic;
};

/* Sets no error text. */
int link_read(struct mnl_socket *netlink, uint32_t ifindex, struct link_facts *facts);

bool link_is(const struct link_facts *facts, const char *kind);

/* Each fails with what is wrong, and what to do: for any engine, for XDP, and for native XDP. */
int link_check(const struct link_facts *facts);
int link_check_ethernet(const struct link_facts *facts);
int link_check_native_mtu(const struct link_facts *facts);

#endif
