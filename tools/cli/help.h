#ifndef SPINET_CLI_HELP_H
#define SPINET_CLI_HELP_H

#include <stdio.h>

#include "cli/cli.h"

/* `path` is the words that lead to the command: "spinet lab up". */
void cli_print_help(FILE *stream, const struct cli_command *command, const char *path);

#endif
