/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/compiler.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include <internal/cleanup.h>
#include <internal/folder.h>
#include <spinet/base.h>

#include "base/bytes.h"
#include "base/error.h"

#define OLDEST_CLANG	14
#define NEWEST_CLANG	40 /* only bounds the search for names like clang-19 */
#define COMPILE_SECONDS 60
#define MOST_ARGUMENTS	64

/* Gives the major version. gcc answers too, but fails at -target. */
static int ask_version(const char *compiler)
{
	const char *const arguments[] = { compiler, "-target", "bpf", "-dumpversion", NULL };
	struct process_result result = {};
	const int error = process_run(arguments, COMPILE_SECONDS, &result);
	AUTO_FREE char *output = result.output;

	if (error)
		return error;
	return result.succeeded ? (int)(strtoul(output, NULL, 10) % 1000) : 0;
}

/* Tries "clang", then the names with a version, from the newest down. */
static int find_compiler(struct compiler *compiler)
{
	compiler->program = compiler->found;
	snprintf(compiler->found, sizeof(compiler->found), "clang");
	for (int version = NEWEST_CLANG; ask_version(compiler->found) < OLDEST_CLANG; version--) {
		if (version < OLDEST_CLANG)
			return spinet_fail(ENOENT,
					   "no clang %d or newer is on the PATH; install one (apt "
					   "install clang), or use an object built elsewhere",
					   OLDEST_CLANG);
		snprintf(compiler->found, sizeof(compiler->found), "clang-%d", version);
	}
	return 0;
}

static int check_compiler(const char *compiler)
{
	const int version = ask_version(compiler);

	if (version >= 0 && version < OLDEST_CLANG)
		return spinet_fail(EINVAL, "%s is not clang %d or newer; name another compiler",
				   compiler, OLDEST_CLANG);
	return version < 0 ? version : 0;
}

char *join_text(const char *first, const char *second, const char *third)
{
	char *joined;

	return asprintf(&joined, "%s%s%s", first, second, third) < 0 ? NULL : joined;
}

static int make_folder(char **folder)
{
	const char *variable = secure_getenv("TMPDIR");
	const char *parent = variable && variable[0] == '/' ? variable : "/tmp";
	AUTO_FREE char *path = join_text(parent, "/", "spinet-XXXXXX");

	if (!path || !mkdtemp(path))
		return spinet_fail_errno("cannot make a folder in %s (TMPDIR)", parent);
	*folder = take_pointer(&path);
	return 0;
}

int compiler_open(struct compiler *compiler, const char *program)
{
	*compiler = (struct compiler){ .program = program };

	const int error = program ? check_compiler(program) : find_compiler(compiler);

	return error ? error : make_folder(&compiler->folder);
}

void compiler_close(struct compiler *compiler)
{
	if (compiler->folder)
		folder_remove(compiler->folder);
	free(compiler->folder);
}

char *compiler_path(const struct compiler *compiler, const char *name)
{
	return join_text(compiler->folder, "/", name);
}

int compiler_write(const struct compiler *compiler, const char *name, const void *bytes,
		   size_t size)
{
	AUTO_FREE char *path = compiler_path(compiler, name);
	AUTO_CLOSE int fd = -1;

	if (!path)
		return spinet_fail_errno("cannot write to %s", compiler->folder);
	for (char *slash = path + strlen(compiler->folder); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		/* Whatever makes this fail, but for the folder being there, fails the open too. */
		mkdir(path, 0700);
		*slash = '/';
	}
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, bytes, size) < 0)
		return spinet_fail_errno("cannot write %s", path);
	return 0;
}

int compiler_run(const struct compiler *compiler, const char *const *const *lists,
		 struct process_result *result)
{
	const char *arguments[MOST_ARGUMENTS + 1] = { compiler->program };
	size_t count = 1;

	for (; *lists; lists++) {
		for (const char *const *argument = *lists; *argument; argument++) {
			if (count == MOST_ARGUMENTS)
				return spinet_fail(E2BIG, "too many arguments for the compiler");
			arguments[count++] = *argument;
		}
	}
	return process_run(arguments, COMPILE_SECONDS, result);
}
