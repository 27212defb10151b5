#ifndef SPINET_FABRIC_PICTURE_H
#define SPINET_FABRIC_PICTURE_H

#include "fabric/topology.h"

/* Draws a topology as SVG, on standard output. */
void topology_draw(const struct topology *topology, const char *title);

#endif
