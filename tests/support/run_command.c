#include "support/run_command.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/bytes.h"
#include "function/file.h"

#define LONGEST_OUTPUT (8U << 20)

const char *spinet_program(void)
{
	const char *program = getenv("SPINET");

	assert_non_null(program);
	return program;
}

static _Noreturn void become(const char *const *words, int input, int output)
{
	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	execvp(words[0], (char *const *)words);
	perror(words[0]);
	_exit(127);
}

const char *run_program(int status, const char *input, const char *const *words)
{
	static char text[LONGEST_OUTPUT];
	AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
	int ends[2];
	int ended;

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	assert_int_equal(file_write_all(ends[1], input, strlen(input)), 0);
	close(ends[1]);

	const pid_t child = fork();

	if (child == 0)
		become(words, ends[0], output);
	close(ends[0]);
	assert_int_equal(waitpid(child, &ended, 0), child);

	const ssize_t length = pread(output, text, sizeof(text) - 1, 0);

	assert_in_range(length, 0, sizeof(text) - 2);
	text[length] = '\0';
	if (!WIFEXITED(ended) || WEXITSTATUS(ended) != status)
		fail_msg("expected exit status %d, but got wait status %#x:\n%.2000s", status,
			 ended, text);
	return text;
}

json_t *parse_report(const char *output)
{
	json_t *report = json_loads(output, JSON_DISABLE_EOF_CHECK, NULL);

	if (!report)
		fail_msg("no report in:\n%.2000s", output);
	return report;
}

void expect_member(const json_t *report, const char *key, const char *expected)
{
	expect_json(json_incref(json_object_get(report, key)), expected);
}

void expect_text(const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		fail_msg("expected \"%s\" in:\n%.4000s", part, text ? text : "nothing");
}

void write_function(const char *text)
{
	AUTO_FREE char *whole = NULL;
	const int length = asprintf(&whole, "#include <spinet/handler.h>\n%s\n", text);

	assert_true(length > 0);
	write_source_file("f.c", whole, (size_t)length);
}

uint8_t *write_input(size_t length)
{
	uint8_t *bytes = malloc(length + 1);
	uint64_t random = length;

	assert_non_null(bytes);
	for (size_t i = 0; i < length; i++) {
		random = random * 2862933555777941757ULL + 3037000493ULL;
		bytes[i] = (uint8_t)(random >> 56);
	}
	write_source_file("in", bytes, length);
	return bytes;
}

void expect_output(const void *bytes, size_t length)
{
	AUTO_FCLOSE FILE *file = fopen("out", "re");
	AUTO_FREE uint8_t *found = malloc(length + 1);

	assert_non_null(file);
	assert_non_null(found);
	assert_int_equal(fread(found, 1, length + 1, file), length);
	assert_true(memcmp(found, bytes, length) == 0);
	assert_int_equal(unlink("out"), 0);
}
