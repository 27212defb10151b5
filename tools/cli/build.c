/* spinet build */
#include <string.h>
#include <sys/stat.h>

#include "cli/function_options.h"
#include "cli/transfer/io.h"

struct settings {
	const char *output;
	struct function_settings function;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, output, text, "output", "OBJECT",
		   "write OBJECT, not FILE.o in the working directory", .letter = 'o'),
	FUNCTION_OPTIONS(struct settings, function),
	{},
};

/* As a compiler does it: "dir/f.c" gives "f.o". */
static char *default_output(const char *source)
{
	const char *name = basename(source);
	const char *dot = strrchr(name, '.');
	const size_t length = dot && dot != name ? (size_t)(dot - name) : strlen(name);
	char *output;

	return asprintf(&output, "%.*s.o", (int)length, name) < 0 ? NULL : output;
}

static bool lead_to_one_file(const char *first, const char *second)
{
	struct stat one;
	struct stat other;

	return stat(first, &one) == 0 && stat(second, &other) == 0 && is_same_file(&one, &other);
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const char *source = operands->items[0];
	AUTO_FREE char *output =
		settings->output ? strdup(settings->output) : default_output(source);
	AUTO_FUNCTION struct spinet_function *function = NULL;

	if (!output)
		return cli_fail("out of memory");
	if (lead_to_one_file(source, output))
		return cli_fail("%s would be overwritten by its own object; name another with -o",
				source);

	const int status = cli_open_function(source, &settings->function, &function);

	if (status != CLI_SUCCESS)
		return status;
	if (spinet_function_save(function, output) < 0)
		return cli_function_failure(&settings->function);
	return CLI_SUCCESS;
}

const struct cli_command build_command = {
	.name = "build",
	.operands = "FILE.c",
	.summary = "Compile a function into an object",
	.details =
		"Needs clang 14 or newer, and no privilege. The object holds none of the runtime,\n"
		"so it keeps working with later releases. --set changes a parameter's default.",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .output = NULL),
	.run = run,
};
