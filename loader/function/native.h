/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A function as a shared object for this machine: what the socket engine and `spinet run` load. */
#ifndef SPINET_FUNCTION_NATIVE_H
#define SPINET_FUNCTION_NATIVE_H

#include <spinet/function.h>

/*
 * Gives a descriptor of a sealed file in memory: the shared object, with the function's parameters
 * as they are now. A shipped function needs no compiler.
 */
int function_build_native(const struct spinet_function *function);

#endif
