/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One request to the node service, on a conduit of its own. */
#ifndef SPINET_NODE_REQUEST_H
#define SPINET_NODE_REQUEST_H

#include <spinet/function.h>

#include "base/conduit.h"

/* The kernel may take long to verify a function, and the service does one thing at a time. */
#define MANAGEMENT_TIMEOUT_MS 60000

/* Each takes the request. `report`, unless it is NULL, gets the result as text. */
int node_request_on(int conduit, struct letter *request, char **report);
int node_request(json_t *request, char **report);

/* The same for a "load", which starts the service if need be. It leaves the request. */
int node_request_load(json_t *request, char **report);

/*
 * Sends a function with a request, on a new conduit if `conduit` is negative. `details`, which may
 * be NULL, has more members for the request.
 */
int node_request_with(int conduit, const char *op, const char *name,
		      const struct spinet_function *function, json_t *details);

/* The same, and takes a file of the code that the engine runs. If that is negative, it is built. */
int node_request_with_code(int conduit, const char *op, const char *name,
			   const struct spinet_function *function, json_t *details, int code);

/* The job that a call is for, given the one that it names or NULL. Returns NULL for none. */
const char *job_or_own(const char *job);

#endif
