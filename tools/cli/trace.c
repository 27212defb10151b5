/* spinet trace */
#include <spinet/node.h>

#include "cli/print.h"

static void print_lines(json_t *report)
{
	size_t index;
	json_t *line;

	json_array_foreach(report, index, line)
		printf("%.6f %s: %s\n", json_number_value(json_object_get(line, "time_ns")) / 1e9,
		       cli_member_text(line, "attachment"), cli_member_text(line, "text"));
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO_FREE char *report = NULL;

	(void)operands;
	if (spinet_node_trace(&report) < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json, print_lines);
}

const struct cli_command trace_command = {
	.name = "trace",
	.summary = "Show the newest lines that handlers gave to spin_trace()",
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = run,
};
