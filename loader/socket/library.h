/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Unverified code in this process: a native function, and the conditions that it runs under. */
#ifndef SPINET_SOCKET_LIBRARY_H
#define SPINET_SOCKET_LIBRARY_H

#include <stddef.h>

#include "socket/privileges.h"
#include "socket/runtime.h"

struct library;

/*
 * Loads what function_build_native() made, binds it to the runtime's calls, and sets the handlers
 * of `function`. The caller keeps `file`. Refuses while the process is root or has a capability.
 */
int library_open(int file, struct native_function *function, struct library **library);
void library_close(struct library *library);

/* Writes "FILE:LINE" for an address of code, and says whether it lies in this library. */
bool library_locate(const struct library *library, uintptr_t address, char *text, size_t size);

#endif
