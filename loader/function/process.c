/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include <internal/cleanup.h>
#include <internal/clock.h>

#include "base/error.h"

#define OUTPUT_LIMIT (1U << 20)

/* Returns 0 or an errno value. */
static int start(const char *const *arguments, int output, pid_t *child)
{
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);

	if (error)
		return error;
	error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (!error)
		error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	if (!error)
		error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
							 O_RDONLY, 0);
	if (!error)
		error = posix_spawnp(child, arguments[0], &actions, NULL, (char *const *)arguments,
				     environ);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

/* Reads until the other end is closed, and says whether that was before the deadline. */
static bool collect(int fd, uint64_t deadline, char *output)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	size_t length = 0;

	for (uint64_t now = now_ms(); now < deadline; now = now_ms()) {
		char chunk[4096];
		ssize_t count;

		if (poll(&readable, 1, (int)(deadline - now)) <= 0)
			continue;
		count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (count <= 0)
			return true;
		if (length + (size_t)count < OUTPUT_LIMIT) {
			memcpy(output + length, chunk, (size_t)count);
			length += (size_t)count;
		}
	}
	return false;
}

/* Says whether it ended before the deadline. If the caller ignores SIGCHLD, the status stays 0. */
static bool await_exit(pid_t child, uint64_t deadline, int *status)
{
	while (waitpid(child, status, WNOHANG) == 0) {
		if (now_ms() >= deadline)
			return false;
		usleep(1000);
	}
	return true;
}

int process_run(const char *const *arguments, unsigned int seconds, struct process_result *result)
{
	const uint64_t deadline = now_ms() + (uint64_t)seconds * 1000;
	AUTO_FREE char *output = calloc(1, OUTPUT_LIMIT);
	AUTO_CLOSE int reader = -1;
	int status = 0;
	pid_t child = 0;
	int ends[2];
	int error;

	if (!output || pipe2(ends, O_CLOEXEC) < 0)
		return spinet_fail_errno("cannot run %s", arguments[0]);
	reader = ends[0];
	error = start(arguments, ends[1], &child);
	close(ends[1]);
	if (error) {
		errno = error;
		return spinet_fail_errno("cannot run %s", arguments[0]);
	}
	if (!collect(reader, deadline, output) || !await_exit(child, deadline, &status)) {
		kill(child, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		return spinet_fail(ETIMEDOUT, "%s did not finish in %u s", arguments[0], seconds);
	}
	result->output = take_pointer(&output);
	result->succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
	return 0;
}
