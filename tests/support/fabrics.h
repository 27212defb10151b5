/* Labs that are fabrics. */
#ifndef SPINET_TESTS_FABRICS_H
#define SPINET_TESTS_FABRICS_H

#include "support/report.h"

/* With routers, but no nodes. A rate of 0 is the ports' own. */
void bed_fabric(const char *topology, uint64_t rate);

/* By a path as in report.h. */
uint64_t router_number(uint32_t host, const char *path);
uint64_t routers_sum(uint32_t hosts, const char *path);
size_t neighbours_up(uint32_t host, uint32_t port);

void set_port(uint32_t host, uint32_t port, bool works);

#endif
