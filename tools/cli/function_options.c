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

int cli_open_function(const char *name_or_path, const struct function_settings *settings,
		      struct spinet_function **function)
{
	SPINET_OPTIONS(spinet_function_options, options, .compiler = settings->compiler);

	if (spinet_function_open(name_or_path, &options, function) < 0)
		return cli_function_failure(settings);
	if (spinet_function_warnings(*function))
		cli_note("%s", spinet_function_warnings(*function));
	for (size_t i = 0; i < settings->assignments.count; i++)
		if (spinet_function_set(*function, settings->assignments.items[i]) < 0)
			return cli_wrong_call("%s", spinet_error());
	return CLI_SUCCESS;
}
