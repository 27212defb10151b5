/* From C to an object. */
#ifndef SPINET_FUNCTION_COMPILE_H
#define SPINET_FUNCTION_COMPILE_H

#include <stddef.h>

struct compilation {
	char *object;
	size_t size;
	char *warnings; /* NULL if there were none */
};

/* `program`, the compiler, may be NULL. The caller frees both of the result's pointers. */
int compile_function(const char *path, const char *program, struct compilation *result);

/* diagnostics.c: fails with the first errors in clang's output, and keeps all of it as the log. */
int diagnostics_fail(const char *path, const char *output);

/* The warnings in clang's output, which the caller frees; NULL if there are none. */
char *diagnostics_warnings(const char *path, const char *output);

#endif
