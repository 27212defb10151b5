/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The parts of a checkup. `status` is the node's, or NULL if there is none. */
#ifndef SPINET_CHECKUP_PARTS_H
#define SPINET_CHECKUP_PARTS_H

#include <string.h>

#include <internal/checkup.h>
#include <spinet/node.h>

#include "service/link.h"

static inline bool checkup_expects(const struct checkup *checkup, const char *engine)
{
	return strcmp(checkup->engine, engine) == 0;
}

/* checkup.c. Adds spinet_error(), which has the form "INTERFACE: WHAT; FIX", as a failure. */
void checkup_add_error(struct checkup *checkup, const char *name);

/* host.c */
void checkup_host(struct checkup *checkup);
void checkup_socket_buffers(struct checkup *checkup);

/* node.c. Gives the status, which the caller owns. */
json_t *checkup_node(struct checkup *checkup);

/* interface.c */
void checkup_interface(struct checkup *checkup, const char *name, const json_t *status);

/* driver.c */
void checkup_driver(struct checkup *checkup, const struct link_facts *facts, bool has_node,
		    bool is_loaded);
void checkup_offloads(struct checkup *checkup, const struct link_facts *facts, bool has_vlans);

#endif
