/* A row: one quantity of a finished contest, judged against its floors. */
#ifndef SPINET_BENCH_ROW_H
#define SPINET_BENCH_ROW_H

#include "bench/contest.h"
#include "cli/json.h"

#define ROW_MOST_FLOORS 4

enum statistic {
	STATISTIC_NONE,
	STATISTIC_MEDIAN,
	STATISTIC_P99,
};

/* spinet's figure must be as good as `limit` times the peer's or, with no peer, as `limit`. */
struct floor {
	enum statistic statistic;
	const char *peer;
	double limit;
};

struct row {
	const char *title; /* the `case` in JSON */
	const char *unit;
	bool higher_is_better;
	uint32_t series;
	struct floor floors[ROW_MOST_FLOORS];
	struct floor aims[ROW_MOST_FLOORS]; /* these mark the speed limit */
};

/* Returns NULL if it fails. docs/benchmarks.md lists the keys. */
json_t *row_build(const char *benchmark, const struct row *row, struct contest *contest);

/* Hands a row to the supervisor. */
int row_send(const struct bench *bench, const json_t *json);

/* Does both. */
int row_report(const struct bench *bench, const struct row *row, struct contest *contest);

#endif
