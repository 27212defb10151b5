/* One message to eight hosts, down a tree. */
#include "bench/application.h"
#include "bench/content.h"
#include "bench/workloads/cases.h"
#include "bench/workloads/crowd.h"
#include "bench/workloads/ranks.h"
#include "bench/workloads/relay.h"
#include "bench/xdp/ceiling.h"

struct size {
	const char *name; /* on MPI's side */
	uint64_t length;
	uint32_t warm_ups;
	uint32_t repeats;
	struct row row;
};

static const struct size sizes[] = {
	{ .name = BROADCAST_SHORT_NAME,
	  .length = BROADCAST_SHORT,
	  .warm_ups = 20,
	  .repeats = 200,
	  .row = { "8 B to 8 hosts", "us", .floors = { { STATISTIC_MEDIAN, TCP_PEER, 0.5 } } } },
	{ .name = BROADCAST_LONG_NAME,
	  .length = BROADCAST_LONG,
	  .warm_ups = 2,
	  .repeats = 3,
	  .row = { "4 MiB to 8 hosts", "us", .floors = { { STATISTIC_MEDIAN, TCP_PEER, 1 } } } },
};

struct cluster {
	struct application applications[RELAY_HOSTS];
	spinet_peer peers[RELAY_RECEIVERS];
	const struct lab *lab;
	struct tcp_labs tcp_labs;
	struct relay_job job;
	bool has_mpi;
	struct bench for_mpi; /* with the name of the size */
};

static int open_cluster(struct cluster *cluster, const struct bench *bench)
{
	const struct lab *lab = labs_make(bench, NETWORK_NODES, RELAY_HOSTS);
	struct application *origin = &cluster->applications[0];

	if (!lab || ranks_make_labs(bench, RELAY_HOSTS, &cluster->tcp_labs) < 0)
		return -1;
	for (uint32_t host = 0; host < RELAY_HOSTS; host++) {
		cluster->job.buffers[host] = content_alloc(BROADCAST_LONG);
		if (!cluster->job.buffers[host] ||
		    application_open(&cluster->applications[host], lab, host, BROADCAST_LONG) < 0 ||
		    (host > 0 && application_connect(origin, host, &cluster->peers[host - 1]) < 0))
			return -1;
	}
	cluster->lab = lab;
	content_fill(cluster->job.buffers[0], BROADCAST_LONG);
	content_fill(origin->buffer, BROADCAST_LONG);
	return 0;
}

static void close_cluster(struct cluster *cluster)
{
	for (uint32_t host = 0; host < RELAY_HOSTS; host++) {
		application_close(&cluster->applications[host]);
		free(cluster->job.buffers[host]);
	}
}

static int post_receives(struct cluster *cluster)
{
	for (uint32_t host = 1; host < RELAY_HOSTS; host++) {
		struct application *to = &cluster->applications[host];

		if (spinet_receive(to->endpoint, to->buffer, cluster->job.length, NULL) < 0)
			return application_check(to, -1, "post a receive");
	}
	return 0;
}

/* Returns the nanoseconds until every host had it. */
static int64_t broadcast_once(struct cluster *cluster)
{
	struct application *hosts = cluster->applications;
	const uint64_t length = cluster->job.length;
	uint64_t start_ns;
	uint64_t took_ns;

	if (post_receives(cluster) < 0)
		return -1;
	start_ns = now_ns();
	if (spinet_broadcast(hosts[0].endpoint, cluster->peers, RELAY_RECEIVERS, hosts[0].buffer,
			     length, NULL, NULL) < 0)
		return application_check(&hosts[0], -1, "broadcast");
	for (uint32_t host = 1; host < RELAY_HOSTS; host++)
		if (application_await(&hosts[host], SPINET_EVENT_RECEIVED, WAIT_SLEEPING) < 0)
			return -1;
	took_ns = now_ns() - start_ns;

	if (application_await(&hosts[0], SPINET_EVENT_DELIVERED, WAIT_SLEEPING) < 0)
		return -1;
	for (uint32_t host = 1; host < RELAY_HOSTS; host++)
		if (content_check_and_clear(hosts[host].buffer, hosts[0].buffer, length) < 0)
			return -1;
	return (int64_t)took_ns;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	struct cluster *cluster = shared;

	for (uint32_t i = 0; i < cluster->job.warm_ups + cluster->job.repeats; i++) {
		const int64_t took_ns = broadcast_once(cluster);

		if (took_ns < 0 || (i >= cluster->job.warm_ups &&
				    samples_add(&contender->series[0], (double)took_ns / 1000) < 0))
			return -1;
	}
	return 0;
}

static int tcp_turn(struct contender *contender, void *shared)
{
	const struct cluster *cluster = shared;

	return relay_take_turn(contender, &cluster->job);
}

static int mpi_turn(struct contender *contender, void *shared)
{
	const struct cluster *cluster = shared;

	return crowd_run(&cluster->for_mpi, contender);
}

static int run_size(const struct bench *bench, struct cluster *cluster, const struct size *size)
{
	struct contender tcp = { .turn = tcp_turn };
	struct row row = size->row;
	SCOPED(contest_free) struct contest contest = {};

	cluster->for_mpi.name = size->name;
	cluster->job.length = size->length;
	cluster->job.warm_ups = bench->quick ? size->warm_ups / 2 : size->warm_ups;
	cluster->job.repeats = bench->quick ? size->repeats / 2 : size->repeats;
	contest_add_spinet(&contest, cluster->lab, spinet_turn);
	for (tcp.placement = ONE_CORE; tcp.placement <= THREADED; tcp.placement++)
		tcp_add_contenders(&contest, &cluster->tcp_labs, &tcp, "");
	if (cluster->has_mpi)
		crowd_add(&contest, &cluster->tcp_labs, mpi_turn, !bench->quick);
	if (ceiling_add(&contest, bench, 0,
			(struct errand){ ERRAND_US, RELAY_RECEIVERS, size->length }) < 0 ||
	    contest_run(&contest, bench, cluster) < 0)
		return -1;
	if (cluster->has_mpi)
		crowd_judge(&row, &contest, size->length == BROADCAST_LONG);
	return row_report(bench, &row, &contest);
}

static int run(const struct bench *bench)
{
	SCOPED(close_cluster)
	struct cluster cluster = { .has_mpi = ranks_can_run(KIND_OPENMPI), .for_mpi = *bench };

	if (open_cluster(&cluster, bench) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (run_size(bench, &cluster, &sizes[i]) < 0)
			return -1;
	return 0;
}

const struct benchmark broadcast_benchmark = { "broadcast", run };
