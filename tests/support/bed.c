#include "support/bed.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define FOLDER	      "/run/test"
#define NAME_SERVICES "/etc/nsswitch.conf"

/* Ends a program in which a call hangs. */
#define TEST_LIMIT_SECONDS 240

struct lab bed;

const struct lab_faults rough_link = {
	.loss = 0.05,
	.duplicate = 0.02,
	.reorder = 0.05,
	.corrupt = 0.02,
	.seed = 1,
};

static struct {
	void (*undo)(void *);
	void *subject;
} * deferred;
static size_t deferred_count;
static int home = -1;
static struct lab_text engines;

static void require(bool done, const char *what)
{
	if (done)
		return;
	fprintf(stderr, "cannot %s: %s; network tests need root\n", what, strerror(errno));
	exit(EXIT_FAILURE);
}

/* An unknown name must not make a query to the machine's name servers. */
static void resolve_from_files_only(void)
{
	static const char path[] = "/run/nsswitch.conf";
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	require(file && fputs("hosts: files\n", file) >= 0, "write nsswitch.conf");
	require(mount(path, NAME_SERVICES, NULL, MS_BIND, NULL) == 0, "cover " NAME_SERVICES);
}

static void isolate(void)
{
	umask(022);
	require(unshare(CLONE_NEWNS | CLONE_NEWNET) == 0, "make namespaces");
	require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "make mounts private");
	require(mount("tmpfs", "/run", "tmpfs", 0, "mode=755") == 0, "mount /run");
	require(mkdir(FOLDER, 0755) == 0, "make " FOLDER);
	resolve_from_files_only();
	home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	require(home >= 0, "open the network namespace");
}

/* The pipe closes however the program ends, SIGKILL included. */
static void start_janitor(void)
{
	int ends[2];
	char byte;
	pid_t pid;

	require(pipe2(ends, O_CLOEXEC) == 0, "make a pipe");
	pid = fork();
	require(pid >= 0, "fork");
	if (pid > 0) {
		close(ends[0]);
		return;
	}
	close(ends[1]);
	setsid();
	signal(SIGPIPE, SIG_IGN);
	TEMP_FAILURE_RETRY(read(ends[0], &byte, 1));
	_exit(lab_down(&bed) < 0);
}

void bed_begin(const char *name, const char *pattern)
{
	static char lab_name[32];

	snprintf(lab_name, sizeof(lab_name), "%.20s-%d", name, getpid());
	bed = (struct lab){ lab_name, getenv("SPINET") };
	if (!bed.binary || !getenv("SPINET_SOURCE")) {
		fprintf(stderr, "SPINET or SPINET_SOURCE is not set; use make run-net/%s\n", name);
		exit(EXIT_FAILURE);
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	cmocka_set_test_filter(pattern);
	isolate();
	start_janitor();
}

static const char *default_engines(void)
{
	const char *list = getenv("SPINET_TEST_ENGINE");

	return list && *list ? list : NULL;
}

static void note_engines(const char *list)
{
	snprintf(engines.text, sizeof(engines.text), "%s", list ? list : "native");
}

int bed_setup(void **state)
{
	(void)state;
	note_engines(default_engines());
	alarm(TEST_LIMIT_SECONDS);
	return mount("tmpfs", FOLDER, "tmpfs", 0, "mode=1777") | chdir(FOLDER);
}

int bed_teardown(void **state)
{
	(void)state;
	while (deferred_count > 0) {
		deferred_count--;
		deferred[deferred_count].undo(deferred[deferred_count].subject);
	}
	if (setns(home, CLONE_NEWNET) < 0 || chdir("/") < 0)
		return -1;
	return lab_down(&bed) | umount2(FOLDER, MNT_DETACH);
}

void bed_defer(void (*undo)(void *), void *subject)
{
	void *grown = reallocarray(deferred, deferred_count + 1, sizeof(*deferred));

	assert_non_null(grown);
	deferred = grown;
	deferred[deferred_count].undo = undo;
	deferred[deferred_count++].subject = subject;
}

void bed_up(struct lab_config config)
{
	if (!config.engine)
		config.engine = default_engines();
	note_engines(config.engine);
	assert_int_equal(lab_up(&bed, &config), 0);
}

struct lab_text bed_engine(uint32_t host)
{
	return lab_host_engine(engines.text, host);
}

bool bed_has_xdp(uint32_t host)
{
	return strcmp(bed_engine(host).text, "socket") != 0;
}

void bed_needs_xdp(uint32_t host, const char *reason)
{
	if (bed_has_xdp(host))
		return;
	print_message("n%u has the socket engine: %s\n", host, reason);
	skip();
}

void bed_pair(void)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 } });
}

void bed_rough_pair(void)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .faults = rough_link });
}

void bed_switch(uint32_t hosts)
{
	bed_up((struct lab_config){ .topology = { LAB_SWITCH, hosts } });
}

void bed_rough_switch(uint32_t hosts)
{
	bed_up((struct lab_config){ .topology = { LAB_SWITCH, hosts }, .faults = rough_link });
}

static bool has_counted_each_fault(void)
{
	struct lab_status status;

	assert_int_equal(lab_status(&bed, &status), 0);
	return status.counts.lost && status.counts.duplicated && status.counts.reordered &&
	       status.counts.corrupted;
}

/* The delay line counts two of them, and on a busy machine it may be far behind. */
void assert_faults_happened(void)
{
	assert_eventually(has_counted_each_fault());
}

int bed_enter(uint32_t host)
{
	const int previous = lab_enter(&bed, host);

	assert_true(previous >= 0);
	return previous;
}

const char *fixture(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/tests/net/handlers/%s.c", getenv("SPINET_SOURCE"), name);
	return path;
}

void let_things_settle(void)
{
	usleep(QUIET_MS * 1000);
}
