/* Interfaces, addresses and neighbours. All but link_open() print nothing and return -errno. */
#ifndef SPINET_LAB_LINK_H
#define SPINET_LAB_LINK_H

#include "internal/ethtool.h"
#include "internal/netlink.h"
#include "lab/lab.h"

enum link_subnet {
	SUBNET_SHARED, /* holds all hosts */
	SUBNET_OWN,    /* holds one address */
};

struct link_state {
	bool running;
	uint64_t sent_packets;
};

/* A socket for the calling thread's network namespace, or NULL. */
struct mnl_socket *link_open(void);

int link_add_veth(struct mnl_socket *netlink, const struct veth_end *end,
		  const struct veth_end *peer);
int link_add_bridge(struct mnl_socket *netlink, const char *name, uint32_t index);

/* Deletes every link that the two calls above made here, and their peers. */
int link_delete_all(struct mnl_socket *netlink);

int link_get_state(struct mnl_socket *netlink, uint32_t index, struct link_state *state);

/* Each adds both the IPv4 and the IPv6 one. */
int link_add_address(struct mnl_socket *netlink, uint32_t index, const struct lab_address *address,
		     enum link_subnet subnet);
/* To one host on the link; and to all others, through a gateway that such a route reaches. */
int link_add_route(struct mnl_socket *netlink, uint32_t index, const struct lab_address *host);
int link_add_gateway(struct mnl_socket *netlink, uint32_t index, const struct lab_address *gateway);
int link_add_neighbour(struct mnl_socket *netlink, uint32_t index,
		       const struct lab_address *address);

bool link_has_ipv6(void);

/* Under /proc/sys/net; says why if it fails. One that is absent belongs to a part of the kernel
 * that is too. */
int link_set_sysctl(const char *name, const char *value);

#endif
