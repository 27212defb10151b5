/* The sweep for people: a line for each row. */
#ifndef SPINET_BENCH_PKTGEN_TABLE_H
#define SPINET_BENCH_PKTGEN_TABLE_H

#include <jansson.h>

void pktgen_print_rows(json_t *rows);

#endif
