/* Measures LogGP's parameters on two hosts, and holds the model against labs of up to 50. */
#include <math.h>
#include <sys/param.h>

#include "bench/application.h"
#include "bench/row.h"
#include "bench/xdp/programs.h"
#include "model/loggp.h"

#define MOST_HOSTS  50
#define QUICK_HOSTS 4
#define SHORT	    8
#define LONG	    (256 * KIB)
#define BURST	    32
#define REPEATS	    10

/* Against so long a way the hosts' work hardly counts, and they act at once as real ones do. */
#define DELAY_NS (2 * MILLISECOND_NS)

struct member {
	struct application application;
	const struct lab *lab;
	spinet_peer peers[MOST_HOSTS]; /* of those that it has connected to */
	struct spinet_group *group;
	uint32_t group_size;
	uint32_t undelivered; /* its sends whose last event is still to be read */
};

struct trial;
typedef int exercise(const struct trial *trial);

struct trial {
	struct member *members;
	spinet_peer echo;
	exercise *work;
	uint32_t hosts;
	uint64_t bytes;
	bool is_delayed;
};

/* ---- What is timed: until the last host has the data. One thread plays every host. ---- */

static int post(struct member *member, uint64_t bytes)
{
	struct application *application = &member->application;

	return application_check(
		application,
		spinet_receive(application->endpoint, application->buffer, bytes, NULL),
		"post a receive");
}

static int send_to(struct member *member, spinet_peer peer, uint64_t bytes, bool more)
{
	SPINET_OPTIONS(spinet_send_options, options, .more = more);
	struct application *application = &member->application;

	member->undelivered++;
	return application_check(application,
				 spinet_send(application->endpoint, peer,
					     application->buffer + LONG, bytes, &options),
				 "send");
}

static int await(struct member *member, uint32_t messages)
{
	int error = 0;

	for (uint32_t i = 0; i < messages && !error; i++)
		error = application_await(&member->application, SPINET_EVENT_RECEIVED,
					  WAIT_POLLING);
	return error;
}

static int connect_once(struct member *members, uint32_t from, uint32_t to)
{
	spinet_peer *peer = &members[from].peers[to];

	return *peer ? 0 : application_connect(&members[from].application, to, peer);
}

static int pass(const struct trial *trial, uint32_t from, uint32_t to, uint32_t count)
{
	struct member *members = trial->members;
	int error = connect_once(members, from, to);

	for (uint32_t i = 0; i < count && !error; i++)
		error = post(&members[to], trial->bytes);
	for (uint32_t i = 0; i < count && !error; i++)
		error = send_to(&members[from], members[from].peers[to], trial->bytes,
				i + 1 < count);
	return error;
}

static int one_way(const struct trial *trial)
{
	return pass(trial, 0, 1, 1) < 0 ? -1 : await(&trial->members[1], 1);
}

static int burst(const struct trial *trial)
{
	return pass(trial, 0, 1, BURST) < 0 ? -1 : await(&trial->members[1], BURST);
}

static int ping_pong_on_hosts(const struct trial *trial)
{
	return one_way(trial) < 0 || pass(trial, 1, 0, 1) < 0 ? -1 : await(trial->members, 1);
}

static int ping_pong_in_handlers(const struct trial *trial)
{
	struct member *first = trial->members;

	if (post(first, trial->bytes) < 0 || send_to(first, trial->echo, trial->bytes, false) < 0)
		return -1;
	return await(first, 1);
}

typedef uint32_t parent_finder(uint32_t host);

static uint32_t binomial_parent(uint32_t host)
{
	return host & (host - 1);
}

static uint32_t wide_parent(uint32_t host)
{
	return (host - 1) / LOGGP_ALLREDUCE_RADIX;
}

