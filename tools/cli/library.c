/* spinet library show, add and remove */
#include <spinet/node.h>

#include "cli/function_options.h"
#include "cli/print.h"

struct settings {
	struct function_settings function;
	bool for_jobs;
};

static const struct cli_option add_options[] = {
	FUNCTION_OPTIONS(struct settings, function),
	CLI_FLAG(struct settings, for_jobs, "for-jobs",
		 "only let jobs stage it in; nobody can name this copy"),
	{},
};

static void print_library(json_t *report)
{
	static const struct cli_column columns[] = {
		{ "FUNCTION", "name" },
		{ "ORIGIN", "origin" },
		{ "JOB", "job" },
		{ "STATE", "state" },
		{ "LOADS", "loads" },
		{ "EVICTIONS", "evictions" },
		{},
	};
	json_t *functions = json_object_get(report, "functions");
	json_t *function;
	size_t i;

	printf("%lld of %lld slots in use\n",
	       json_integer_value(json_object_get(report, "resident")),
	       json_integer_value(json_object_get(report, "slots")));
	cli_print_table("", columns, functions);
	json_array_foreach(functions, i, function) {
		if (json_is_string(json_object_get(function, "failure")))
			printf("the last load failed: %s\n", cli_member_text(function, "failure"));
	}
}

static int show(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO_FREE char *report = NULL;

	(void)operands;
	if (spinet_library_show(&report) < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json, print_library);
}

static int add(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	SPINET_OPTIONS(spinet_library_options, how, .for_jobs = settings->for_jobs);
	AUTO_FUNCTION struct spinet_function *function = NULL;
	const int status = cli_open_function(operands->items[1], &settings->function, &function);

	if (status != CLI_SUCCESS)
		return status;
	if (spinet_library_add(operands->items[0], function, &how) < 0)
		return cli_function_failure(&settings->function);
	return CLI_SUCCESS;
}

static int remove_function(const void *parsed, const struct cli_list *operands)
{
	(void)parsed;
	if (spinet_library_remove(operands->items[0]) < 0)
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

static const struct cli_command show_command = {
	.name = "show",
	.summary = "List the functions, and say which are resident",
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = show,
};

static const struct cli_command add_command = {
	.name = "add",
	.operands = "NAME FUNCTION",
	.summary = "Verify a function, and add it under a name",
	.details =
		"FUNCTION is C source, an object or a shipped function. Every user and every peer\n"
		"may then name it. The same name again replaces it, with fresh state.",
	.min_operands = 2,
	.max_operands = 2,
	.options = add_options,
	CLI_SETTINGS(struct settings),
	.run = add,
};

static const struct cli_command remove_command = {
	.name = "remove",
	.operands = "NAME",
	.summary = "Remove a function that was added",
	.min_operands = 1,
	.max_operands = 1,
	.run = remove_function,
};

static const struct cli_command *const subcommands[] = { &show_command, &add_command,
							 &remove_command, NULL };

const struct cli_command library_command = {
	.name = "library",
	.summary = "Manage the functions that a node loads on demand",
	.subcommands = subcommands,
};
