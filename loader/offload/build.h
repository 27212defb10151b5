/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From a function's source to bytecode that a NIC takes. */
#ifndef SPINET_OFFLOAD_BUILD_H
#define SPINET_OFFLOAD_BUILD_H

#include "function/load.h"
#include "offload/program.h"

struct offload_build {
	struct object object;
	struct offload_code code;
	size_t first; /* the place of the code in the object */
	struct offload_review review;
};

/*
 * Compiles it with its parameters as they are set now. The error says, line by line, all that a NIC
 * cannot do. Call offload_build_clear() after a failure too.
 */
int offload_build(const struct spinet_function *function, struct offload_build *build);
void offload_build_clear(struct offload_build *build);
#define AUTO_OFFLOAD_BUILD __attribute__((cleanup(offload_build_clear)))

/* Its steps: compile.c opens the object, and refusal.c words the errors. */
int offload_compile(const struct spinet_function *function, struct object *object);
int offload_check_declarations(const struct spinet_function *function);
int offload_refuse(const struct offload_build *build);

#endif
