/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Unverified code in this process: a function's shared object, and the conditions that it runs
 * under. */
#ifndef SPINET_SOCKET_SHARED_OBJECT_H
#define SPINET_SOCKET_SHARED_OBJECT_H

#include <stddef.h>

#include "internal/runtime.h"
#include "socket/privileges.h"

struct shared_object;

/*
 * Loads what function_build_shared_object() made, binds it to the runtime's calls, and sets the
 * handlers of `function`. The caller keeps `file`. Refuses while the process is root or has a
 * capability.
 */
int shared_object_open(int file, struct process_function *function, struct shared_object **object);
void shared_object_close(struct shared_object *object);

/* Writes "FILE:LINE" for an address of code, and says whether it lies in this object. */
bool shared_object_locate(const struct shared_object *object, uintptr_t address, char *text,
			  size_t size);

#endif
