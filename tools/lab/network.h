/* A lab's places, and the links between them. */
#ifndef SPINET_LAB_NETWORK_H
#define SPINET_LAB_NETWORK_H

#include "fabric/topology.h"
#include "lab/lab.h"

/* The config's MTU and queues must not be 0. */
int network_create(const struct lab *lab, const struct lab_config *config);
int network_create_fabric(const struct lab *lab, const struct lab_config *config,
			  const struct topology *topology);
int network_remove(const struct lab *lab);

/* The packets that a host's interface has sent, those from XDP included. */
int network_sent_packets(const struct lab *lab, uint32_t host, uint64_t *packets);

#endif
