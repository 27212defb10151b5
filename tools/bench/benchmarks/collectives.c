/* Collectives on eight hosts, beside Open MPI's. Each member is a thread. */
#include <sched.h>

#include "bench/application.h"
#include "bench/workloads/crowd.h"
#include "bench/workloads/drill.h"
#include "bench/workloads/ranks.h"
#include "bench/xdp/ceiling.h"

#define PATIENCE_NS (BENCH_PATIENCE_S * SECOND_NS)

_Static_assert(2 * DRILL_CASES <= CONTEST_MOST_SERIES, "each case has two series");

struct member {
	struct drill drill;
	struct application application;
	struct spinet_group *group;
	struct cluster *cluster;
};

struct cluster {
	const struct bench *bench;
	const struct lab *lab;
	struct tcp_labs tcp_labs;
	struct contender *contender; /* whose turn it is; its method is an enum waiting */
	struct member members[DRILL_HOSTS];
};

static spinet_operation start(struct member *member, const struct drill_case *what, uint32_t root)
{
	struct drill *drill = &member->drill;

	if (what->kind == DRILL_BARRIER)
		return spinet_group_barrier(member->group, NULL);
	if (what->kind == DRILL_BROADCAST)
		return spinet_group_broadcast(member->group, drill->output, what->length, root,
					      NULL);
	return spinet_group_allreduce(
		member->group, drill->input, drill->output, what->length, SPINET_SUM,
		what->kind == DRILL_SUM_OF_DOUBLES ? SPINET_DOUBLE : SPINET_INT64, NULL);
}

static int call(struct drill *drill, const struct drill_case *what, uint32_t root)
{
	struct member *member = (struct member *)drill;
	const bool polls = member->cluster->contender->method == WAIT_POLLING;
	const spinet_operation collective = start(member, what, root);
	const uint64_t deadline_ns = now_ns() + PATIENCE_NS;
	int error;

	while ((error = spinet_group_wait(member->group, collective, polls ? 0 : PATIENCE_NS)) ==
		       -ETIMEDOUT &&
	       now_ns() < deadline_ns)
		sched_yield();
	return application_check(&member->application, error, "finish a collective");
}

static int keep(struct drill *drill, uint32_t series, double value, uint64_t bytes)
{
	(void)bytes;
	return samples_add(&((struct member *)drill)->cluster->contender->series[series], value);
}

static int join(struct member *member)
{
	SPINET_OPTIONS(spinet_group_options, options, .timeout_ns = PATIENCE_NS);
	struct application *own = &member->application;
	IN_HOST const int previous = lab_enter(member->cluster->lab, own->host);
	struct lab_address addresses[DRILL_HOSTS];
	const char *list[DRILL_HOSTS];

	for (uint32_t host = 0; host < DRILL_HOSTS; host++) {
		addresses[host] = lab_host_address(host);
		list[host] = addresses[host].ipv4_text;
	}
	if (previous < 0)
		return previous;
	return application_check(
		own, spinet_group_open(own->endpoint, list, DRILL_HOSTS, &options, &member->group),
		"join the group");
}

/* One that fails leaves the group, which ends the others' work too. */
static int take_part(void *argument)
{
	struct member *member = argument;
	const int error = join(member) < 0 ? -1 : drill_run(&member->drill);

	spinet_group_close(take_pointer(&member->group));
	return error;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	struct cluster *cluster = shared;
	struct task tasks[DRILL_HOSTS];
	uint32_t started = 0;
	int error = 0;

	cluster->contender = contender;
	while (started < DRILL_HOSTS && !error) {
		tasks[started] = (struct task){ .work = take_part,
						.argument = &cluster->members[started],
						.placement = contender->placement,
						.party = started };
		error = task_start(&tasks[started]);
		started += !error;
	}
	while (started)
		error |= task_join(&tasks[--started]);
	return error;
}

static int mpi_turn(struct contender *contender, void *shared)
{
	const struct cluster *cluster = shared;

	return crowd_run(cluster->bench, contender);
}

