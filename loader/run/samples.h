/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passing sample messages through a run's function, and timing its side of the node. */
#ifndef SPINET_RUN_SAMPLES_H
#define SPINET_RUN_SAMPLES_H

#include <internal/json.h>

#include "run/node.h"

/* The function is in its slot. Gives the report of spinet_function_time(). */
int samples_time(struct run_node *node, json_t **report);

#endif
