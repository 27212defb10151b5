/* A simulator's command line. README.md has its use. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <internal/cleanup.h>

#include "sim/agenda.h"

#define MOST_JOBS 1024

/* A schedule takes milliseconds: after this long, the runtime is in a loop. */
#define LONGEST_SCHEDULE_S 120

struct request {
	uint64_t first;
	uint64_t count;
	uint64_t jobs;
	bool replays;
	bool keeps_going;
};

static const char *program;
static uint64_t seed;

void give_up(void)
{
	fprintf(stderr, "seed %" PRIu64 " fails. Replay it: %s --seed %" PRIu64 " --trace\n", seed,
		program, seed);
	_exit(1);
}

static void take_signal(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): the process is lost anyway; the seed is not. */
	broken("the schedule ends with signal %d", number);
}

static uint64_t run_seed(uint64_t number)
{
	seed = number;
	alarm(LONGEST_SCHEDULE_S);
	schedule_run(number);
	return digest;
}

/* Another schedule runs in between, and must leave nothing behind. */
static void replay_seed(uint64_t number)
{
	const uint64_t first = run_seed(number);

	schedule_check_wiped();
	demand(run_seed(number + 1) != first, "the next seed has the same digest");
	demand(run_seed(number) == first, "a second run of the seed differs from the first");
}

static bool succeeds(pid_t child)
{
	int status = 0;

	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void run_from(const struct request *request, uint64_t *next)
{
	for (; *next < request->count; *next += request->jobs) {
		if (request->replays)
			replay_seed(request->first + *next);
		else
			run_seed(request->first + *next);
	}
}

/* A failure ends its process. So to keep going, each child leaves word of how far it has come. */
static bool run_job(const struct request *request, uint64_t job)
{
	if (!request->keeps_going) {
		run_from(request, &job);
		return true;
	}

	uint64_t *next = mmap(NULL, sizeof(*next), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	bool is_sound = true;

	demand(next != MAP_FAILED, "out of memory");
	for (*next = job; *next < request->count; *next += request->jobs) {
		const pid_t child = fork();

		if (child == 0) {
			run_from(request, next);
			exit(0);
		}
		is_sound &= succeeds(child);
	}
	return is_sound;
}

static bool run_jobs(const struct request *request)
{
	pid_t children[MOST_JOBS];
	bool is_sound = true;

	if (request->jobs == 1)
		return run_job(request, 0);
	for (uint64_t job = 0; job < request->jobs; job++) {
		children[job] = fork();
		if (children[job] == 0)
			exit(!run_job(request, job));
		if (children[job] < 0)
			perror("cannot start a job");
	}
	for (uint64_t job = 0; job < request->jobs; job++)
		is_sound &= succeeds(children[job]);
	return is_sound;
}

static bool read_number(const char *text, uint64_t *number)
{
	char *end = NULL;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && !errno;
}

static bool read_request(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "count", required_argument, NULL, 'c' },
		{ "jobs", required_argument, NULL, 'j' },
		{ "trace", no_argument, NULL, 't' },
		{ "twice", no_argument, NULL, 'r' },
		{ "keep-going", no_argument, NULL, 'k' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		uint64_t *number = option == 's' ? &request->first :
				   option == 'c' ? &request->count :
				   option == 'j' ? &request->jobs :
						   NULL;

		if (option == '?' || (number && !read_number(optarg, number)))
			return false;
		is_tracing |= option == 't';
		request->replays |= option == 'r';
		request->keeps_going |= option == 'k';
	}
	return optind == argc && request->count && request->jobs && request->jobs <= MOST_JOBS;
}

int main(int argc, char **argv)
{
	static const int fatal[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM };
	struct request request = { .first = 1, .count = 1, .jobs = 1 };

	program = argv[0];
	if (!read_request(argc, argv, &request)) {
		fprintf(stderr,
			"usage: %s [--seed FIRST] [--count N] [--jobs 1..%d] [--trace] [--twice] [--keep-going]\n",
			program, MOST_JOBS);
		return 2;
	}
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		signal(fatal[i], take_signal);
	if (!run_jobs(&request))
		return 1;
	printf("  SIM    %" PRIu64 " schedules from seed %" PRIu64 " %s\n", request.count,
	       request.first, request.replays ? "replay alike" : "keep every promise");
	return 0;
}
