/* Putting a host's interface under a bridge or a bond. */
#ifndef SPINET_TESTS_MASTERS_H
#define SPINET_TESTS_MASTERS_H

#include "support/command.h"

/* The master exists. It gets the host's addresses, its MAC address too. */
void move_under(uint32_t host, const char *master);

#endif
