/* A tracer's lines and runs, each as one line of standard output. */
#ifndef SPINET_CLI_WATCH_RECORD_H
#define SPINET_CLI_WATCH_RECORD_H

#include <spinet/trace.h>

void record_print_text(const struct spinet_trace_record *record);
void record_print_json(const struct spinet_trace_record *record);

#endif
