/* Rows as text for people. */
#ifndef SPINET_BENCH_TABLE_H
#define SPINET_BENCH_TABLE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#define TABLE_MISSED "MISSED"

/* For "%.*f": as many decimals as show three digits or more. */
int table_decimals(double figure);

/* Whether a reference of this name is XDP with no spinet in it. */
bool table_is_ceiling(const char *name);

/* Whether the row's spinet is the worse of the two. */
bool table_loses_to(const json_t *row, const json_t *details);

/* A line for each floor and aim of the row: what it asks, and whether it is met. */
void table_print_verdicts(FILE *file, const json_t *row, const char *prefix);

/* The rows of one benchmark. */
void table_print_rows(json_t *rows);

/* How many floors and aims were met, and which were not. */
void table_print_floors(json_t *rows);

#endif
