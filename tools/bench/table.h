/* Rows as text for people. */
#ifndef SPINET_BENCH_TABLE_H
#define SPINET_BENCH_TABLE_H

#include <jansson.h>

/* The rows of one benchmark. */
void table_print_rows(json_t *rows);

/* How many floors were met, and which were not. */
void table_print_floors(json_t *rows);

#endif
