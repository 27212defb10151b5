/* A lab that is a fabric: each host is a router, with a veth pair for each cable. */
#ifndef SPINET_LAB_FABRIC_H
#define SPINET_LAB_FABRIC_H

#include "fabric/topology.h"
#include "internal/json.h"
#include "lab/support.h"

/* Opens the topology that `config` names, and completes `config` from it. */
int fabric_plan(struct lab_config *config, struct topology *topology);

/* Once the hosts exist, and the middle, if there are buses or faults. */
int fabric_cable(const struct lab *lab, const struct lab_config *config,
		 const struct topology *topology);

/* Both return when every router has all its routes. */
int fabric_start(const struct lab *lab, const struct lab_config *config,
		 const struct topology *topology);
int fabric_await(const struct lab *lab, uint32_t hosts);

void fabric_remove_files(const struct lab *lab);

/* NULL if it fails. */
json_t *fabric_router_status(const struct lab *lab, uint32_t host);

#endif