/* Level by level, so that the thread never waits at one host while another could send. */
static int cross_tree(const struct trial *trial, parent_finder *parent_of, bool is_upward)
{
	uint32_t depths[MOST_HOSTS] = { 0 };
	uint32_t deepest = 0;
	int error = 0;

	for (uint32_t host = 1; host < trial->hosts; host++) {
		depths[host] = depths[parent_of(host)] + 1;
		deepest = MAX(deepest, depths[host]);
	}
	for (uint32_t level = 0; level < deepest; level++) {
		const uint32_t depth = is_upward ? deepest - level : level + 1;

		for (uint32_t host = 1; host < trial->hosts && !error; host++) {
			if (depths[host] == depth)
				error = is_upward ? pass(trial, host, parent_of(host), 1) :
						    pass(trial, parent_of(host), host, 1);
		}
		for (uint32_t host = 1; host < trial->hosts && !error; host++) {
			if (depths[host] == depth)
				error = await(&trial->members[is_upward ? parent_of(host) : host],
					      1);
		}
	}
	return error;
}

static int broadcast_on_hosts(const struct trial *trial)
{
	return cross_tree(trial, binomial_parent, false);
}

static int allreduce_on_hosts(const struct trial *trial)
{
	parent_finder *tree = trial->bytes > LOGGP_LONGEST_SHORT ? binomial_parent : wide_parent;

	return cross_tree(trial, tree, true) < 0 ? -1 : cross_tree(trial, tree, false);
}

/* The receives are persistent, so that only the root's process has a call to make. */
static int broadcast_in_handlers(const struct trial *trial)
{
	SPINET_OPTIONS(spinet_send_options, options, .tag = 1);
	struct member *root = trial->members;
	int error = 0;

	for (uint32_t host = 1; host < trial->hosts && !error; host++)
		error = connect_once(root, 0, host);
	root->undelivered++;
	if (!error)
		error = application_check(&root->application,
					  spinet_broadcast(root->application.endpoint,
							   root->peers + 1, trial->hosts - 1,
							   root->application.buffer, trial->bytes,
							   &options, NULL),
					  "broadcast");
	for (uint32_t host = 1; host < trial->hosts && !error; host++)
		error = application_await(&trial->members[host].application, SPINET_EVENT_ARRIVED,
					  WAIT_POLLING);
	return error;
}

static int allreduce_in_handlers(const struct trial *trial)
{
	spinet_operation started[MOST_HOSTS];

	for (uint32_t host = 0; host < trial->hosts; host++) {
		const struct member *member = &trial->members[host];

		started[host] = spinet_group_allreduce(
			member->group, member->application.buffer + LONG,
			member->application.buffer, trial->bytes, SPINET_SUM, SPINET_INT64, NULL);
	}
	for (uint32_t host = 0; host < trial->hosts; host++) {
		const struct member *member = &trial->members[host];

		if (application_check(&member->application,
				      spinet_group_wait(member->group, started[host],
							BENCH_PATIENCE_S * SECOND_NS),
				      "allreduce") < 0)
			return -1;
	}
	return 0;
}

/* ---- Timing it ---- */

static int settle(const struct trial *trial)
{
	for (struct member *member = trial->members; member < trial->members + trial->hosts;
	     member++) {
		for (; member->undelivered; member->undelivered--) {
			if (application_await(&member->application, SPINET_EVENT_DELIVERED,
					      WAIT_POLLING) < 0)
				return -1;
		}
	}
	return 0;
}

static int turn(struct contender *contender, void *shared)
{
	const struct trial *trial = shared;

	for (uint32_t i = 0; i <= REPEATS / (trial->is_delayed ? 4 : 1); i++) {
		const uint64_t start_ns = now_ns();

		if (trial->work(trial) < 0 ||
		    (i &&
		     samples_add(contender->series, (double)(now_ns() - start_ns) / 1000) < 0) ||
		    settle(trial) < 0)
			return -1;
	}
	return 0;
}

