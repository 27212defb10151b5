/* libcpg is opened at run time, so that spinet neither needs it nor its headers. */
#include "bench/workloads/corosync.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "bench/labs.h"

#define GROUP	 "bench"
#define RETRY_NS (5 * MILLISECOND_NS)

enum {
	CS_OK = 1,
	CS_ERR_TRY_AGAIN = 6,
	CS_DISPATCH_ALL = 2,
	CPG_TYPE_AGREED = 2,
};

struct cpg_name {
	uint32_t length;
	char value[128];
};

struct cpg_callbacks {
	void (*deliver)(uint64_t handle, const struct cpg_name *group, uint32_t node, uint32_t pid,
			void *data, size_t length);
	void (*change)(uint64_t handle, const struct cpg_name *group, const void *members,
		       size_t count, const void *left, size_t left_count, const void *joined,
		       size_t joined_count);
};

static struct {
	int (*initialize)(uint64_t *handle, struct cpg_callbacks *callbacks);
	int (*finalize)(uint64_t handle);
	int (*fd_get)(uint64_t handle, int *fd);
	int (*join)(uint64_t handle, const struct cpg_name *group);
	int (*dispatch)(uint64_t handle, int how);
	int (*mcast_joined)(uint64_t handle, int guarantee, const struct iovec *parts,
			    unsigned int count);
} cpg;

static char program[PATH_MAX];

/* ---- The daemons ---- */

#define FIND(library, call) (*(void **)&cpg.call = dlsym((library), "cpg_" #call))

bool corosync_can_run(void)
{
	void *library = dlopen("libcpg.so.4", RTLD_NOW);

	if (library && labs_find_server("corosync", program) && FIND(library, initialize) &&
	    FIND(library, finalize) && FIND(library, fd_get) && FIND(library, join) &&
	    FIND(library, dispatch) && FIND(library, mcast_joined))
		return true;
	cli_note("corosync is left out: it or libcpg4 is missing; run tools/bootstrap deps");
	return false;
}

/* No encryption, and nothing that would outlast it. corosync_place() sets its priority. */
static int write_configuration(const struct corosync *cluster, const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	if (!file)
		return bench_fail_errno("cannot write %s", path);
	fprintf(file,
		"totem {\nversion: 2\ncluster_name: " GROUP "\ntransport: %s\nip_version: ipv4\n"
		"crypto_cipher: none\ncrypto_hash: none\n}\n"
		"system {\nstate_dir: /run\nmove_to_root_cgroup: no\nsched_rr: no\n}\n"
		"logging {\nto_syslog: no\nto_stderr: no\nblackbox: off\n}\n"
		"nodelist {\n",
		cluster->transport);
	for (uint32_t host = 0; host < cluster->hosts; host++)
		fprintf(file, "node {\nname: n%u\nnodeid: %u\nring0_addr: %s\n}\n", host, host + 1,
			lab_host_address(host).ipv4_text);
	fputs("}\n", file);
	return fflush(file) == 0 ? 0 : bench_fail_errno("cannot write %s", path);
}

/* Each has a /run of its own, for its lock and its state. */
static _Noreturn void become_daemon(const struct lab *lab, uint32_t host, const char *path)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (lab_become_host(lab, host) == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		closefrom(STDERR_FILENO + 1);
		if (mount("tmpfs", "/run", "tmpfs", 0, NULL) == 0)
			execl(program, "corosync", "-f", "-c", path, NULL);
		cli_note("cannot run %s: %s", program, strerror(errno));
	}
	_exit(CLI_FAILURE);
}

int corosync_start(struct corosync *cluster, const struct bench *bench)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.conf", bench->folder, cluster->transport);
	if (!cluster->lab || write_configuration(cluster, path) < 0)
		return -1;
	for (uint32_t host = 0; host < cluster->hosts; host++) {
		cluster->daemons[host] = fork();
		if (cluster->daemons[host] == 0)
			become_daemon(cluster->lab, host, path);
		if (cluster->daemons[host] < 0)
			return bench_fail_errno("cannot start corosync");
	}
	return 0;
}

void corosync_stop(struct corosync *cluster)
{
	for (uint32_t host = 0; host < cluster->hosts && cluster->daemons[host] > 0; host++)
		kill(cluster->daemons[host], SIGTERM);
	for (uint32_t host = 0; host < cluster->hosts && cluster->daemons[host] > 0; host++)
		TEMP_FAILURE_RETRY(waitpid(cluster->daemons[host], NULL, 0));
}

DEFINE_CLEANUP(DIR *, closedir)

