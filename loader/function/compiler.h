/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* clang, and a temporary folder for it to work in. */
#ifndef SPINET_FUNCTION_COMPILER_H
#define SPINET_FUNCTION_COMPILER_H

#include <stddef.h>

#include "function/process.h"

struct compiler {
	const char *program;
	char *folder;
	char found[16];
};

#define AUTO_COMPILER __attribute__((cleanup(compiler_close)))

/* With a NULL `program`, it takes the first clang on the PATH that is new enough. */
int compiler_open(struct compiler *compiler, const char *program);
void compiler_close(struct compiler *compiler);

/* Files in the folder. The caller frees the path, which is NULL if memory is short. */
char *compiler_path(const struct compiler *compiler, const char *name);
int compiler_write(const struct compiler *compiler, const char *name, const void *bytes,
		   size_t size);

/* The arguments are those of several lists. Each list ends with NULL, and so does `lists`. */
int compiler_run(const struct compiler *compiler, const char *const *const *lists,
		 struct process_result *result);

#define ARGUMENTS(...)	    ((const char *const[]){ __VA_ARGS__, NULL })
#define ARGUMENT_LISTS(...) ((const char *const *const[]){ __VA_ARGS__, NULL })

/* The caller frees it. NULL if memory is short. */
char *join_text(const char *first, const char *second, const char *third);

#endif
