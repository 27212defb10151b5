/* Rows as bars. */
#ifndef SPINET_BENCH_PLOT_H
#define SPINET_BENCH_PLOT_H

#include <jansson.h>
#include <stdio.h>

/* Writes SVG: a chart for each row, each to its own scale, with its floors and aims below. */
void plot_draw(FILE *file, json_t *rows);

#endif
