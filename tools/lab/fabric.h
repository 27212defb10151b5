/* The XDP program on a lab's ports. The calling thread must be in the fabric's namespace. */
#ifndef SPINET_LAB_FABRIC_H
#define SPINET_LAB_FABRIC_H

#include "internal/cleanup.h"
#include "lab/lab.h"
#include "lab/layout.h"

/* The ids of the attached program's maps; 0 for one that it does not use. */
struct fabric_maps {
	uint32_t ports;
	uint32_t state;
	uint32_t delay_line;
};

/* Nothing is pinned: the ports hold the program, and the program holds its maps. */
int fabric_attach(const struct lab_config *config);
struct fabric_maps fabric_find_maps(void);

/* Gives the kernel a moment to free the maps, once the ports are gone. */
void fabric_await_release(const struct fabric_maps *maps);

/* Returns NULL after saying why. */
struct fabric_state *fabric_map_state(const struct fabric_maps *maps);
void fabric_unmap_state(struct fabric_state *state);
DEFINE_CLEANUP(struct fabric_state *, fabric_unmap_state)

#endif
