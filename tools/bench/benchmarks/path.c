/* `loss` and `delay`: the goodput of one stream on a path that is not clean. */
#include "bench/row.h"
#include "bench/workloads/stream.h"
#include "bench/xdp/ceiling.h"

#define RING (4 * MIB)

struct path {
	const char *title;
	struct lab_faults faults;
	struct lab_link link;
	double floor; /* times TCP's goodput */
};

struct course {
	struct stream stream;
	struct stream_times times;
};

static void course_close(struct course *course)
{
	stream_close(&course->stream);
}

static int take_turn(struct contender *contender, void *shared)
{
	struct course *course = shared;

	course->stream.carrier = contender;
	if (streams_run(&course->stream, 1, course->times) < 0)
		return -1;
	return samples_add(&contender->series[0], course->stream.rate);
}

static int run_path(const struct bench *bench, const struct path *path)
{
	const struct lab_config config = { .topology.hosts = 2,
					   .faults = path->faults,
					   .link = path->link };
	const struct row row = {
		.title = path->title,
		.unit = "Gb/s",
		.higher_is_better = true,
		.floors = { { STATISTIC_MEDIAN, TCP_PEER, path->floor } },
	};
	const struct lab *nodes = labs_make_path(bench, NETWORK_NODES, &config);
	struct contender tcp = {
		.turn = take_turn,
		.lab = nodes ? labs_make_path(bench, NETWORK_WIRE, &config) : NULL,
	};
	SCOPED(contest_free) struct contest contest = {};
	SCOPED(course_close)
	struct course course = {
		.stream = { .from = 0, .to = 1, .ring = RING },
		.times = bench->quick ? (struct stream_times){ 20, 50 } :
					(struct stream_times){ 100, 250 },
	};

	if (!tcp.lab || stream_open(&course.stream, nodes) < 0)
		return -1;
	contest_add_spinet(&contest, nodes, take_turn);
	for (tcp.placement = ONE_CORE; tcp.placement <= THREADED; tcp.placement++)
		if (tcp.placement != ANY_CORE)
			tcp_add_default(&contest, &tcp);
	tcp.placement = TWO_CORES;
	tcp_add_cubic(&contest, &tcp);
	/* Loss can only take from what a clean link carries. The loop cannot fill a long path. */
	if (!path->link.delay_ns &&
	    ceiling_add(&contest, bench, 0, (struct errand){ ERRAND_GBPS, 1, RING }) < 0)
		return -1;
	return contest_run(&contest, bench, &course) < 0 ? -1 : row_report(bench, &row, &contest);
}

static int run_paths(const struct bench *bench, const struct path *paths, size_t count)
{
	for (size_t i = 0; i < (bench->quick ? 1 : count); i++)
		if (run_path(bench, &paths[i]) < 0)
			return -1;
	return 0;
}

static int run_loss(const struct bench *bench)
{
	static const struct path paths[] = {
		{ "1% loss each way", .faults = { .loss = 0.01, .seed = 1 }, .floor = 1 },
		{ "5% loss each way", .faults = { .loss = 0.05, .seed = 1 }, .floor = 1 },
	};

	return run_paths(bench, paths, ARRAY_SIZE(paths));
}

/* The cores set the pace on the first path. The second shows the window alone. */
static int run_delay(const struct bench *bench)
{
	static const struct path paths[] = {
		{ "2 ms round trip", .link.delay_ns = MILLISECOND_NS, .floor = 0.7 },
		{ "2 ms round trip, 1 Gb/s",
		  .link = { .delay_ns = MILLISECOND_NS, .rate = 1000000000 }, .floor = 0.7 },
	};

	return run_paths(bench, paths, ARRAY_SIZE(paths));
}

const struct benchmark loss_benchmark = { "loss", run_loss };
const struct benchmark delay_benchmark = { "delay", run_delay };
