#include "lab/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <spinet/directory.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "internal/cleanup.h"
#include "lab/place.h"

#define MOST_AT_ONCE 8

/* Loading is slow under emulation; a service that will not unload is ended by a signal instead. */
#define START_TIMEOUT_MS  (300 * 1000)
#define UNLOAD_TIMEOUT_MS (15 * 1000)

struct child {
	pid_t pid;
	int output;
	uint32_t place;
};

/* A command for each host. */
struct job {
	const char *words[2];
	const char *folder;  /* of a file for each host, or NULL */
	const char *engines; /* for --engine, or NULL */
	uint64_t slots;	     /* for --slots, or 0 */
	uint32_t hosts;
	uint32_t at_once; /* at most MOST_AT_ONCE */
	int timeout_ms;
	bool may_fail;
};

static int spawn(const char *binary, const char *const *words, struct child *child)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, child->output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, child->output, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	error = posix_spawn(&child->pid, binary, &actions, &attributes, (char *const *)words,
			    environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static int start(const struct lab *lab, const char *const *words, uint32_t place,
		 struct child *child)
{
	AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
	int error;

	if (output < 0)
		return lab_fail_errno("cannot make a file for the output of %s", lab->binary);
	*child = (struct child){ .output = output, .place = place };
	error = spawn(lab->binary, words, child);
	if (error)
		return lab_fail_with(error, "cannot run %s", lab->binary);
	take_fd(&output);
	return 0;
}

static void report_failure(const struct child *child, const char *what)
{
	static const char prefix[] = "spinet: ";
	char output[4096] = "";
	const char *text = output;
	ssize_t length = pread(child->output, output, sizeof(output) - 1, 0);

	while (length > 0 && output[length - 1] == '\n')
		output[--length] = '\0';
	if (strncmp(text, prefix, strlen(prefix)) == 0)
		text += strlen(prefix);
	cli_note("%s: %s failed: %s", lab_place_name(child->place).text, what,
		 length > 0 ? text : "it gave no reason, or took too long");
}

/* Reaps the child. `what` names it in the report of a failure; with NULL there is none. */
static int finish(const struct child *child, int timeout_ms, const char *what)
{
	AUTO_CLOSE int output = child->output;
	AUTO_CLOSE int pidfd = pidfd_open(child->pid, 0);
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };
	int status = 0;

	if (pidfd >= 0 && TEMP_FAILURE_RETRY(poll(&ended, 1, timeout_ms)) == 0)
		kill(child->pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) > 0 && status == 0)
		return 0;
	if (what)
		report_failure(child, what);
	return -EIO;
}

static int start_on_host(const struct lab *lab, const struct job *job, uint32_t host,
			 struct child *child)
{
	const struct lab_text name = lab_place_name(host);
	const struct lab_text engine = lab_host_engine(job->engines ? job->engines : "", host);
	const char *words[14] = { SPAWNED_NAME, "lab",	     "exec",	    "--lab",	  lab->name,
				  name.text,	lab->binary, job->words[0], job->words[1] };
	const char **next = &words[9];
	char slots[24];
	char file[2 * sizeof(name.text)];

	if (job->folder) {
		snprintf(file, sizeof(file), "%s/n%u.yaml", job->folder, host);
		*next++ = file;
	}
	snprintf(slots, sizeof(slots), "%llu", (unsigned long long)job->slots);
	if (job->engines) {
		*next++ = "--engine";
		*next++ = engine.text;
	}
	if (job->slots) {
		*next++ = "--slots";
		*next = slots;
	}
	return start(lab, words, host, child);
}

static int run_on_hosts(const struct lab *lab, const struct job *job)
{
	struct child children[LAB_MAX_HOSTS];
	uint32_t started = 0;
	uint32_t finished = 0;
	int error = 0;

	while (finished < started || (started < job->hosts && !error)) {
		if (started < job->hosts && !error && started - finished < job->at_once) {
			error = start_on_host(lab, job, started, &children[started]);
			started += !error;
		} else if (error || job->may_fail) {
			finish(&children[finished++], job->timeout_ms, NULL);
		} else {
			error = finish(&children[finished++], job->timeout_ms, job->words[0]);
		}
	}
	return error;
}

/* The hosts of a lab are one user's, so they may call and manage one another. */
static int grant_lab(const struct lab *lab, uint32_t host)
{
	static const char *const rights[] = { "call", "directory", "hold" };
	static const char *const networks[] = { "10.77.0.0/24", "fd77::/64" };
	IN_PLACE const int previous = place_enter(lab, host);

	if (previous < 0)
		return previous;
	for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
		const int error = spinet_grant(rights[i], networks, ARRAY_SIZE(networks));

		if (error)
			return lab_fail(error, "n%u: %s", host, spinet_error());
	}
	return 0;
}

int spawn_load(const struct lab *lab, const struct lab_config *config)
{
	const struct job job = {
		.words = { "load", LAB_INTERFACE },
		.engines = config->engine,
		.slots = config->slots,
		.hosts = config->topology.hosts,
		/* The verifier needs a CPU. More at once would only risk timeouts. */
		.at_once = (uint32_t)MIN(get_nprocs(), MOST_AT_ONCE),
		.timeout_ms = START_TIMEOUT_MS,
	};
	int error = run_on_hosts(lab, &job);

	for (uint32_t host = 0; host < job.hosts && !error; host++)
		error = grant_lab(lab, host);
	return error;
}

int spawn_routers(const struct lab *lab, uint32_t hosts, const char *folder)
{
	const struct job job = { .words = { "router", "start" },
				 .folder = folder,
				 .hosts = hosts,
				 .at_once = MOST_AT_ONCE,
				 .timeout_ms = START_TIMEOUT_MS };

	return run_on_hosts(lab, &job);
}

void spawn_unload(const struct lab *lab)
{
	struct job job = { .words = { "unload" },
			   .at_once = MOST_AT_ONCE,
			   .timeout_ms = UNLOAD_TIMEOUT_MS,
			   .may_fail = true };

	while (job.hosts < LAB_MAX_HOSTS && place_exists(lab, job.hosts))
		job.hosts++;
	run_on_hosts(lab, &job);
}

int spawn_delay_line(const struct lab *lab)
{
	const char *const words[] = { SPAWNED_NAME, "lab", "delay-line", "--lab", lab->name, NULL };
	struct child child;
	const int error = start(lab, words, LAB_MIDDLE, &child);

	return error ? error : finish(&child, START_TIMEOUT_MS, "the delay line");
}
