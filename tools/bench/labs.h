/* A benchmark's labs. Make them before it has threads; the supervisor removes them. */
#ifndef SPINET_BENCH_LABS_H
#define SPINET_BENCH_LABS_H

#include <internal/json.h>
#include <limits.h>

#include "bench/bench.h"
#include "lab/lab.h"

/* A benchmark has at most one lab of each kind. */
enum network {
	NETWORK_NODES,	/* a node on every host, and an XDP switch if there are over two */
	NETWORK_SERVER, /* a node on every host but n0, whose sockets are the clients */
	NETWORK_WIRE,	/* no XDP; wire-sized packets, with GSO and GRO; a Linux bridge */
	NETWORK_TSO,	/* the same with veth's default offloads, and so 64 KiB packets */
	NETWORK_SOCKET, /* NETWORK_WIRE, with a node of the socket engine on every host */
	NETWORK_BARE,	/* no node, for XDP programs of the benchmark's own */
	NETWORK_LOOP,	/* two more such, which ceiling.c keeps */
	NETWORK_SECOND_LOOP,
	NETWORKS,
};

/* Returns NULL if it fails. The lab lasts until the benchmark ends or makes another of its kind. */
const struct lab *labs_make(const struct bench *bench, enum network network, uint32_t hosts);

/* The same, with the hosts or the fabric, the faults, the link, the queues and the slots of `path`.
 */
const struct lab *labs_make_path(const struct bench *bench, enum network network,
				 const struct lab_config *path);

int labs_remove(const struct bench *bench);

/* For the result of lab_enter(): goes back at the end of the scope. */
#define IN_HOST __attribute__((cleanup(labs_leave)))

static inline void labs_leave(const int *previous)
{
	if (*previous >= 0)
		lab_leave(*previous);
}

/* Returns a socket of a host, on which no call waits longer than BENCH_PATIENCE_S. */
int labs_socket(const struct lab *lab, uint32_t host, int type);

/* The same, bound to a free port of the host's IPv4 address. */
int labs_server_socket(const struct lab *lab, uint32_t host, int type, struct sockaddr_in *address);

/* The status of a host's node, which the caller frees; or NULL, once the failure is reported. */
json_t *labs_node_status(const struct lab *lab, uint32_t host);

/* Finds a peer's server: installed, or where tools/bootstrap has unpacked it. Prints nothing. */
bool labs_find_server(const char *name, char path[PATH_MAX]);

#endif
