/* What each member does in a turn of `collectives`. spinet's side and MPI's both run this code. */
#ifndef SPINET_BENCH_DRILL_H
#define SPINET_BENCH_DRILL_H

#include "bench/bench.h"

#define DRILL_HOSTS   8
#define DRILL_LONGEST (4 * MIB)
#define DRILL_CASES   6

enum drill_kind {
	DRILL_BARRIER,
	DRILL_BROADCAST,
	DRILL_SUM_OF_INTEGERS, /* an allreduce */
	DRILL_SUM_OF_DOUBLES,
};

struct drill_case {
	const char *title;
	enum drill_kind kind;
	uint64_t length;
};

/* Case N has its times in series N, and its CPU time in series DRILL_CASES + N. */
extern const struct drill_case drill_cases[DRILL_CASES];

struct drill {
	uint32_t rank;
	bool quick;
	void *input; /* both of DRILL_LONGEST bytes; a broadcast uses `output` */
	void *output;

	/* Runs one collective to its end. */
	int (*call)(struct drill *drill, const struct drill_case *what, uint32_t root);
	/* For rank 0 only: keeps a sample, for which so many bytes have crossed its link. */
	int (*keep)(struct drill *drill, uint32_t series, double value, uint64_t bytes);
};

int drill_run(struct drill *drill);

#endif
