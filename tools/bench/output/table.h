/* Rows as text for people. */
#ifndef SPINET_BENCH_TABLE_H
#define SPINET_BENCH_TABLE_H

#include <jansson.h>
#include <stdio.h>

double table_number(const json_t *object, const char *key);

/* A line for each floor and aim of the row: what it asks, and whether it is met. */
void table_print_verdicts(FILE *file, const json_t *row, const char *prefix);

/* The rows of one benchmark. */
void table_print_rows(json_t *rows);

/* How many floors and aims were met, and which were not. */
void table_print_floors(json_t *rows);

#endif
