/* Many senders and one receiver: what their sum loses, and how evenly they share. */
#include "bench/row.h"
#include "bench/workloads/stream.h"
#include "bench/xdp/ceiling.h"

#define SENDERS 16
#define RING	MIB

enum {
	SERIES_KEPT,
	SERIES_FAIRNESS,
	SERIES_SUM,
};

struct path {
	const char *text;
	struct lab_link link;
};

static const struct path paths[] = {
	{ "a 1 Gb/s link", { .rate = 1000000000 } },
	{ "a bare switch", {} },
};

static const struct row rows[] = {
	{ "sum over one sender's rate", "%", true, SERIES_KEPT,
	  .floors = { { STATISTIC_MEDIAN, NULL, 80 } } },
	{ "Jain's index", "index", true, SERIES_FAIRNESS,
	  .floors = { { STATISTIC_MEDIAN, NULL, 0.95 } } },
	{ "sum", "Gb/s", true, .series = SERIES_SUM },
};

struct crowd {
	struct stream streams[SENDERS];
	struct stream_times alone;
	struct stream_times together;
};

static void crowd_close(struct crowd *crowd)
{
	for (size_t i = 0; i < SENDERS; i++)
		stream_close(&crowd->streams[i]);
}

static int crowd_open(struct crowd *crowd, const struct bench *bench, const struct lab *nodes)
{
	crowd->alone =
		bench->quick ? (struct stream_times){ 20, 80 } : (struct stream_times){ 40, 120 };
	crowd->together =
		bench->quick ? (struct stream_times){ 50, 150 } : (struct stream_times){ 100, 400 };
	for (uint32_t i = 0; i < SENDERS; i++) {
		crowd->streams[i] = (struct stream){ .from = i, .to = SENDERS, .ring = RING };
		if (stream_open(&crowd->streams[i], nodes) < 0)
			return -1;
	}
	return 0;
}

static int take_turn(struct contender *contender, void *shared)
{
	struct crowd *crowd = shared;
	double rates[SENDERS];
	double sum = 0;
	double alone;

	for (size_t i = 0; i < SENDERS; i++)
		crowd->streams[i].carrier = contender;
	if (streams_run(crowd->streams, 1, crowd->alone) < 0)
		return -1;
	alone = crowd->streams[0].rate;
	if (streams_run(crowd->streams, SENDERS, crowd->together) < 0)
		return -1;
	for (size_t i = 0; i < SENDERS; i++) {
		rates[i] = crowd->streams[i].rate;
		sum += rates[i];
	}
	/* A sender that moved nothing alone must not make the sum look good. */
	if (samples_add(&contender->series[SERIES_KEPT], alone > 0 ? 100 * sum / alone : 0) < 0 ||
	    samples_add(&contender->series[SERIES_FAIRNESS], jain_index(rates, SENDERS)) < 0)
		return -1;
	return samples_add(&contender->series[SERIES_SUM], sum);
}

static int report(const struct bench *bench, const struct path *path, struct contest *contest)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct row row = rows[i];
		char title[80];

		snprintf(title, sizeof(title), "%d senders, %s: %s", SENDERS, path->text,
			 row.title);
		row.title = title;
		if (row_report(bench, &row, contest) < 0)
			return -1;
	}
	return 0;
}

static int run_path(const struct bench *bench, const struct path *path)
{
	const struct lab_config config = { .topology.hosts = SENDERS + 1, .link = path->link };
	const struct contender spinet = {
		.name = CONTEST_SPINET,
		.turn = take_turn,
		.lab = labs_make_path(bench, NETWORK_NODES, &config),
		.placement = ANY_CORE,
	};
	const struct contender tcp = {
		.turn = take_turn,
		.lab = spinet.lab ? labs_make_path(bench, NETWORK_WIRE, &config) : NULL,
		.placement = ANY_CORE,
	};
	SCOPED(contest_free) struct contest contest = {};
	SCOPED(crowd_close) struct crowd crowd = {};

	if (!tcp.lab || crowd_open(&crowd, bench, spinet.lab) < 0)
		return -1;
	contest_add(&contest, &spinet, "%s", machine_placement_text(spinet.placement));
	tcp_add_default(&contest, &tcp);
	if (path->link.rate)
		tcp_add_cubic(&contest, &tcp);
	else if (ceiling_add(&contest, bench, SERIES_SUM,
			     (struct errand){ ERRAND_GBPS, 1, SENDERS * RING }) < 0)
		return -1;
	return contest_run(&contest, bench, &crowd) < 0 ? -1 : report(bench, path, &contest);
}

static int run(const struct bench *bench)
{
	for (size_t i = 0; i < (bench->quick ? 1 : ARRAY_SIZE(paths)); i++)
		if (run_path(bench, &paths[i]) < 0)
			return -1;
	return 0;
}

const struct benchmark incast_benchmark = { "incast", run };
