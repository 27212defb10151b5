/* The result of `spinet run`, for people. */
#ifndef SPINET_CLI_RUN_REPORT_H
#define SPINET_CLI_RUN_REPORT_H

#include "cli/print.h"

cli_printer run_print_report;

#endif
