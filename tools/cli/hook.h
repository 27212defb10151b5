/* How a node sits on an interface's XDP hook, for people. */
#ifndef SPINET_CLI_HOOK_H
#define SPINET_CLI_HOOK_H

#include "cli/json.h"

/* A line about a report's interface, or nothing if its engine has no hook. */
void cli_print_hook(const char *prefix, const json_t *interface);

#endif
