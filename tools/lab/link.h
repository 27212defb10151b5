/* Interfaces, addresses and neighbours. All but link_open() print nothing and return -errno. */
#ifndef SPINET_LAB_LINK_H
#define SPINET_LAB_LINK_H

#include <libmnl/libmnl.h>

#include "internal/cleanup.h"
#include "lab/lab.h"

DEFINE_CLEANUP(struct mnl_socket *, mnl_socket_close)
#define AUTO_NETLINK AUTO(mnl_socket_close)

struct link_end {
	const char *name;
	uint32_t index;
	uint32_t mtu;
	uint32_t queues;
	const uint8_t *mac; /* NULL for a random one */
	int namespace_fd;
};

struct link_state {
	bool running;
	uint64_t sent_packets;
};

/* A socket for the calling thread's network namespace, or NULL. */
struct mnl_socket *link_open(void);

int link_add_veth(struct mnl_socket *netlink, const struct link_end *end,
		  const struct link_end *peer);
int link_add_bridge(struct mnl_socket *netlink, const char *name, uint32_t index);

/* Deletes every link that the two calls above made here, and their peers. */
int link_delete_all(struct mnl_socket *netlink);

/* `bridge` is the index of one to join, or 0. */
int link_set_up(struct mnl_socket *netlink, uint32_t index, uint32_t bridge);
int link_get_state(struct mnl_socket *netlink, uint32_t index, struct link_state *state);

/* Each adds both the IPv4 and the IPv6 one. */
int link_add_address(struct mnl_socket *netlink, uint32_t index, const struct lab_address *address);
int link_add_neighbour(struct mnl_socket *netlink, uint32_t index,
		       const struct lab_address *address);

/* `command` is ETHTOOL_SGRO or the like. Acts in the calling thread's network namespace. */
int link_set_feature(const char *name, uint32_t command, bool on);

#endif
