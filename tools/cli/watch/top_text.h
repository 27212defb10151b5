/* The report of `spinet top`, for people. */
#ifndef SPINET_CLI_WATCH_TOP_TEXT_H
#define SPINET_CLI_WATCH_TOP_TEXT_H

#include "cli/json.h"

/* Leaves out the least busy rows that would take it over so many lines. */
void top_print(const json_t *report, size_t lines);

#endif
