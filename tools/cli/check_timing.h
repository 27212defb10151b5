/* The part of `spinet check` that times a function. */
#ifndef SPINET_CLI_CHECK_TIMING_H
#define SPINET_CLI_CHECK_TIMING_H

#include <spinet/function.h>

#include "cli/json.h"

/*
 * Sets the report's "timing", or its "timing_error": a function that fails the samples may still be
 * sound. After timing `in_process`, this process has no privilege.
 */
void check_add_timing(json_t *report, const struct spinet_function *function, bool in_process);
void check_print_timing(const json_t *report, bool in_process);

#endif
