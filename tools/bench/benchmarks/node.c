/* What a node costs while it does nothing, and how long it takes to set up. */
#include <fcntl.h>
#include <sys/wait.h>

#include "bench/footprint.h"
#include "bench/labs.h"
#include "bench/row.h"

/* The service gets a moment to finish what the last command began. */
#define SETTLE_US 100000
#define IDLE_US	  300000

enum {
	SERIES_MEMORY,
	SERIES_CPU,
	SERIES_LOAD,
	SERIES_ATTACH
};

#define AT_MOST(limit) .floors = { { STATISTIC_MEDIAN, NULL, (limit) } }

static const struct row rows[] = {
	{ "idle memory beside heaps", "MiB", .series = SERIES_MEMORY, AT_MOST(32) },
	{ "idle CPU time", "us/s", .series = SERIES_CPU, AT_MOST(0) },
	{ "spinet load", "ms", .series = SERIES_LOAD, AT_MOST(1000) },
	{ "spinet attach", "ms", .series = SERIES_ATTACH, AT_MOST(1000) },
};

static _Noreturn void become_command(const struct lab *lab, const char *const *words)
{
	const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (lab_become_host(lab, 0) < 0)
		_exit(CLI_FAILURE);
	if (nowhere >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0)
		execv(lab->binary, (char *const *)words);
	_exit(cli_fail("cannot run %s: %s", lab->binary, strerror(errno)));
}

/* The whole command, as a user waits for it. A service forked here would share our pages. */
static int run_command(const struct lab *lab, const char *const *words, struct samples *times)
{
	const uint64_t start_ns = now_ns();
	const pid_t pid = fork();
	int status = 0;

	if (pid == 0)
		become_command(lab, words);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return bench_fail_errno("cannot run spinet %s", words[1]);
	if (status != 0)
		return bench_fail("n0: spinet %s failed", words[1]);
	return times ? samples_add(times, (double)(now_ns() - start_ns) / 1e6) : 0;
}

static int measure_idle(pid_t service, struct samples *series)
{
	clockid_t clock;
	uint64_t used_ns;
	uint64_t bytes;

	errno = clock_getcpuclockid(service, &clock);
	if (errno)
		return bench_fail_errno("cannot read the CPU time of the node service");
	usleep(SETTLE_US);
	used_ns = machine_clock_ns(clock);
	usleep(IDLE_US);
	used_ns = machine_clock_ns(clock) - used_ns;

	/* This also fails if the service has ended, and so only seemed idle. */
	if (footprint_measure(service, &bytes) < 0 ||
	    samples_add(&series[SERIES_MEMORY], (double)bytes / MIB) < 0)
		return -1;
	return samples_add(&series[SERIES_CPU], (double)used_ns * 1000 / IDLE_US);
}

static int take_turn(struct contender *contender, void *shared)
{
	static const char *const load[] = {
		"spinet", "load", LAB_INTERFACE, "--engine", "native", NULL,
	};
	static const char *const attach[] = {
		"spinet", "attach", "count", "count", "--endpoint", "default", NULL,
	};
	static const char *const unload[] = { "spinet", "unload", NULL };
	const struct lab *lab = contender->lab;
	pid_t service;

	(void)shared;
	if (run_command(lab, load, &contender->series[SERIES_LOAD]) < 0 ||
	    run_command(lab, attach, &contender->series[SERIES_ATTACH]) < 0)
		return -1;
	service = footprint_service(lab, 0);
	if (service < 0 || measure_idle(service, contender->series) < 0)
		return -1;
	return run_command(lab, unload, NULL);
}

static int run(const struct bench *bench)
{
	const struct contender node = {
		.name = CONTEST_SPINET,
		.turn = take_turn,
		.lab = labs_make(bench, NETWORK_WIRE, 2),
		.placement = ANY_CORE,
	};
	SCOPED(contest_free) struct contest contest = {};

	contest_add(&contest, &node, "one interface, `count` attached");
	if (!node.lab || contest_run(&contest, bench, NULL) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (row_report(bench, &rows[i], &contest) < 0)
			return -1;
	return 0;
}

const struct benchmark node_benchmark = { "node", run };
