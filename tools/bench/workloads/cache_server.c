#include "bench/workloads/cache_server.h"

#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <spinet/kv.h>

#define NAPI_NAME "napi/" LAB_INTERFACE "-"

#define AUTO_GLOB SCOPED(globfree)

static _Noreturn void become_server(const struct lab *lab, const char *memcached)
{
	const char *const ours[] = { lab->binary, "kv", "--size", "64M", NULL };
	/* With one client, further threads only compete for its socket. */
	const char *const theirs[] = { memcached, "-u", "root",	 "-m", "64",   "-t",
				       "1",	  "-U", "11211", "-R", "1024", NULL };
	const char *const *words = memcached ? theirs : ours;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (lab_become_host(lab, 1) == 0 && freopen("/dev/null", "w", stdout))
		execv(words[0], (char *const *)words);
	cli_note("cannot start %s: %s", words[0], strerror(errno));
	_exit(CLI_FAILURE);
}

/* Either server answers on TCP only when all of it is ready. */
static bool is_ready(const struct lab *lab)
{
	const struct sockaddr_in address = { .sin_family = AF_INET,
					     .sin_port = htons(SPINET_KV_PORT),
					     .sin_addr = lab_host_address(1).ipv4 };
	AUTO_CLOSE int fd = labs_socket(lab, 0, SOCK_STREAM);
	char reply[64];

	return fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
	       send(fd, "version\r\n", 9, MSG_NOSIGNAL) > 0 &&
	       recv(fd, reply, sizeof(reply), 0) > 0;
}

int cache_server_start(struct cache_server *server, const struct lab *lab, const char *memcached)
{
	const uint64_t deadline_ns = now_ns() + BENCH_PATIENCE_S * SECOND_NS;

	*server = (struct cache_server){ .lab = lab, .pid = fork() };
	if (server->pid == 0)
		become_server(lab, memcached);
	if (server->pid < 0)
		return bench_fail_errno("cannot start a cache");
	while (!is_ready(lab)) {
		if (now_ns() > deadline_ns)
			return bench_fail("%s does not answer", memcached ?: "spinet kv");
		pause_ns(20 * MILLISECOND_NS);
	}
	return 0;
}

void cache_server_stop(struct cache_server *server)
{
	if (server->pid <= 0)
		return;
	kill(server->pid, SIGKILL);
	waitpid(server->pid, NULL, 0);
}

static int place(pid_t thread, uint32_t core, int policy)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(core, &cores);
	if (sched_setaffinity(thread, sizeof(cores), &cores) < 0 ||
	    sched_setscheduler(thread, policy, &(struct sched_param){}) < 0)
		return bench_fail_errno("cannot place thread %d", thread);
	return 0;
}

int cache_server_place(const struct cache_server *server, enum placement placement, int policy)
{
	AUTO_GLOB glob_t threads = {};
	char pattern[32];
	int error = 0;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*", server->pid);
	if (glob(pattern, 0, NULL, &threads) != 0)
		return bench_fail("the cache has ended");
	for (size_t i = 0; i < threads.gl_pathc && !error; i++)
		error = place((pid_t)strtol(basename(threads.gl_pathv[i]), NULL, 10),
			      machine_core(placement, 1), policy);
	for (uint32_t host = 0; host < ARRAY_SIZE(server->napi) && server->napi[host] && !error;
	     host++)
		error = place(server->napi[host], machine_core(placement, host), policy);
	return error;
}

static bool read_line(const char *path, char *line, int size)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	return file && fgets(line, size, file);
}

/* Nothing says which interface a NAPI thread serves, so it is known by having just appeared. */
static pid_t thread_napi(const struct lab *lab, uint32_t host)
{
	AUTO_GLOB glob_t before = {};
	AUTO_GLOB glob_t after = {};
	pid_t found = 0;

	glob("/proc/[0-9]*/comm", 0, NULL, &before);
	if (lab_set_host_threaded(lab, host, true) < 0)
		return -1;
	glob("/proc/[0-9]*/comm", 0, NULL, &after);
	for (size_t i = 0; i < after.gl_pathc; i++) {
		char name[64];
		bool is_new = true;

		for (size_t j = 0; j < before.gl_pathc && is_new; j++)
			is_new = strcmp(before.gl_pathv[j], after.gl_pathv[i]) != 0;
		if (!is_new || !read_line(after.gl_pathv[i], name, sizeof(name)) ||
		    strncmp(name, NAPI_NAME, strlen(NAPI_NAME)) != 0)
			continue;
		if (found)
			return 0;
		found = (pid_t)strtol(after.gl_pathv[i] + strlen("/proc/"), NULL, 10);
	}
	return found;
}

int cache_server_thread_napi(struct cache_server *server)
{
	for (uint32_t host = 0; host < ARRAY_SIZE(server->napi); host++) {
		server->napi[host] = thread_napi(server->lab, host);
		if (server->napi[host] <= 0)
			return server->napi[host];
	}
	return 1;
}

int cache_server_cpu_ns(const struct cache_server *server, uint64_t *ns)
{
	const pid_t processes[] = { server->pid, server->napi[1] };

	*ns = 0;
	for (size_t i = 0; i < ARRAY_SIZE(processes); i++) {
		clockid_t clock;

		errno = clock_getcpuclockid(processes[i], &clock);
		if (errno)
			return bench_fail_errno("cannot read the CPU time of %d", processes[i]);
		*ns += machine_clock_ns(clock);
	}
	return 0;
}
