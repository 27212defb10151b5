/* A lab that is a fabric: each host is a router, with a veth pair for each cable. */
#ifndef SPINET_LAB_MULTIHOMED_H
#define SPINET_LAB_MULTIHOMED_H

#include "fabric/topology.h"
#include "internal/json.h"
#include "lab/support.h"

/* Opens the topology that `config` names, and completes `config` from it. */
int multihomed_plan(struct lab_config *config, struct topology *topology);

/* Once the hosts exist, and the middle, if there are buses or faults. */
int multihomed_cable(const struct lab *lab, const struct lab_config *config,
		     const struct topology *topology);

/* Both return when every router has all its routes. */
int multihomed_start(const struct lab *lab, const struct lab_config *config,
		     const struct topology *topology);
int multihomed_await(const struct lab *lab, uint32_t hosts);

void multihomed_remove_files(const struct lab *lab);

/* The name of a host's port, and its router's status or NULL. */
struct lab_text multihomed_port(uint32_t port);
json_t *multihomed_status(const struct lab *lab, uint32_t host);

#endif
