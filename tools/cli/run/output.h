/*
 * An output that is put in place by a child, as the process that runs the handlers gives up the
 * right to. The child also cleans up if a sanitizer or a debugger ends that process. Each call
 * prints its own error, and returns the exit status.
 */
#ifndef SPINET_CLI_RUN_OUTPUT_H
#define SPINET_CLI_RUN_OUTPUT_H

#include <sys/types.h>

#include "cli/transfer/output.h"

struct run_output {
	struct output file;
	int conduit; /* to the child; -1 if the file is written in place */
	pid_t child;
};

int run_output_open(struct run_output *output, const char *path);
int run_output_publish(struct run_output *output);

/* For AUTO(run_output), on a variable that began with both descriptors -1. */
void cleanup_run_output(struct run_output *output);

#endif
