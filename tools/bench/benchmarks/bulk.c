/* One large message: its rate, and the CPU time that it costs. */
#include "bench/pair.h"
#include "bench/row.h"
#include "bench/xdp/ceiling.h"

static const struct row rate = {
	.title = "32 MiB, MTU 1500",
	.unit = "Gb/s",
	.higher_is_better = true,
	.series = PAIR_RATE,
	.floors = { { STATISTIC_MEDIAN, TCP_PEER, 1 } },
	.aims = { { STATISTIC_MEDIAN, TCP_PEER, 2 }, { STATISTIC_MEDIAN, CEILING, 0.75 } },
};

static const struct row efficiency = {
	.title = "32 MiB, bytes for a CPU-second",
	.unit = "GB/CPU-s",
	.higher_is_better = true,
	.series = PAIR_EFFICIENCY,
	.floors = { { STATISTIC_MEDIAN, TCP_PEER, 1.5 } },
	.aims = { { STATISTIC_MEDIAN, TCP_PEER, 3 } },
};

static int run(const struct bench *bench)
{
	SCOPED(contest_free) struct contest contest = {};
	SCOPED(pair_close)
	struct pair pair = {
		.length = BULK_LENGTH,
		.span = BULK_LENGTH,
		.warm_ups = 1,
		.repeats = bench->quick ? 3 : 8,
		.counts_cpu = true,
	};

	if (pair_open(&pair, bench) < 0)
		return -1;
	pair_add_spinet(&contest, &pair);
	pair_add_tcp(&contest, &pair, 0, "");
	if (ceiling_add(&contest, bench, PAIR_RATE,
			(struct errand){ ERRAND_GBPS, 1, BULK_LENGTH }) < 0 ||
	    ceiling_add(&contest, bench, PAIR_EFFICIENCY,
			(struct errand){ ERRAND_GB_FOR_A_CPU_SECOND, 1, BULK_LENGTH }) < 0 ||
	    contest_run(&contest, bench, &pair) < 0 || row_report(bench, &rate, &contest) < 0)
		return -1;
	return row_report(bench, &efficiency, &contest);
}

const struct benchmark bulk_benchmark = { "bulk", run };
