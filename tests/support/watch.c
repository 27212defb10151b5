#include "support/watch.h"

#include <signal.h>
#include <string.h>

static bool catches_interrupts(const char *status_path)
{
	AUTO_FCLOSE FILE *status = fopen(status_path, "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, "SigCgt:", 7) == 0)
			return strtoull(line + 7, NULL, 16) >> (SIGINT - 1) & 1;
	return false;
}

struct command *watcher_start(uint32_t host, const char *const *words)
{
	const uint64_t before = status_number(host, "tracers");
	struct command *command = command_start(host, words);
	const char *path = word("/proc/%d/status", command_pid(command));

	assert_eventually(status_number(host, "tracers") > before && catches_interrupts(path));
	return command;
}

const char *watcher_end(struct command *command)
{
	assert_int_equal(kill(command_pid(command), SIGINT), 0);
	return command_expect(command, 0);
}

json_t *parse_json_lines(const char *text)
{
	json_t *lines = json_array();

	for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
		json_t *line = *text == '{' ? json_loadb(text, end - text, 0, NULL) : NULL;

		if (*text == '{' && json_array_append_new(lines, line) < 0)
			fail_msg("no JSON: %.*s", (int)(end - text), text);
	}
	return lines;
}
