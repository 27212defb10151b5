/* `spinet bench --report DIR`: the rows as JSON, as tables in Markdown, and as plots. */
#ifndef SPINET_BENCH_REPORT_H
#define SPINET_BENCH_REPORT_H

#include <jansson.h>

/* Makes the folder if need be, and fails now if the report could not be written there later. */
int report_prepare(const char *folder);

int report_write(const char *folder, json_t *rows);

#endif
