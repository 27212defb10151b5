#include "bench/supervise.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "bench/labs.h"
#include "internal/folder.h"
#include "lab/interruptions.h"

#define SET_UP_LIMIT_MS (120 * 1000)
#define ROUND_LIMIT_MS	(30 * 1000)

/* A lab that is being made holds SIGTERM back until its nodes have loaded. */
#define TERM_LIMIT_MS (30 * 1000)

static _Noreturn void work(const struct benchmark *benchmark, const struct bench *bench,
			   const struct interruptions *interruptions)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	interruptions_allow(interruptions);
	_exit(benchmark->run(bench) < 0 ? CLI_FAILURE : CLI_SUCCESS);
}

static off_t size_of_rows(const struct bench *bench)
{
	struct stat status = {};

	fstat(fileno(bench->rows), &status);
	return status.st_size;
}

/* A sweep has as many rows as its user asks for, so a new row earns more time. */
static int poll_while_rows_come(const struct bench *bench, struct pollfd *watched, nfds_t count,
				int limit_ms)
{
	off_t size;
	int ready;

	do {
		size = size_of_rows(bench);
		ready = (int)TEMP_FAILURE_RETRY(poll(watched, count, limit_ms));
	} while (ready == 0 && size_of_rows(bench) > size);
	return ready;
}

/* Returns 0 once the worker has ended by itself. The signal is not read, so it stays pending. */
static int watch(const struct bench *bench, int pidfd, const sigset_t *interruptions)
{
	const int limit_ms = SET_UP_LIMIT_MS + (int)bench->rounds * ROUND_LIMIT_MS;
	AUTO_CLOSE int signals = signalfd(-1, interruptions, SFD_CLOEXEC);
	struct pollfd watched[] = { { .fd = pidfd, .events = POLLIN },
				    { .fd = signals, .events = POLLIN } };

	if (pidfd < 0 || signals < 0 ||
	    poll_while_rows_come(bench, watched, ARRAY_SIZE(watched), limit_ms) < 0)
		return bench_fail_errno("cannot watch the benchmark %s", bench->name);
	if (watched[1].revents)
		return bench_fail("interrupted; cleaning up after %s", bench->name);
	if (!watched[0].revents)
		return bench_fail("%s gave no row in %d s; is the machine busy?", bench->name,
				  limit_ms / 1000);
	return 0;
}

static void end_worker(pid_t pid, int pidfd)
{
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	kill(pid, SIGTERM);
	if (pidfd < 0 || TEMP_FAILURE_RETRY(poll(&ended, 1, TERM_LIMIT_MS)) <= 0)
		kill(pid, SIGKILL);
}

static int reap(const struct bench *bench, pid_t pid, const sigset_t *interruptions)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	const int error = watch(bench, pidfd, interruptions);
	int status = 0;

	if (error)
		end_worker(pid, pidfd);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return bench_fail_errno("cannot learn how %s ended", bench->name);
	if (error)
		return error;
	if (WIFSIGNALED(status))
		return bench_fail("%s was ended by a signal: %s", bench->name,
				  strsignal(WTERMSIG(status)));
	return status ? bench_fail("the benchmark %s failed", bench->name) : 0;
}

static int run_in_folder(const struct benchmark *benchmark, const struct bench *bench,
			 const struct interruptions *interruptions)
{
	const pid_t pid = fork();
	int error;

	if (pid == 0)
		work(benchmark, bench, interruptions);
	error = pid < 0 ? bench_fail_errno("cannot start the benchmark %s", bench->name) :
			  reap(bench, pid, &interruptions->deferred);
	error |= labs_remove(bench);
	if (folder_remove(bench->folder) < 0)
		return bench_fail_errno("cannot remove %s", bench->folder);
	return error;
}

static int run_and_clean_up(const struct benchmark *benchmark, const struct bench *outline)
{
	char folder[] = "/tmp/spinet-bench-XXXXXX";
	struct bench bench = *outline;
	struct interruptions interruptions;
	int error;

	fflush(stdout);
	interruptions_defer(&interruptions);
	bench.folder = mkdtemp(folder);
	error = bench.folder ? run_in_folder(benchmark, &bench, &interruptions) :
			       bench_fail_errno("cannot make a folder in /tmp for %s", bench.name);
	interruptions_allow(&interruptions);
	return error;
}

static int collect(const struct bench *bench, json_t *rows)
{
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	rewind(bench->rows);
	while (getline(&line, &room, bench->rows) > 0)
		if (json_array_append_new(rows, json_loads(line, 0, NULL)) < 0)
			return bench_fail("a row of %s is cut short", bench->name);
	return 0;
}

int bench_supervise(const struct benchmark *benchmark, const struct bench *outline, json_t *rows)
{
	AUTO_FCLOSE FILE *file = tmpfile();
	struct bench bench = *outline;
	int error;

	bench.name = benchmark->name;
	bench.owner = getpid();
	bench.rows = file;
	if (!file)
		return bench_fail_errno("cannot make a file in /tmp for the rows of %s",
					bench.name);
	error = run_and_clean_up(benchmark, &bench);
	return collect(&bench, rows) < 0 ? -1 : error;
}
