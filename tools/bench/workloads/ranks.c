#include "bench/workloads/ranks.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "bench/labs.h"
#include "bench/workloads/cases.h"
#include "cli/executables.h"
#include "lab/residents.h"

#define TURN_LIMIT_S 60
#define PREFIX_WORDS 3 /* spinet mpi --strict */
#define LOOK_MS	     100
#define FINALIZE_MS  500 /* MPICH sometimes stays in MPI_Finalize() for ever */

struct launch {
	char program[PATH_MAX];
	char samples[PATH_MAX];
	char cores[2][12];
};

bool ranks_can_run(enum mpi_kind mpi)
{
	const char *name = mpi_kind_name(mpi);
	char path[PATH_MAX];

	if (!lab_mpi_is_installed(mpi))
		cli_note("%s is left out: there is no mpirun.%s on the PATH", name, name);
	else if (!cli_find_part("bench", name, path))
		cli_note(
			"%s is left out: spinet was built without mpicc.%s; install it and run make",
			name, name);
	else
		return true;
	return false;
}

/*
 * The machine's congestion control may pace, as BBR does, and neither MPI can choose another. Reno
 * is the one that every namespace may have, and with no loss it holds nothing back.
 */
static int stop_pacing(const struct lab *lab, uint32_t host)
{
	static const char name[] = "reno";
	IN_HOST const int previous = lab_enter(lab, host);

	if (previous < 0)
		return previous;

	AUTO_CLOSE int fd = open("/proc/sys/net/ipv4/tcp_congestion_control", O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, name, strlen(name)) < 0)
		return bench_fail_errno("cannot set the congestion control of n%u", host);
	return 0;
}

int ranks_make_labs(const struct bench *bench, uint32_t hosts, struct tcp_labs *labs)
{
	if (tcp_make_labs(bench, hosts, labs) < 0)
		return -1;
	for (uint32_t host = 0; host < hosts; host++)
		if (stop_pacing(labs->wire, host) < 0 || stop_pacing(labs->tso, host) < 0)
			return -1;
	return 0;
}

static _Noreturn void become_launcher(const struct lab *lab, const struct lab_mpi_job *job,
				      int output, pid_t parent)
{
	const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	/* Until it has joined the lab, removing that would not end it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() == parent && dup2(nothing, STDIN_FILENO) >= 0 &&
	    dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
	    machine_pin(ANY_CORE, 0) == 0) {
		closefrom(STDERR_FILENO + 1);
		lab_mpi_exec(lab, job);
	}
	_exit(CLI_FAILURE);
}

/* Returns false if the launcher neither ends nor has the samples written in time. */
static bool await(pid_t pid, const char *samples)
{
	const uint64_t deadline_ns = now_ns() + TURN_LIMIT_S * SECOND_NS;
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	while (access(samples, F_OK) < 0) {
		if (poll(&ended, 1, LOOK_MS) > 0)
			return true;
		if (now_ns() > deadline_ns)
			return false;
	}
	poll(&ended, 1, FINALIZE_MS);
	return true;
}

/* Nodes live in their lab too, so there the launcher must end its own ranks. */
static int end_all(const struct contender *contender, pid_t launcher)
{
	const bool has_nodes = contender->role == ROLE_SPINET;
	AUTO_CLOSE int pidfd = pidfd_open(launcher, 0);

	if (has_nodes && poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, FINALIZE_MS) == 0) {
		kill(launcher, SIGTERM);
		poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, BENCH_PATIENCE_S * 1000);
	}
	kill(launcher, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(launcher, NULL, 0));
	return has_nodes ? 0 : residents_end(contender->lab);
}

static int report_failure(int output, bool in_time)
{
	char text[4096] = "";
	const char *said = pread(output, text, sizeof(text) - 1, 0) > 0 ? text : "nothing";

	if (!in_time)
		return bench_fail("MPI did not end in %d s, and said: %s", TURN_LIMIT_S, said);
	return bench_fail("MPI failed, and said: %s", said);
}

static int take_samples(struct contender *contender, const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct case_sample sample;

	if (!file || unlink(path) < 0)
		return bench_fail_errno("cannot take %s", path);
	while (fread(&sample, sizeof(sample), 1, file) == 1) {
		if (sample.series >= CONTEST_MOST_SERIES)
			return bench_fail("MPI's side is of another build; run make");
		if (samples_add(&contender->series[sample.series], sample.value) < 0)
			return -1;
	}
	return 0;
}

static int run_job(struct contender *contender, const struct lab_mpi_job *job, const char *samples)
{
	AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
	const pid_t self = getpid();
	const pid_t pid = output < 0 ? -1 : fork();
	bool in_time;

	if (pid < 0)
		return bench_fail_errno("cannot start MPI");
	if (pid == 0)
		become_launcher(contender->lab, job, output, self);
	in_time = await(pid, samples);
	if (end_all(contender, pid) < 0)
		return -1;
	if (access(samples, F_OK) < 0)
		return report_failure(output, in_time);
	return take_samples(contender, samples);
}

int ranks_run(const struct bench *bench, struct contender *contender, enum mpi_kind mpi,
	      const char *const *variables)
{
	const bool is_pinned = contender->placement < ANY_CORE;
	struct launch launch = { .cores = { "any", "any" } };
	const char *const words[] = {
		contender->lab->binary,
		"mpi",
		"--strict",
		launch.program,
		bench->name,
		bench->quick ? "quick" : "full",
		launch.cores[0],
		launch.cores[1],
		launch.samples,
		NULL,
	};
	const size_t skipped = contender->role == ROLE_SPINET ? 0 : PREFIX_WORDS;
	const struct lab_mpi_job job = { mpi, bench->folder, words + skipped, variables, 1 };

	if (!cli_find_part("bench", mpi_kind_name(mpi), launch.program))
		return bench_fail("%s has gone", launch.program);
	snprintf(launch.samples, sizeof(launch.samples), "%s/samples", bench->folder);
	for (uint32_t party = 0; party < ARRAY_SIZE(launch.cores) && is_pinned; party++)
		snprintf(launch.cores[party], sizeof(launch.cores[party]), "%u",
			 machine_core(contender->placement, party));
	return run_job(contender, &job, launch.samples);
}
