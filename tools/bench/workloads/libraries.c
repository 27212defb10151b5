#include "bench/workloads/libraries.h"

#include <limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cli/executables.h"
#include "cli/transfer/io.h"

bool library_can_run(const char *library, const char *function)
{
	char path[PATH_MAX];

	if (cli_find_part("bench", library, path))
		return true;
	cli_note("%s is left out: spinet was built without %s; install its headers and run make",
		 function, library);
	return false;
}

static int launch(const char *library, const struct library_job *job, int input, int output)
{
	char path[PATH_MAX];
	char repeats[12];
	const char *const words[] = { path, job->function, job->key, repeats, NULL };
	posix_spawn_file_actions_t streams;
	int status;
	pid_t pid;

	if (!cli_find_part("bench", library, path))
		return bench_fail("the program of %s has gone", library);
	snprintf(repeats, sizeof(repeats), "%u", job->repeats);
	posix_spawn_file_actions_init(&streams);
	posix_spawn_file_actions_adddup2(&streams, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
	errno = posix_spawn(&pid, path, &streams, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&streams);
	if (errno || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return bench_fail_errno("cannot run %s", path);
	return status == 0 ? 0 : bench_fail("%s failed", path);
}

static int take(int output, void *bytes, uint64_t length)
{
	if (read_fully(output, bytes, length) != (int64_t)length)
		return bench_fail("a library's program is of another build; run make");
	return 0;
}

int library_run(const char *library, const struct library_job *job, struct samples *rates)
{
	AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
	AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);

	if (input < 0 || output < 0 || !write_fully(input, job->input, job->length))
		return bench_fail_errno("cannot make the input of %s", library);
	lseek(input, 0, SEEK_SET);
	if (launch(library, job, input, output) < 0)
		return -1;
	lseek(output, 0, SEEK_SET);
	for (uint32_t i = 0; i < job->repeats; i++) {
		uint64_t took_ns;

		if (take(output, &took_ns, sizeof(took_ns)) < 0 ||
		    (rates && samples_add(rates, 8.0 * (double)job->length / (double)took_ns) < 0))
			return -1;
	}
	return take(output, job->result, job->result_length);
}
