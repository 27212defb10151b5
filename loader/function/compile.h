/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From C to an object. */
#ifndef SPINET_FUNCTION_COMPILE_H
#define SPINET_FUNCTION_COMPILE_H

#include "function/compiler.h"

struct compilation {
	char *object;
	size_t size;
	char *warnings; /* NULL if there were none */
};

/* `program`, the compiler, may be NULL. The caller frees both of the result's pointers. */
int compile_function(const char *path, const char *program, struct compilation *result);

/* Its steps, for whoever compiles the same source another way. `extra` may be NULL. */
int compile_write_headers(const struct compiler *compiler);
int compile_translate(const struct compiler *compiler, const char *path, const char *const *flags,
		      const char *extra, const char *output, struct process_result *result);

/* diagnostics.c: fails with the first errors in clang's output, and keeps all of it as the log. */
int diagnostics_fail(const char *path, const char *output);

/* The warnings in clang's output, which the caller frees; NULL if there are none. */
char *diagnostics_warnings(const char *path, const char *output);

#endif
