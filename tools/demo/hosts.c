/* The commands that the demo runs on its hosts, as a user would. */
#include <fcntl.h>
#include <spinet/node.h>
#include <sys/wait.h>

#include "demo/demo.h"
#include "internal/json.h"
#include "lab/place.h"

#define LOOK_NS	    (10 * MILLISECOND_NS)
#define PATIENCE_MS 60000

int demo_go_on(const struct demo *demo)
{
	if (interruptions_are_pending(&demo->interruptions))
		return demo_fail("interrupted; removing the lab");
	return 0;
}

static _Noreturn void become_command(const struct demo *demo, uint32_t host, const char *output,
				     const char *const *words)
{
	const int fd = output ? open(output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) :
				STDOUT_FILENO;

	interruptions_allow(&demo->interruptions);
	if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
		_exit(cli_fail("cannot write in %s: %s", demo->scratch, strerror(errno)));
	if (lab_become_host(&demo->lab, host) < 0)
		_exit(CLI_FAILURE);
	execv(demo->lab.binary, (char *const *)words);
	_exit(cli_fail("cannot run %s: %s", demo->lab.binary, strerror(errno)));
}

int demo_start(struct demo *demo, uint32_t host, const char *output, const char *const *words)
{
	fflush(stdout);
	if (demo_go_on(demo) < 0)
		return -1;

	const pid_t pid = fork();

	if (pid == 0)
		become_command(demo, host, output, words);
	if (pid < 0)
		return demo_fail_errno("cannot start spinet %s", words[1]);
	demo->running[host] = pid;
	return 0;
}

/* Gives how many still run. */
static int reap(struct demo *demo)
{
	int count = 0;

	for (uint32_t host = 0; host < DEMO_HOSTS; host++) {
		int status = -1;

		if (!demo->running[host])
			continue;
		if (waitpid(demo->running[host], &status, WNOHANG) == 0) {
			count++;
			continue;
		}
		demo->running[host] = 0;
		/* A terminal's interrupt ends the commands too. */
		if (status != 0)
			return demo_go_on(demo) < 0 ? -1 :
						      demo_fail("the command on n%u failed", host);
	}
	return demo_go_on(demo) < 0 ? -1 : count;
}

int demo_finish(struct demo *demo)
{
	int count;

	while ((count = reap(demo)) > 0)
		pause_ns(LOOK_NS);
	return count;
}

/* Over all of the host's endpoints. */
static int64_t count_on_host(const struct demo *demo, uint32_t host, const char *what)
{
	IN_PLACE const int previous = place_enter(&demo->lab, host);
	AUTO_FREE char *text = NULL;

	if (previous < 0)
		return -1;
	if (spinet_node_status(&text) < 0)
		return demo_fail("n%u: %s", host, spinet_error());

	AUTO_JSON json_t *status = json_loads(text, 0, NULL);
	json_t *endpoint;
	int64_t count = 0;
	size_t i;

	json_array_foreach(json_object_get(status, "endpoints"), i, endpoint)
		count += json_number_of(endpoint, what);
	return count;
}

int demo_await(struct demo *demo, uint32_t host, const char *what)
{
	const uint64_t deadline = now_ms() + PATIENCE_MS;
	int64_t count;

	while ((count = count_on_host(demo, host, what)) == 0) {
		if (reap(demo) < 0)
			return -1;
		if (now_ms() > deadline)
			return demo_fail("n%u shows no \"%s\" after a minute", host, what);
		pause_ns(LOOK_NS);
	}
	return count < 0 ? -1 : 0;
}

void demo_stop(struct demo *demo)
{
	for (uint32_t host = 0; host < DEMO_HOSTS; host++)
		if (demo->running[host])
			kill(demo->running[host], SIGKILL);
	for (uint32_t host = 0; host < DEMO_HOSTS; host++)
		if (demo->running[host])
			TEMP_FAILURE_RETRY(waitpid(demo->running[host], NULL, 0));
}