static int place_thread(pid_t thread, bool is_real_time)
{
	const struct sched_param priority = { is_real_time ? sched_get_priority_max(SCHED_RR) : 0 };
	cpu_set_t cores;

	/* Where real time is refused, Corosync also goes on without it. */
	sched_setscheduler(thread, is_real_time ? SCHED_RR : SCHED_OTHER, &priority);
	if (sched_getaffinity(0, sizeof(cores), &cores) < 0 ||
	    (sched_setaffinity(thread, sizeof(cores), &cores) < 0 && errno != ESRCH))
		return bench_fail_errno("cannot pin corosync");
	return 0;
}

int corosync_place(const struct corosync *cluster, bool is_real_time)
{
	char path[32];

	for (uint32_t host = 0; host < cluster->hosts; host++) {
		snprintf(path, sizeof(path), "/proc/%d/task", cluster->daemons[host]);

		AUTO(closedir) DIR *threads = opendir(path);

		for (const struct dirent *thread; threads && (thread = readdir(threads));)
			if (thread->d_name[0] != '.' &&
			    place_thread((pid_t)strtol(thread->d_name, NULL, 10), is_real_time) < 0)
				return -1;
	}
	return 0;
}

/* ---- A member ---- */

struct client {
	struct seat *seat;
	uint64_t handle;
	int fd;
	size_t members;
	int error;
};

static _Thread_local struct client *dispatching;

static void deliver(__attribute__((unused)) uint64_t handle,
		    __attribute__((unused)) const struct cpg_name *group,
		    __attribute__((unused)) uint32_t node, __attribute__((unused)) uint32_t pid,
		    void *data, size_t length)
{
	if (!dispatching->error)
		dispatching->error = seat_take(dispatching->seat, data, length);
}

static void change(uint64_t handle, const struct cpg_name *group, const void *members, size_t count,
		   const void *left, size_t left_count, const void *joined, size_t joined_count)
{
	(void)handle, (void)group, (void)members;
	(void)left, (void)left_count, (void)joined, (void)joined_count;
	dispatching->members = count;
}

static void leave(void *member)
{
	struct client *client = member;

	cpg.finalize(client->handle);
	free(client);
}

/* The daemon may still be starting. */
static void *join(struct seat *seat, uint32_t hosts)
{
	static struct cpg_callbacks callbacks = { deliver, change };
	static const struct cpg_name group = { sizeof(GROUP) - 1, GROUP };
	const uint64_t deadline = now_ns() + BENCH_PATIENCE_S * SECOND_NS;
	struct client *client = calloc(1, sizeof(*client));
	int result = 0;

	(void)hosts;
	while (client && (result = cpg.initialize(&client->handle, &callbacks)) != CS_OK &&
	       now_ns() < deadline)
		pause_ns(RETRY_NS);
	if (result == CS_OK) {
		client->seat = seat;
		while ((result = cpg.join(client->handle, &group)) == CS_ERR_TRY_AGAIN &&
		       now_ns() < deadline)
			pause_ns(RETRY_NS);
		if (result == CS_OK && (result = cpg.fd_get(client->handle, &client->fd)) == CS_OK)
			return client;
		cpg.finalize(client->handle);
	}
	cli_note("cannot join corosync's group: its error %d", result);
	free(client);
	return NULL;
}

static int receive(void *member, int timeout_ms)
{
	struct client *client = member;

	if (poll(&(struct pollfd){ client->fd, POLLIN, 0 }, 1, timeout_ms) <= 0)
		return 0;
	dispatching = client;

	const int result = cpg.dispatch(client->handle, CS_DISPATCH_ALL);

	return result == CS_OK ? client->error : bench_fail("corosync fails with %d", result);
}

static int await_group(void *member, uint32_t hosts)
{
	const uint64_t deadline = now_ns() + 3 * BENCH_PATIENCE_S * SECOND_NS;
	const struct client *client = member;

	while (client->members != hosts) {
		if (now_ns() > deadline)
			return bench_fail("corosync's group has %zu of %u members", client->members,
					  hosts);
		if (receive(member, 100) < 0)
			return -1;
	}
	return 0;
}

static int send_message(void *member, const void *data, size_t length)
{
	const struct client *client = member;
	const struct iovec part = { (void *)data, length };
	const int result = cpg.mcast_joined(client->handle, CPG_TYPE_AGREED, &part, 1);

	if (result != CS_OK && result != CS_ERR_TRY_AGAIN)
		return bench_fail("corosync refuses a message with %d", result);
	return result == CS_OK;
}

const struct order_system corosync_system = { join, await_group, send_message, receive, leave };