static int time_trial(const struct bench *bench, struct trial *trial, struct contest *contest)
{
	contest_add(contest, &(struct contender){ .name = CONTEST_SPINET, .turn = turn },
		    "one core");
	return contest_run(contest, bench, trial);
}

static int median_of(const struct bench *bench, struct trial trial, exercise *work, uint64_t bytes,
		     double *median)
{
	SCOPED(contest_free) struct contest contest = {};

	trial.work = work;
	trial.bytes = bytes;
	if (time_trial(bench, &trial, &contest) < 0)
		return -1;
	*median = samples_summarize(contest.contenders->series, false).median;
	return 0;
}

static int report_parameter(const struct bench *bench, const char *name, double value)
{
	SCOPED(contest_free) struct contest contest = {};

	if (contest_add_figure(&contest, CONTEST_SPINET, ROLE_SPINET, value,
			       "from medians on one core") < 0)
		return -1;
	return row_report(bench, &(struct row){ .title = name, .unit = "us" }, &contest);
}

/* One way is 2o + L, and a round trip through an echo 2o + 2L. */
static int measure_machine(const struct bench *bench, const struct trial *trial,
			   struct loggp *machine)
{
	double short_way;
	double long_way;
	double round_trip;
	double many;

	if (median_of(bench, *trial, one_way, SHORT, &short_way) < 0 ||
	    median_of(bench, *trial, ping_pong_in_handlers, SHORT, &round_trip) < 0 ||
	    median_of(bench, *trial, one_way, LONG, &long_way) < 0 ||
	    median_of(bench, *trial, burst, SHORT, &many) < 0)
		return -1;
	*machine = (struct loggp){ .latency = fmin(fmax(round_trip - short_way, 0), short_way),
				   .gap = fmax(many - short_way, 0) / (BURST - 1),
				   .per_byte = fmax(long_way - short_way, 0) / (LONG - SHORT) };
	machine->overhead = (short_way - machine->latency) / 2;
#define REPORT_PARAMETER(name, field) || report_parameter(bench, name, machine->field) < 0
	return false EACH_MEASURED(REPORT_PARAMETER) ? -1 : 0;
}

static int compare(const struct bench *bench, struct trial trial, const struct loggp *machine,
		   enum pattern pattern, bool in_handlers)
{
	static exercise *const works[PATTERNS][2] = {
		{ ping_pong_on_hosts, ping_pong_in_handlers },
		{ broadcast_on_hosts, broadcast_in_handlers },
		{ allreduce_on_hosts, allreduce_in_handlers },
	};
	const struct question question = { pattern, in_handlers, !trial.is_delayed, trial.hosts,
					   trial.bytes };
	SCOPED(contest_free) struct contest contest = {};
	char title[80];

	snprintf(title, sizeof(title), "%s of %u B, %u hosts%s, %s", pattern_name(pattern),
		 (uint32_t)trial.bytes, trial.hosts, trial.is_delayed ? " 2 ms apart" : "",
		 in_handlers ? "in handlers" : "by their processes");
	trial.work = works[pattern][in_handlers];
	if (time_trial(bench, &trial, &contest) < 0 ||
	    contest_add_figure(&contest, "model", ROLE_REFERENCE, loggp_predict(machine, &question),
			       "a prediction, not a measurement") < 0)
		return -1;
	return row_report(bench, &(struct row){ .title = title, .unit = "us" }, &contest);
}

/* ---- The hosts ---- */

static int join(void *argument)
{
	struct member *member = argument;
	SPINET_OPTIONS(spinet_group_options, options, .id = member->group_size);
	struct lab_address addresses[MOST_HOSTS];
	const char *names[MOST_HOSTS];
	IN_HOST const int previous = lab_enter(member->lab, member->application.host);

	if (previous < 0)
		return previous;
	for (uint32_t i = 0; i < member->group_size; i++) {
		addresses[i] = lab_host_address(i);
		names[i] = addresses[i].ipv4_text;
	}
	return application_check(&member->application,
				 spinet_group_open(member->application.endpoint, names,
						   member->group_size, &options, &member->group),
				 "join a group");
}

