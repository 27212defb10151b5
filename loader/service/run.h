/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The node service's entry. */
#ifndef SPINET_SERVICE_RUN_H
#define SPINET_SERVICE_RUN_H

#include <sys/un.h>

/* Serves the socket at `address` until the node ends. It returns in the last to serve. */
int service_run(int listener, const struct sockaddr_un *address);

#endif
