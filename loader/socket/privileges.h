/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Unverified code runs neither as root nor with a capability. */
#ifndef SPINET_SOCKET_PRIVILEGES_H
#define SPINET_SOCKET_PRIVILEGES_H

#include <stdbool.h>

bool privileges_are_held(void);

/*
 * Makes the process `nobody` if it is root, and gives up every capability for good. Capabilities
 * belong to a thread, so call it before any other thread starts.
 */
int privileges_drop(void);

#endif
