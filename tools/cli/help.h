#ifndef SPINET_CLI_HELP_H
#define SPINET_CLI_HELP_H

#include <stdio.h>

#include "cli/cli.h"

/* Every command has it. */
extern const struct cli_option cli_help_option;

/* `path` is the words that lead to the command: "spinet lab up". */
void cli_print_help(FILE *stream, const struct cli_command *command, const char *path);

#endif
