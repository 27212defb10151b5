/* spinet lab mpirun */
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/executables.h"
#include "internal/cleanup.h"
#include "internal/folder.h"
#include "lab/interruptions.h"
#include "lab/mpi.h"
#include "lab/support.h"

#define MOST_RANKS_PER_HOST 64
#define SIGNAL_STATUS	    128

struct settings {
	const char *name;
	enum mpi_kind mpi;
	uint32_t ranks_per_host;
};

static const char *cli_parse_ranks(const char *text, void *field)
{
	const uint32_t *ranks = field;

	if (cli_parse_u32(text, field) || *ranks < 1 || *ranks > MOST_RANKS_PER_HOST)
		return "a number from 1 to 64";
	return NULL;
}

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, name, lab_name, "lab", "NAME",
		   "the lab's name (default: default)"),
	CLI_OPTION(struct settings, mpi, mpi, "mpi", "MPI",
		   "openmpi or mpich (default: the program's, or else openmpi)"),
	CLI_OPTION(struct settings, ranks_per_host, ranks, "ranks-per-host", "N",
		   "start N ranks on each host (default: 1)"),
	{},
};

/* The program may come after others that only start it, such as `spinet mpi`. */
static enum mpi_kind mpi_of(const struct cli_list *words)
{
	for (size_t i = 0; i < words->count; i++) {
		const enum mpi_kind mpi = program_linkage(words->items[i]).mpi;

		if (mpi != MPI_KINDS)
			return mpi;
	}
	return KIND_OPENMPI;
}

/* Each host takes the machine's cores for its own, so Open MPI cannot see that they are too few. */
static void yield_if_crowded(uint32_t ranks)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof(cores), &cores) == 0 && ranks > (uint32_t)CPU_COUNT(&cores))
		setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
}

/* Passes signals on. Those of a terminal reach the launcher by themselves. */
static int await_launcher(pid_t launcher, const sigset_t *signals)
{
	siginfo_t signal;
	int status = 0;

	while (waitpid(launcher, &status, WNOHANG) == 0)
		if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    signal.si_code != SI_KERNEL)
			kill(launcher, signal.si_signo);
	return WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}

static int launch(const struct lab *lab, const struct lab_mpi_job *job,
		  const struct interruptions *interruptions)
{
	sigset_t signals = interruptions->deferred;

	signal(SIGCHLD, SIG_DFL);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	const pid_t launcher = fork();

	if (launcher < 0)
		return cli_fail("cannot start MPI: %s", strerror(errno));
	if (launcher == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		interruptions_allow(interruptions);
		lab_mpi_exec(lab, job);
		_exit(CLI_FAILURE);
	}
	return await_launcher(launcher, &signals);
}

static int run(const void *parsed, const struct cli_list *words)
{
	const struct settings *settings = parsed;
	const struct lab lab = { .name = settings->name, .binary = cli_own_binary() };
	char folder[] = "/tmp/spinet-mpi-XXXXXX";
	const struct lab_mpi_job job = {
		.mpi = settings->mpi == MPI_KINDS ? mpi_of(words) : settings->mpi,
		.folder = folder,
		.words = words->items,
		.ranks_per_host = settings->ranks_per_host,
	};
	struct interruptions interruptions;
	struct lab_topology topology;

	if (lab_read_topology(&lab, &topology) < 0)
		return CLI_FAILURE;
	if (!lab_mpi_is_installed(job.mpi))
		return cli_fail("there is no mpirun.%s on the PATH; install that MPI",
				mpi_kind_name(job.mpi));
	yield_if_crowded(topology.hosts * job.ranks_per_host);
	interruptions_defer(&interruptions);
	if (!mkdtemp(folder))
		return cli_fail("cannot make a folder in /tmp: %s", strerror(errno));

	const int status = launch(&lab, &job, &interruptions);

	folder_remove(folder);
	return status;
}

const struct cli_command lab_mpirun_command = {
	.name = "mpirun",
	.operands = "PROGRAM [ARG...]",
	.summary = "Start an MPI program with a rank on each host",
	.details =
		"MPI's traffic between hosts is TCP on the lab's links. For spinet to carry it,\n"
		"write 'spinet mpi' before the program. The exit status is the launcher's.",
	.min_operands = 1,
	.max_operands = CLI_UNLIMITED,
	.verbatim_after = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .name = "default", .mpi = MPI_KINDS, .ranks_per_host = 1),
	.run = run,
};
