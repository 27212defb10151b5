#include "support/command.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Enough for the largest file over the worst link, on a busy machine. */
#define COMMAND_LIMIT_MS 150000

#define CANNOT_START 127

struct command {
	pid_t pid; /* 0 once it has been reaped */
	int output_fd;
	char *output;
	char line[256];
};

static void release(void *subject)
{
	struct command *command = subject;

	if (command->pid > 0) {
		kill(command->pid, SIGKILL);
		waitpid(command->pid, NULL, 0);
	}
	close(command->output_fd);
	free(command->output);
	free(command);
}

static void describe(struct command *command, uint32_t host, const char *const *words)
{
	AUTO_FCLOSE FILE *line = fmemopen(command->line, sizeof(command->line) - 1, "w");

	assert_non_null(line);
	if (host != NO_HOST)
		fprintf(line, "n%u:", host);
	for (; *words; words++)
		fprintf(line, " %s", *words);
}

/* Returns twice, like fork(): the child's command has the pid 0. */
static struct command *fork_on(uint32_t host, const char *const *words)
{
	struct command *command = calloc(1, sizeof(*command));

	assert_non_null(command);
	command->output_fd = memfd_create("output", MFD_CLOEXEC);
	bed_defer(release, command);
	/* The processes that share a memfd would otherwise write over one another. */
	assert_int_equal(fcntl(command->output_fd, F_SETFL, O_APPEND), 0);
	describe(command, host, words);
	command->pid = fork();
	assert_true(command->pid >= 0);
	if (command->pid > 0)
		return command;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(command->output_fd, STDOUT_FILENO);
	dup2(command->output_fd, STDERR_FILENO);
	if (host != NO_HOST && lab_become_host(&bed, host) < 0)
		_exit(CANNOT_START);
	return command;
}

struct command *command_start(uint32_t host, const char *const *words)
{
	struct command *command = fork_on(host, words);

	if (command->pid > 0)
		return command;
	execvp(words[0], (char *const *)words);
	perror(words[0]);
	_exit(CANNOT_START);
}

struct command *command_fork(uint32_t host, void (*body)(void))
{
	struct command *command = fork_on(host, WORDS("a forked application"));

	if (command->pid > 0)
		return command;
	/* Or a failed assertion would go on to the next test, in the child. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	body();
	_exit(EXIT_SUCCESS);
}

pid_t command_pid(const struct command *command)
{
	assert_true(command->pid > 0);
	return command->pid;
}

static bool ends_within(pid_t pid, int timeout_ms)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	return pidfd < 0 || poll(&ended, 1, timeout_ms) > 0;
}

bool process_has_ended(pid_t pid)
{
	return ends_within(pid, 0);
}

bool command_is_running(const struct command *command)
{
	return !process_has_ended(command_pid(command));
}

const char *command_output(struct command *command)
{
	struct stat file;

	assert_int_equal(fstat(command->output_fd, &file), 0);
	free(command->output);
	command->output = calloc(file.st_size + 1, 1);
	assert_non_null(command->output);
	assert_int_equal(pread(command->output_fd, command->output, file.st_size, 0), file.st_size);
	return command->output;
}

/* Gives the exit status as a shell would. */
static int reap(struct command *command)
{
	int status;

	if (!ends_within(command_pid(command), COMMAND_LIMIT_MS))
		fail_msg("%s does not end:\n%s", command->line, command_output(command));
	assert_int_equal(waitpid(command->pid, &status, 0), command->pid);
	command->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

const char *command_expect(struct command *command, int status)
{
	const int found = reap(command);
	const char *output = command_output(command);

	if (found != status)
		fail_msg("%s exits %d, not %d:\n%s", command->line, found, status, output);
	return output;
}

const char *command_fails(struct command *command, const char *reason)
{
	const char *output = command_expect(command, 1);

	assert_contains(output, reason);
	if (count_lines(output) != 1)
		fail_msg("%s gives more than one error:\n%s", command->line, output);
	return output;
}

void command_kill(struct command *command, int number)
{
	assert_int_equal(kill(command_pid(command), number), 0);
	reap(command);
}

bool process_is_stopped(pid_t pid)
{
	char text[512];
	AUTO_FCLOSE FILE *file = NULL;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	file = fopen(text, "re");
	return file && fgets(text, sizeof(text), file) && strstr(text, ") T ");
}

void stop_process(pid_t pid)
{
	assert_true(pid > 1);
	assert_int_equal(kill(pid, SIGSTOP), 0);
	assert_eventually(process_is_stopped(pid));
}

void continue_process(pid_t pid)
{
	assert_true(process_is_stopped(pid));
	assert_int_equal(kill(pid, SIGCONT), 0);
}

const char *public_binary(void)
{
	run_ok(NO_HOST, "install", "-m", "755", bed.binary, "spinet");
	return "./spinet";
}

const char *word(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	assert_true(length >= 0);
	bed_defer(free, text);
	return text;
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" is not in:\n%s", part, text);
}

size_t count_lines(const char *text)
{
	size_t lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}
