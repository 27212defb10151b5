/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A function as a shared object for this machine: what the socket engine and `spinet run` load. */
#ifndef SPINET_FUNCTION_SHARED_OBJECT_H
#define SPINET_FUNCTION_SHARED_OBJECT_H

#include <spinet/function.h>

/*
 * Gives a descriptor of a sealed file in memory: the shared object, with the function's parameters
 * as they are now. A shipped function needs no compiler.
 */
int function_build_shared_object(const struct spinet_function *function);

/* The same from a file that an earlier call gave, for other parameters and with no compiler. */
int function_adapt_shared_object(const struct spinet_function *function, int file);

enum flavour {
	FLAVOUR_DEBUG = 1,    /* not optimised */
	FLAVOUR_SANITIZE = 2, /* with ASan and UBSan, whose runtime the process must have */
};

/* The same with a set of those, for which any function needs the compiler. */
int function_build_flavour(const struct spinet_function *function, uint32_t flavours);

#endif
