/* The job-management paper's experiment: Slurm gives slots to jobs that search for a DES key. */
#include <inttypes.h>
#include <math.h>
#include <spawn.h>
#include <sys/wait.h>

#include "bench/labs.h"
#include "bench/output/timeline.h"
#include "bench/row.h"
#include "cli/executables.h"

/* A well-known example of DES, whose key is 133457799bbcdff1. This is that key's number. */
#define PLAIN  "plain=0x0123456789abcdef"
#define CIPHER "cipher=0x85e813540f0ab405"
#define KEY    UINT64_C(0x12695bc9b7b7f8)

#define KEYS_A_SECOND 1024

/* The paper's jobs took 120 s, and came every 5 s. */
#define ARRIVALS_A_JOB 24

static const uint32_t slots[] = { 2, 3, 5 };

enum {
	SERIES_RUNNING,
	SERIES_SEARCHING,
};

struct experiment {
	const struct bench *bench;
	char searcher[PATH_MAX];
	uint32_t seconds;
	struct timeline timeline;
};

static FILE *open_in(const struct bench *bench, const char *name, const char *mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", bench->folder, name);

	FILE *file = fopen(path, mode);

	if (!file)
		cli_note("cannot open %s: %s", path, strerror(errno));
	return file;
}

/* Each job's range has the key at another place. */
static int write_plan(const struct experiment *experiment)
{
	const uint64_t keys = (uint64_t)experiment->seconds * KEYS_A_SECOND;
	unsigned short seed[3] = { 1, 2, 3 };
	double arrival = 0;
	AUTO_FCLOSE FILE *file = open_in(experiment->bench, "plan", "we");

	for (uint32_t i = 0; file && i < experiment->timeline.count; i++) {
		arrival -= log(1 - erand48(seed)) * experiment->seconds / ARRIVALS_A_JOB;
		fprintf(file, "%.0f " PLAIN " " CIPHER " %" PRIu64 " %" PRIu64 "\n", arrival * 1e6,
			KEY - (uint64_t)nrand48(seed) % keys, keys);
	}
	return file && fflush(file) == 0 ? 0 : -1;
}

static int run_cluster(const struct experiment *experiment, const struct lab *lab)
{
	const char *searcher = experiment->searcher;
	char numbers[ARRAY_SIZE(slots) + 1][12];
	char script[PATH_MAX + 32];
	const char *words[ARRAY_SIZE(slots) + 6] = { script, lab->name, experiment->bench->folder,
						     searcher };
	int status = 0;
	pid_t pid;

	snprintf(script, sizeof(script), "%.*s/../../share/spinet/bench-jobs",
		 (int)(strrchr(searcher, '/') - searcher), searcher);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		snprintf(numbers[i], sizeof(numbers[i]), "%u",
			 i ? slots[i - 1] : experiment->seconds);
		words[4 + i] = numbers[i];
	}
	errno = posix_spawn(&pid, script, NULL, NULL, (char *const *)words, environ);
	if (errno || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return bench_fail_errno("cannot run %s", script);
	return status ? bench_fail("the jobs did not all run") : 0;
}

static int read_job(const struct bench *bench, uint32_t number, double zero, struct timed_job *job)
{
	char name[16];
	char text[512] = "";
	char *next = text;

	snprintf(name, sizeof(name), "%u.out", number);

	AUTO_FCLOSE FILE *file = open_in(bench, name, "re");

	if (!file || !fread(text, 1, sizeof(text) - 1, file))
		return bench_fail("job %u has no output", number + 1);
	job->host = (uint32_t)strtoul(next, &next, 10);
	job->began = strtod(next, &next) - zero;
	job->staged = strtod(next, &next) - zero;
	job->ended = strtod(next, &next) - zero;
	if (strtoull(next, &next, 16) != KEY || strcmp(next, "\n") != 0 ||
	    job->host >= ARRAY_SIZE(slots))
		return bench_fail("job %u did not find the key alone, but says: %s", number + 1,
				  text);
	return 0;
}

static int read_timeline(const struct bench *bench, struct timeline *timeline)
{
	AUTO_FCLOSE FILE *file = open_in(bench, "submitted", "re");
	char line[64];
	double zero = 0;

	for (uint32_t i = 0; i < timeline->count; i++) {
		if (!file || !fgets(line, sizeof(line), file))
			return bench_fail("job %u was not submitted", i + 1);
		zero = i ? zero : strtod(line, NULL);
		timeline->jobs[i].submitted = strtod(line, NULL) - zero;
		if (read_job(bench, i, zero, &timeline->jobs[i]) < 0)
			return -1;
	}
	return timeline_assign_lanes(timeline);
}

static int take_turn(struct contender *contender, void *shared)
{
	struct experiment *experiment = shared;
	const struct bench *bench = experiment->bench;
	struct timeline *timeline = &experiment->timeline;
	double running = 0;

	if (write_plan(experiment) < 0 || run_cluster(experiment, contender->lab) < 0 ||
	    read_timeline(bench, timeline) < 0 ||
	    (bench->timeline && timeline_draw(timeline, contender->setting, bench->timeline) < 0))
		return -1;

	const double percent = timeline_lanes(timeline) * timeline_span(timeline) / 100;

	for (uint32_t i = 0; i < timeline->count; i++)
		running += timeline->jobs[i].ended - timeline->jobs[i].began;
	if (samples_add(&contender->series[SERIES_RUNNING], running / percent) < 0)
		return -1;
	return samples_add(&contender->series[SERIES_SEARCHING],
			   timeline->count * experiment->seconds / percent);
}

static bool can_run(struct experiment *experiment)
{
	if (access("/usr/sbin/slurmctld", X_OK) < 0 || access("/usr/sbin/slurmd", X_OK) < 0)
		cli_note(
			"jobs is left out: it needs Debian's slurmctld and slurmd, or tools/with-schedulers");
	else if (!cli_find_part("bench", "keysearch", experiment->searcher))
		cli_note("jobs is left out: bench-keysearch has not been built; run make");
	else
		return true;
	return false;
}

static int run(const struct bench *bench)
{
	static const struct row rows[] = {
		{ "slots running a job (the paper: 81 to 86%)", "%", true, SERIES_RUNNING,
		  .floors = { { STATISTIC_MEDIAN, NULL, 90 } } },
		{ "slots searching, without stage-in", "%", true, .series = SERIES_SEARCHING },
	};
	struct experiment experiment = {
		.bench = bench,
		.seconds = bench->quick ? 1 : 8,
		.timeline = { .slots = slots,
			      .hosts = ARRAY_SIZE(slots),
			      .count = bench->quick ? 8 : TIMELINE_MOST_JOBS },
	};
	struct bench once = *bench;
	SCOPED(contest_free) struct contest contest = {};

	if (!can_run(&experiment))
		return 0;
	if (bench->timeline && timeline_check_path(bench->timeline) < 0)
		return -1;

	const struct contender cluster = { .name = CONTEST_SPINET,
					   .turn = take_turn,
					   .lab = labs_make(bench, NETWORK_NODES,
							    ARRAY_SIZE(slots)),
					   .placement = ANY_CORE };

	once.rounds = 1;
	contest_add(&contest, &cluster,
		    "%u jobs of %u s under Slurm, on nodes with 2, 3 and 5 slots",
		    experiment.timeline.count, experiment.seconds);
	if (!cluster.lab || contest_run(&contest, &once, &experiment) < 0)
		return -1;
	return row_report(bench, &rows[0], &contest) < 0 ? -1 :
							   row_report(bench, &rows[1], &contest);
}

const struct benchmark jobs_benchmark = { "jobs", run };
