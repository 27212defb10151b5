/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The node service: the slow path of a node. It is in no packet's way. */
#ifndef SPINET_SERVICE_RUN_H
#define SPINET_SERVICE_RUN_H

/* Serves the listening socket, which is at `path`, until the node is unloaded. Once in a process.
 */
int service_run(int listener, const char *path);

#endif
