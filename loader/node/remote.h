/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A request to the service of this node or of another. */
#ifndef SPINET_NODE_REMOTE_H
#define SPINET_NODE_REMOTE_H

#include "base/conduit.h"

/*
 * Between nodes a request and its reply are messages of JSON, of up to this length. They go from an
 * endpoint whose name only an administrator can have, to one of the other service's own.
 */
#define LONGEST_REMOTE_LETTER (1U << 20)
#define STEWARD_ENDPOINT      "~steward"
#define ADMIN_ENDPOINT_PREFIX "~admin."

/* Takes the request. `host` is "HOST[:PORT]" or NULL. The caller owns the result, which may be
 * NULL. */
int node_request_at(const char *host, json_t *request, json_t **result);

#endif
