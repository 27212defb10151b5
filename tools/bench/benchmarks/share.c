/* What a TCP stream keeps of a slow link when another stream joins it: spinet's, or TCP's. */
#include "bench/row.h"
#include "bench/workloads/stream.h"

#define RING MIB

static const struct lab_config config = {
	.topology.hosts = 3,
	.link = { .rate = 500000000, .delay_ns = MILLISECOND_NS / 2 },
};

enum {
	INCUMBENT, /* TCP, from the host that has no node */
	RIVAL,
	STREAMS,
};

struct rivals {
	struct stream streams[STREAMS];
	struct stream_times times;
};

static void rivals_close(struct rivals *rivals)
{
	for (size_t i = 0; i < STREAMS; i++)
		stream_close(&rivals->streams[i]);
}

static int take_turn(struct contender *contender, void *shared)
{
	struct rivals *rivals = shared;

	rivals->streams[RIVAL].carrier = contender;
	if (streams_run(rivals->streams, STREAMS, rivals->times) < 0)
		return -1;
	for (size_t i = 0; i < STREAMS; i++)
		if (samples_add(&contender->series[i],
				100 * rivals->streams[i].rate * 1e9 / (double)config.link.rate) < 0)
			return -1;
	return 0;
}

static int report(const struct bench *bench, const char *congestion, struct contest *contest)
{
	char title[80];
	struct row row = { title, "%", true, INCUMBENT,
			   .floors = { { STATISTIC_MEDIAN, NULL, 30 } } };

	snprintf(title, sizeof(title), "the part of 500 Mb/s that TCP (%s) keeps beside each",
		 congestion);
	if (row_report(bench, &row, contest) < 0)
		return -1;
	row = (struct row){ title, "%", true, .series = RIVAL };
	snprintf(title, sizeof(title), "the part of 500 Mb/s that each gets beside TCP (%s)",
		 congestion);
	return row_report(bench, &row, contest);
}

static int run_beside(const struct bench *bench, const struct lab *lab, const char *congestion,
		      struct rivals *rivals)
{
	const struct contender spinet = {
		.name = CONTEST_SPINET, .turn = take_turn, .lab = lab, .placement = ANY_CORE
	};
	const struct contender tcp = {
		.name = TCP_PEER,
		.role = ROLE_PEER,
		.turn = take_turn,
		.lab = lab,
		.placement = ANY_CORE,
		.congestion = congestion,
	};
	SCOPED(contest_free) struct contest contest = {};

	contest_add(&contest, &spinet, "%s", machine_placement_text(spinet.placement));
	contest_add(&contest, &tcp, "%s, %s", congestion, machine_placement_text(tcp.placement));
	rivals->streams[INCUMBENT].carrier = &contest.contenders[1];
	return contest_run(&contest, bench, rivals) < 0 ? -1 : report(bench, congestion, &contest);
}

static int run(const struct bench *bench)
{
	const struct lab *lab = labs_make_path(bench, NETWORK_SERVER, &config);
	SCOPED(rivals_close)
	struct rivals rivals = {
		.streams[INCUMBENT] = { .from = 0, .to = 2, .ring = RING },
		.streams[RIVAL] = { .from = 1, .to = 2, .ring = RING },
		.times = bench->quick ? (struct stream_times){ 50, 100 } :
					(struct stream_times){ 300, 700 },
	};

	if (!lab || stream_open(&rivals.streams[INCUMBENT], NULL) < 0 ||
	    stream_open(&rivals.streams[RIVAL], lab) < 0 ||
	    run_beside(bench, lab, tcp_default_congestion(), &rivals) < 0)
		return -1;
	if (bench->quick || strcmp(tcp_default_congestion(), TCP_CUBIC) == 0)
		return 0;
	return run_beside(bench, lab, TCP_CUBIC, &rivals);
}

const struct benchmark share_benchmark = { "share", run };
