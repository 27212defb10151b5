/* spinet state */
#include <spinet/node.h>

#include "cli/print_state.h"

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO_FREE char *report = NULL;

	if (spinet_attachment_state(operands->items[0], &report) < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json, cli_print_state);
}

const struct cli_command state_command = {
	.name = "state",
	.operands = "NAME",
	.summary = "Show an attachment's state by field name",
	.min_operands = 1,
	.max_operands = 1,
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = run,
};
