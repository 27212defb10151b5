/* spinet state */
#include <spinet/job.h>
#include <spinet/node.h>

#include "cli/print_state.h"

struct settings {
	const char *job;
	bool json;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, job, text, "job", "JOB",
		   "NAME is a function that this job has staged in; needs no root"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	const char *name = operands->items[0];
	AUTO_FREE char *report = NULL;
	const int error = settings->job ? spinet_job_state(settings->job, name, &report) :
					  spinet_attachment_state(name, &report);

	if (error < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json, cli_print_state);
}

const struct cli_command state_command = {
	.name = "state",
	.operands = "NAME",
	.summary = "Show an attachment's state by field name",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = run,
};