static int join_all(struct member *members, uint32_t hosts)
{
	struct task tasks[MOST_HOSTS];
	uint32_t started = 0;
	int error = 0;

	for (; started < hosts && !error; started += !error) {
		members[started].group_size = hosts;
		tasks[started] = (struct task){ .work = join,
						.argument = &members[started],
						.placement = ANY_CORE };
		error = task_start(&tasks[started]);
	}
	while (started > 0)
		error |= task_join(&tasks[--started]);
	return error;
}

static int open_member(const struct lab *lab, uint32_t host, struct member *member)
{
	SPINET_OPTIONS(spinet_receive_options, options, .tag = 1, .persistent = true);
	struct application *application = &member->application;

	*member = (struct member){ .lab = lab };
	if (application_open(application, lab, host, 2 * LONG) < 0)
		return -1;
	return application_check(
		application,
		spinet_receive(application->endpoint, application->buffer, LONG, &options),
		"post a receive");
}

static int prepare(const struct lab *lab, uint32_t hosts, struct trial *trial)
{
	SPINET_OPTIONS(spinet_attach_options, options, .endpoint = "echo");
	AUTO_FUNCTION struct spinet_function *echo = NULL;
	char address[64];

	for (uint32_t host = 0; host < hosts; host++) {
		if (open_member(lab, host, &trial->members[host]) < 0)
			return -1;
	}
	snprintf(address, sizeof(address), "%s/echo", lab_host_address(1).ipv4_text);
	if (spinet_function_open("echo", NULL, &echo) < 0 ||
	    programs_attach(lab, 1, "echo", echo, &options) < 0 ||
	    spinet_connect(trial->members->application.endpoint, address, &trial->echo) < 0)
		return bench_fail("%s", spinet_error());
	return 0;
}

static int compare_all(const struct bench *bench, struct trial trial, const struct loggp *machine)
{
	int error = join_all(trial.members, trial.hosts);

	for (trial.bytes = SHORT; trial.bytes <= (trial.is_delayed ? SHORT : 64 * KIB) && !error;
	     trial.bytes *= 8 * KIB) {
		for (uint32_t i = trial.hosts == 2 ? 0 : 2; i < 2 * PATTERNS && !error; i++)
			error = compare(bench, trial, machine, i / 2, i % 2);
	}
	return error;
}

/* The lab with no delay comes first, and gives the parameters. */
static int run_lab(const struct bench *bench, uint64_t delay_ns, struct loggp *machine)
{
	static const uint32_t sizes[] = { 2, QUICK_HOSTS, 16, MOST_HOSTS };
	static struct member members[MOST_HOSTS];
	const uint32_t hosts = bench->quick ? QUICK_HOSTS : MOST_HOSTS;
	const struct lab *lab = labs_make_path(
		bench, NETWORK_NODES,
		&(struct lab_config){ .topology.hosts = hosts, .link.delay_ns = delay_ns });
	struct trial trial = { .members = members, .hosts = 2, .is_delayed = delay_ns > 0 };
	int error = lab ? prepare(lab, hosts, &trial) : -1;

	if (!error && !delay_ns)
		error = measure_machine(bench, &trial, machine);
	machine->latency += (double)delay_ns / 1000;
	for (size_t i = 0; i < ARRAY_SIZE(sizes) && sizes[i] <= hosts && !error; i++) {
		trial.hosts = sizes[i];
		error = compare_all(bench, trial, machine);
	}
	for (uint32_t host = 0; host < hosts; host++)
		application_close(&members[host].application);
	return error;
}

static int run(const struct bench *bench)
{
	struct loggp machine = { 0 };

	return run_lab(bench, 0, &machine) < 0 ? -1 : run_lab(bench, DELAY_NS, &machine);
}

const struct benchmark model_benchmark = { "model", run };
