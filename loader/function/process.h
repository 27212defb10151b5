/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs another program, with no shell and for a bounded time. */
#ifndef SPINET_FUNCTION_PROCESS_H
#define SPINET_FUNCTION_PROCESS_H

#include <stdbool.h>

struct process_result {
	char *output; /* both of its streams, cut off if very long; the caller frees it */
	bool succeeded;
};

/* Fails if it cannot be started (-ENOENT if it is not on the PATH), or is killed as too slow. */
int process_run(const char *const *arguments, unsigned int seconds, struct process_result *result);

#endif
