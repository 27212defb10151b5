/* Running spinet's own commands for a lab. Their output is shown only if they fail. */
#ifndef SPINET_LAB_SPAWN_H
#define SPINET_LAB_SPAWN_H

#include "lab/lab.h"

/* Their argv[0]. One that gets to make a lab is not spinet, but a program that has run itself. */
#define SPAWNED_NAME "spinet-lab"

/* Stops at the first failure. */
int spawn_load(const struct lab *lab, const struct lab_config *config);

/* Tries every host, and minds no failure: a host need not have a node. */
void spawn_unload(const struct lab *lab);

/* `folder` has their files. */
int spawn_routers(const struct lab *lab, uint32_t hosts, const char *folder);

int spawn_delay_line(const struct lab *lab);

#endif
