/* A router's file: docs/routing.md. A call that fails has said why. */
#ifndef SPINET_FABRIC_CONFIG_H
#define SPINET_FABRIC_CONFIG_H

#include <netinet/in.h>
#include <stdio.h>

#include "cli/document.h"
#include "fabric/frame.h"
#include "fabric/topology.h"

#define MOST_NEIGHBOURS	  256U
#define ROUTER_EDGES_FILE "edges.txt"
#define ROUTER_END_SUFFIX "r" /* after the name of the host's interface */

/* What a port's MTU needs beyond that of the hosts' interfaces. */
#define FABRIC_OVERHEAD ((uint32_t)sizeof(struct fabric_header))

/* Router N's host has the address N + 1 of it. */
struct subnet {
	const char *text; /* NULL for none */
	int family;
	uint8_t bytes[16];
	uint32_t prefix;
};

/* What the routers of a fabric have alike. */
struct router_settings {
	const char *topology;
	const char *interface;
	struct subnet network;
	struct subnet network6;
	uint32_t routing; /* an enum routing */
	uint32_t mtu;
	uint64_t rate;	 /* of every link, in bits a second; 0 for each port's own speed */
	uint64_t buffer; /* bytes; 0 for the default */
};

struct router_config {
	struct document document; /* which holds the texts */
	struct router_settings settings;
	struct topology topology;
	uint32_t self;
	uint32_t port_count;
	const char *ports[MOST_PORTS];
};

cli_parser cli_parse_routing;  /* uint32_t */
cli_parser cli_parse_network;  /* struct subnet, of IPv4 */
cli_parser cli_parse_network6; /* the same, of IPv6 */

const char *routing_name(uint32_t routing);
struct router_settings router_defaults(void);

/* Whether routers can run this topology, with these settings. */
bool router_can_run(const struct topology *topology, const struct router_settings *settings);

/* Close it in either case. */
bool router_config_open(struct router_config *config, const char *path);
void router_config_close(struct router_config *config);

/* Makes `folder`, with nN.yaml for each router and a copy of an edge list. Ports are port0, ... */
bool router_configs_write(const char *folder, const struct topology *topology,
			  const struct router_settings *settings);

/* The address of a router's host, in as many bytes as the subnet's family has. */
void subnet_address(const struct subnet *subnet, uint32_t router, uint8_t bytes[16]);

#endif
