#include "cli/executables.h"

#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal/cleanup.h"

const char *cli_own_binary(void)
{
	static char path[PATH_MAX];

	return path[0] || readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 ? path : NULL;
}

bool cli_find_program(const char *name, char path[PATH_MAX])
{
	const char *folders = getenv("PATH");

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && access(path, X_OK) == 0;
	for (const char *next = folders ? folders : _PATH_DEFPATH;; next++) {
		const size_t length = strcspn(next, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", (int)length, next, length ? "/" : "", name);
		if (access(path, X_OK) == 0)
			return true;
		next += length;
		if (!*next)
			return false;
	}
}

bool cli_find_part(const char *part, const char *name, char path[PATH_MAX])
{
	static const char *const folders[] = { "libexec", "../libexec" };
	const char *binary = cli_own_binary();

	for (size_t i = 0; binary && i < ARRAY_SIZE(folders); i++) {
		snprintf(path, PATH_MAX, "%.*s/%s/spinet/%s-%s",
			 (int)(strrchr(binary, '/') - binary), binary, folders[i], part, name);
		if (access(path, X_OK) == 0)
			return true;
	}
	return false;
}
