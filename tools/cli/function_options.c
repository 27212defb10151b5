#include "cli/function_options.h"

#include <string.h>

int cli_function_failure(const struct function_settings *settings)
{
	const char *log = spinet_error_log();

	if (log && !settings->log)
		return cli_fail("%s\n  (--log prints the whole log.)", spinet_error());
	/* The log comes first, so that the explanation is what stays on the screen. */
	if (log)
		fprintf(stderr, "%s%s", log, log[strlen(log) - 1] == '\n' ? "" : "\n");
	return cli_fail("%s", spinet_error());
}

struct spinet_function *cli_open_function(const char *name_or_path,
					  const struct function_settings *settings)
{
	SPINET_OPTIONS(spinet_function_options, options, .compiler = settings->compiler);
	AUTO_FUNCTION struct spinet_function *function = NULL;
	int error = spinet_function_open(name_or_path, &options, &function);

	if (!error && spinet_function_warnings(function))
		cli_note("%s", spinet_function_warnings(function));
	for (size_t i = 0; !error && i < settings->assignments.count; i++)
		error = spinet_function_set(function, settings->assignments.items[i]);
	if (!error)
		return take_pointer(&function);
	cli_function_failure(settings);
	return NULL;
}
