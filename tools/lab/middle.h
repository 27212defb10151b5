/* The XDP program on a lab's ports. The calling thread must be in the middle's namespace. */
#ifndef SPINET_LAB_MIDDLE_H
#define SPINET_LAB_MIDDLE_H

#include "internal/cleanup.h"
#include "lab/lab.h"
#include "lab/layout.h"

/* The ids of the attached program's maps; 0 for one that it does not use. */
struct middle_maps {
	uint32_t ports;
	uint32_t state;
	uint32_t delay_line;
};

/* Nothing is pinned: the ports hold the program, and the program holds its maps. */
int middle_attach(const struct lab_config *config);
struct middle_maps middle_find_maps(void);

/* Gives the kernel a moment to free the maps, once the ports are gone. */
void middle_await_release(const struct middle_maps *maps);

/* Returns NULL after saying why. */
struct middle_state *middle_map_state(const struct middle_maps *maps);
void middle_unmap_state(struct middle_state *state);
DEFINE_CLEANUP(struct middle_state *, middle_unmap_state)

#endif
