/* State by field name, for people. */
#ifndef SPINET_CLI_PRINT_STATE_H
#define SPINET_CLI_PRINT_STATE_H

#include "cli/print.h"

/* Prints a report's "state" and "connections". */
void cli_print_state(json_t *report);

#endif
