/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Functions: building and checking them. */
#ifndef SPINET_FUNCTION_H
#define SPINET_FUNCTION_H

#include <spinet/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spinet_function;

struct spinet_function_options {
	size_t size;
	const char *compiler; /* default: the first clang, 14 or newer, on the PATH */
};

/*
 * Opens a shipped function by name, or a path: C source, which is compiled, or an object. It is
 * checked to use nothing but the handler API. Needs no privilege.
 */
int spinet_function_open(const char *name_or_path, const struct spinet_function_options *options,
			 struct spinet_function **function);
void spinet_function_close(struct spinet_function *function);

/* What the compiler warned of while the function was opened, or NULL. It ends with no newline. */
const char *spinet_function_warnings(const struct spinet_function *function);

/* Sets a parameter from "KEY=VALUE". The error names the parameters, or the values, that exist. */
int spinet_function_set(struct spinet_function *function, const char *assignment);

/*
 * Writes the object, with the parameters as they are set now. The file appears under its name only
 * when it is whole.
 */
int spinet_function_save(const struct spinet_function *function, const char *path);

/* Links it with the runtime and has the running kernel verify it. Needs root, but no node. */
int spinet_function_verify(const struct spinet_function *function);

/*
 * The same for the engine "offload": compiles its source for a NIC, and applies the driver's rules
 * too. The error lists each line that cannot be offloaded. Needs no such NIC.
 */
int spinet_function_verify_offload(const struct spinet_function *function);

/* Its handlers, declarations, parameters and state, as JSON text that the caller frees. */
int spinet_function_describe(const struct spinet_function *function, char **json);

/* The name of the shipped function number `index`, or NULL after the last. */
const char *spinet_shipped_function(size_t index);

#ifdef __cplusplus
}
#endif

#endif
