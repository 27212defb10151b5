#include "support/crash.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "support/files.h"
#include "support/report.h"

/* Lets a traced service go on to the next beginning or end of a call, unless the client ends. */
static bool step(pid_t service, const struct command *client)
{
	assert_int_equal(ptrace(PTRACE_SYSCALL, service, NULL, NULL), 0);
	while (waitpid(service, NULL, __WALL | WNOHANG) == 0) {
		if (!command_is_running(client))
			return false;
		usleep(50);
	}
	return true;
}

/* Says whether the service came that far while the client ran. */
static bool kill_after(uint32_t steps, void (*body)(void))
{
	const pid_t service = service_pid(1);
	uint32_t taken = 0;

	assert_int_equal(ptrace(PTRACE_SEIZE, service, NULL, NULL), 0);
	assert_int_equal(ptrace(PTRACE_INTERRUPT, service, NULL, NULL), 0);
	assert_int_equal(waitpid(service, NULL, __WALL), service);

	struct command *client = command_fork(1, body);

	while (taken < steps && step(service, client))
		taken++;
	assert_int_equal(kill(service, SIGKILL), 0);
	for (int status = 0; !WIFSIGNALED(status);)
		assert_int_equal(waitpid(service, &status, __WALL), service);
	command_expect(client, 0);
	return taken == steps;
}

static size_t count_descriptors(void)
{
	return count_entries(word("/proc/%d/fd", service_pid(1)));
}

void kill_at_each_call(void (*client)(void))
{
	struct rlimit files;

	/* Each run's output stays open until the teardown. */
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
	files.rlim_cur = files.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
	command_expect(command_fork(1, client), 0);

	const size_t descriptors = count_descriptors();
	uint32_t steps = 1;

	while (kill_after(steps, client))
		steps++;
	assert_true(steps > 10);
	assert_eventually(count_descriptors() <= descriptors);
}
