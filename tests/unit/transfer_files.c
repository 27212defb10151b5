/* The files of `send` and `recv`: read to a known length, and written whole or not at all. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/transfer/deadline.h"
#include "cli/transfer/input.h"
#include "cli/transfer/io.h"
#include "cli/transfer/output.h"
#include "internal/cleanup.h"

static char folder[] = "/tmp/spinet-files-XXXXXX";

static int enter_folder(void **state)
{
	(void)state;
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state)
{
	(void)state;
	unlink("file");
	return rmdir(folder);
}

static int make_old_file(void **state)
{
	AUTO_CLOSE int fd = open("file", O_CREAT | O_TRUNC | O_WRONLY, 0640);

	(void)state;
	return write_fully(fd, "old", 3) ? fchmod(fd, 0640) : -1;
}

static void assert_only_file_holds(const char *expected)
{
	AUTO_CLOSE int fd = open("file", O_RDONLY);
	char text[16] = {};
	glob_t found;

	assert_int_equal(read_fully(fd, text, sizeof(text) - 1), strlen(expected));
	assert_string_equal(text, expected);
	assert_int_equal(glob(".spinet*", 0, NULL, &found), GLOB_NOMATCH);
}

/* For what changes the whole process. Returns the wait status. */
static int in_child(int (*body)(void))
{
	const pid_t child = fork();
	int status;

	if (child == 0)
		_exit(body());
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static void output_replaces_the_target_of_a_link_when_whole(void **state)
{
	AUTO(output) struct output output = { .fd = -1 };
	struct stat file;

	(void)state;
	assert_int_equal(symlink("file", "link"), 0);
	assert_int_equal(output_open(&output, "link"), CLI_SUCCESS);
	assert_int_equal(output_reserve(&output, 5), CLI_SUCCESS);
	assert_int_equal(output_write(&output, "newer", 5), CLI_SUCCESS);
	assert_only_file_holds("old");
	assert_int_equal(output_publish(&output), CLI_SUCCESS);
	assert_int_equal(unlink("link"), 0);
	assert_only_file_holds("newer");
	assert_int_equal(stat("file", &file), 0);
	assert_int_equal(file.st_mode & ACCESSPERMS, 0640);
}

static void output_refuses_what_cannot_be_written(void **state)
{
	static const char *const paths[] = { "", ".", "new/", "absent/file", "file/below" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(output) struct output output = { .fd = -1 };

		assert_int_equal(output_open(&output, paths[i]), CLI_FAILURE);
	}
}

static int write_and_be_ended(void)
{
	struct output output;

	output_open(&output, "file");
	output_write(&output, "half", 4);
	return raise(SIGTERM);
}

static int write_with_no_room(void)
{
	AUTO(output) struct output output = { .fd = -1 };

	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 2, 2 });
	return output_open(&output, "file") == CLI_SUCCESS ? output_write(&output, "half", 4) : 0;
}

static void a_failed_output_leaves_the_old_file(void **state)
{
	(void)state;
	assert_int_equal(in_child(write_and_be_ended), W_EXITCODE(0, SIGTERM));
	assert_int_equal(in_child(write_with_no_room), W_EXITCODE(CLI_FAILURE, 0));
	assert_only_file_holds("old");
}

static int open_pipe(struct input *input, bool ends)
{
	int fds[2];

	if (pipe(fds) < 0 || !write_fully(fds[1], "piped", 5) || dup2(fds[0], STDIN_FILENO) < 0)
		return -1;
	if (ends)
		close(fds[1]);
	return input_open(input, "-");
}

static void a_pipe_is_spooled(void **state)
{
	AUTO(input) struct input input = { .fd = -1 };
	char text[6] = {};

	(void)state;
	assert_int_equal(open_pipe(&input, true), CLI_SUCCESS);
	assert_int_equal(input.length, 5);
	assert_int_equal(input_read(&input, text, 5), CLI_SUCCESS);
	assert_string_equal(text, "piped");
}

static int read_silent_pipe(void)
{
	struct input input;

	deadline_start(&(struct cli_optional){ .value = 10000000, .given = true });
	return open_pipe(&input, false);
}

static void the_deadline_ends_a_silent_pipe(void **state)
{
	(void)state;
	assert_int_equal(in_child(read_silent_pipe), W_EXITCODE(CLI_FAILURE, 0));
}

static void a_file_that_shrinks_is_an_error(void **state)
{
	AUTO(input) struct input input = { .fd = -1 };
	char data[10000];

	(void)state;
	assert_int_equal(truncate("file", sizeof(data)), 0);
	assert_int_equal(input_open(&input, "file"), CLI_SUCCESS);
	assert_int_equal(input.length, sizeof(data));
	assert_int_equal(truncate("file", sizeof(data) - 1), 0);
	assert_int_equal(input_read(&input, data, sizeof(data)), CLI_FAILURE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(output_replaces_the_target_of_a_link_when_whole,
				       make_old_file),
		cmocka_unit_test_setup(output_refuses_what_cannot_be_written, make_old_file),
		cmocka_unit_test_setup(a_failed_output_leaves_the_old_file, make_old_file),
		cmocka_unit_test(a_pipe_is_spooled),
		cmocka_unit_test(the_deadline_ends_a_silent_pipe),
		cmocka_unit_test_setup(a_file_that_shrinks_is_an_error, make_old_file),
	};

	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
