/* What happened between two reports of a node's status, as the report of `spinet top`. */
#ifndef SPINET_CLI_WATCH_RATES_H
#define SPINET_CLI_WATCH_RATES_H

#include <stdbool.h>

#include "cli/json.h"

/* Connections come busiest first. Handlers' figures are null unless they were `timed`. */
json_t *rates_between(const json_t *before, const json_t *after, double seconds, bool timed);

#endif
