#include "lab/mpi.h"

#include <ctype.h>
#include <fcntl.h>

#include "cli/executables.h"
#include "internal/cleanup.h"
#include "lab/support.h"

#define MOST_OPTIONS 16

/* Stands in for ssh. Its words are the launcher's own command for its daemon, never the user's. */
static const char agent_text[] =
	"#!/bin/sh\n"
	"host=$1\n"
	"shift\n"
	"exec \"$SPINET_LAB_BINARY\" lab exec --lab \"$SPINET_LAB\" \"$host\" /bin/sh -c \"$*\"\n";

static const char *const openmpi_variables[] = {
	"OMPI_ALLOW_RUN_AS_ROOT=1",
	"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	"OMPI_MCA_plm_rsh_no_tree_spawn=1",
	"OMPI_MCA_oob_tcp_if_include=" LAB_INTERFACE,
	"OMPI_MCA_pml=ob1",
	"OMPI_MCA_btl=tcp,self",
	"OMPI_MCA_btl_tcp_if_include=" LAB_INTERFACE,
	"OMPI_MCA_osc=pt2pt", /* Debian turns it off, and no other has windows over this BTL */
	NULL,
};

/* Left alone, UCX sees that the hosts share a kernel and uses shared memory. */
static const char *const mpich_variables[] = {
	"UCX_TLS=tcp,self",
	"UCX_NET_DEVICES=" LAB_INTERFACE,
	NULL,
};

static const struct {
	const char *launcher;
	const char *const *variables;
} mpis[MPI_KINDS] = {
	[KIND_OPENMPI] = { "mpirun.openmpi", openmpi_variables },
	[KIND_MPICH] = { "mpirun.mpich", mpich_variables },
};

struct launch {
	char agent[PATH_MAX];
	char hosts[LAB_MAX_HOSTS * sizeof("n63:4294967295,")];
	char ranks[12];
};

bool lab_mpi_is_installed(enum mpi_kind mpi)
{
	char path[PATH_MAX];

	return cli_find_program(mpis[mpi].launcher, path);
}

static int check_job(const struct lab_mpi_job *job)
{
	for (const char *next = job->folder; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr("/-_.", *next))
			return lab_fail(EINVAL, "MPI cannot keep its files in '%s', for the '%c'",
					job->folder, *next);
	if (!job->words[0] || job->words[0][0] == '-')
		return lab_fail(EINVAL, "expected the name of an MPI program");
	for (const char *const *word = job->words; *word; word++)
		if (strcmp(*word, ":") == 0)
			return lab_fail(EINVAL, "mpirun would take the argument ':' for its own");
	return 0;
}

static int write_agent(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0700);

	if (fd < 0 || write(fd, agent_text, strlen(agent_text)) != (ssize_t)strlen(agent_text))
		return lab_fail_errno("cannot write %s", path);
	return access(path, X_OK) < 0 ? lab_fail_errno("cannot run %s", path) : 0;
}

static int prepare(const struct lab *lab, const struct lab_mpi_job *job, struct launch *launch)
{
	struct lab_topology topology;
	const int error = lab_read_topology(lab, &topology);
	const uint32_t each = job->ranks_per_host ? job->ranks_per_host : 1;
	char *end = launch->hosts;

	if (error)
		return error;
	for (uint32_t host = 0; host < topology.hosts; host++)
		end += sprintf(end, "%sn%u:%u", host ? "," : "", host, each);
	snprintf(launch->ranks, sizeof(launch->ranks), "%u", topology.hosts * each);
	snprintf(launch->agent, sizeof(launch->agent), "%s/agent", job->folder);
	return write_agent(launch->agent);
}

static int put_variables(const char *const *variables)
{
	for (; variables && *variables; variables++)
		if (putenv((char *)*variables) != 0)
			return -1;
	return 0;
}

/* The agent keeps the environment, as ssh would not, so this reaches every rank. */
static int set_environment(const struct lab *lab, const struct lab_mpi_job *job)
{
	if (setenv("SPINET_LAB", lab->name, 1) < 0 ||
	    setenv("SPINET_LAB_BINARY", lab->binary, 1) < 0 ||
	    setenv("OMPI_MCA_orte_tmpdir_base", job->folder, 1) < 0 ||
	    put_variables(mpis[job->mpi].variables) < 0 || put_variables(job->variables) < 0)
		return lab_fail_errno("cannot set the environment for MPI");
	return 0;
}

static size_t count_words(const char *const *words)
{
	size_t count = 0;

	while (words[count])
		count++;
	return count;
}

static int run_launcher(const struct lab_mpi_job *job, const struct launch *launch)
{
	const char *const options[MPI_KINDS][MOST_OPTIONS] = {
		[KIND_OPENMPI] = { "--mca", "plm_rsh_agent", launch->agent, "--bind-to", "none",
				   "--host", launch->hosts, "-n", launch->ranks },
		[KIND_MPICH] = { "-launcher", "rsh", "-launcher-exec", launch->agent, "-iface",
				 LAB_INTERFACE, "-hosts", launch->hosts, "-n", launch->ranks },
	};
	const size_t own = count_words(options[job->mpi]);
	const size_t given = count_words(job->words);
	AUTO_FREE const char **words = calloc(1 + own + given + 1, sizeof(*words));

	if (words) {
		words[0] = mpis[job->mpi].launcher;
		memcpy(words + 1, options[job->mpi], own * sizeof(*words));
		memcpy(words + 1 + own, job->words, given * sizeof(*words));
		execvp(words[0], (char *const *)words);
	}
	return lab_fail_errno("cannot run %s", mpis[job->mpi].launcher);
}

int lab_mpi_exec(const struct lab *lab, const struct lab_mpi_job *job)
{
	struct launch launch;
	int error = check_job(job);

	if (!error)
		error = prepare(lab, job, &launch);
	if (!error)
		error = set_environment(lab, job);
	if (!error)
		error = lab_become_host(lab, 0);
	return error ? error : run_launcher(job, &launch);
}
