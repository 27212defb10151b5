/* What a node service holds in the kernel. Other labs share the machine, so totals say nothing. */
#ifndef SPINET_TESTS_HOLDINGS_H
#define SPINET_TESTS_HOLDINGS_H

#include "support/bed.h"

#define MOST_HOLDINGS 1024

struct holdings {
	size_t descriptors;
	size_t count;
	struct holding {
		bool is_map; /* or a program */
		uint32_t id;
	} objects[MOST_HOLDINGS];
};

/* Its programs and maps, with the maps that those programs use and the programs in those maps. */
struct holdings holdings_of(uint32_t host);

/* The kernel frees them a little after their last use. */
size_t count_unreleased(const struct holdings *holdings);
void await_released(const struct holdings *holdings);

/* Those in a host's network namespace. */
size_t count_processes_on(uint32_t host);

#endif
