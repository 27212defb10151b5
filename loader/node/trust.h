/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The options of a load that say whom the node trusts. */
#ifndef SPINET_NODE_TRUST_H
#define SPINET_NODE_TRUST_H

#include <internal/json.h>
#include <spinet/node.h>

/* Adds them to the request: the service reads no files and looks no names up. */
int trust_describe(const struct spinet_load_options *options, json_t *request);

#endif
