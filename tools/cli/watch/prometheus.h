/* A node's status in Prometheus's text format. The names of the metrics are for good. */
#ifndef SPINET_CLI_WATCH_PROMETHEUS_H
#define SPINET_CLI_WATCH_PROMETHEUS_H

#include "cli/json.h"

void prometheus_print(json_t *status);

#endif
