/* Runs a benchmark in a child process, so that its labs are removed however it ends. */
#ifndef SPINET_BENCH_SUPERVISE_H
#define SPINET_BENCH_SUPERVISE_H

#include "bench/bench.h"
#include "cli/json.h"

/*
 * Appends to `rows` those that it finished. A signal that would end the caller does so once the
 * labs are gone.
 */
int bench_supervise(const struct benchmark *benchmark, const struct bench *outline, json_t *rows);

#endif