static int open_cluster(struct cluster *cluster, bool has_mpi)
{
	cluster->lab = labs_make(cluster->bench, NETWORK_NODES, DRILL_HOSTS);
	if (!cluster->lab ||
	    (has_mpi && ranks_make_labs(cluster->bench, DRILL_HOSTS, &cluster->tcp_labs) < 0))
		return -1;
	for (uint32_t host = 0; host < DRILL_HOSTS; host++) {
		struct member *member = &cluster->members[host];

		if (application_open(&member->application, cluster->lab, host, 2 * DRILL_LONGEST) <
		    0)
			return -1;

		uint8_t *buffer = member->application.buffer;

		member->cluster = cluster;
		member->drill = (struct drill){ host,	cluster->bench->quick,
						buffer, buffer + DRILL_LONGEST,
						call,	keep };
	}
	return 0;
}

static void close_cluster(struct cluster *cluster)
{
	for (uint32_t host = 0; host < DRILL_HOSTS; host++)
		application_close(&cluster->members[host].application);
}

static void add_contenders(struct contest *contest, const struct cluster *cluster, bool has_mpi)
{
	static const struct {
		enum placement placement;
		enum waiting waiting;
	} settings[] = { { TWO_CORES, WAIT_POLLING },
			 { TWO_CORES, WAIT_SLEEPING },
			 { THREADED, WAIT_SLEEPING } };
	struct contender own = { .name = CONTEST_SPINET, .turn = spinet_turn, .lab = cluster->lab };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		own.placement = settings[i].placement;
		own.method = settings[i].waiting;
		contest_add(contest, &own, "%s, %s", machine_placement_text(own.placement),
			    own.method == WAIT_POLLING ? "yielding" : "sleeping");
	}
	if (has_mpi)
		crowd_add(contest, &cluster->tcp_labs, mpi_turn, true);
}

static int report(const struct cluster *cluster, struct contest *contest, uint32_t index,
		  bool has_mpi)
{
	const bool is_long = drill_cases[index].length == DRILL_LONGEST;
	struct row row = { drill_cases[index].title, "us", .series = index };
	char title[64];

	if (has_mpi) {
		crowd_judge(&row, contest, is_long);
		row.floors[0] = (struct floor){ STATISTIC_MEDIAN, CROWD_PEER, is_long ? 1 : 0.5 };
	}
	if (row_report(cluster->bench, &row, contest) < 0)
		return -1;
	snprintf(title, sizeof(title), "%s: CPU time", row.title);
	row = (struct row){ title, "us", .series = DRILL_CASES + index };
	return row_report(cluster->bench, &row, contest);
}

/* The fewest messages that can do it: one down each edge of a tree, and for most one up. */
static int add_ceilings(struct contest *contest, const struct bench *bench)
{
	for (uint32_t index = 0; index < DRILL_CASES; index++) {
		const struct drill_case *what = &drill_cases[index];
		const uint32_t ways = what->kind == DRILL_BROADCAST ? 1 : 2;
		const struct errand time = { ERRAND_US, ways * (DRILL_HOSTS - 1),
					     what->length ? what->length : 1 };
		const struct errand cpu = { ERRAND_CPU_US, time.messages, time.length };

		if (ceiling_add(contest, bench, index, time) < 0 ||
		    ceiling_add(contest, bench, DRILL_CASES + index, cpu) < 0)
			return -1;
	}
	return 0;
}

static int run(const struct bench *bench)
{
	const bool has_mpi = ranks_can_run(KIND_OPENMPI);
	SCOPED(close_cluster) struct cluster cluster = { .bench = bench };
	SCOPED(contest_free) struct contest contest = {};

	if (open_cluster(&cluster, has_mpi) < 0)
		return -1;
	add_contenders(&contest, &cluster, has_mpi);
	if (add_ceilings(&contest, bench) < 0 || contest_run(&contest, bench, &cluster) < 0)
		return -1;
	for (uint32_t index = 0; index < DRILL_CASES; index++)
		if (report(&cluster, &contest, index, has_mpi) < 0)
			return -1;
	return 0;
}

const struct benchmark collectives_benchmark = { "collectives", run };
