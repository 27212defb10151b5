/* spinet doctor */
#include <string.h>

#include "cli/print.h"
#include "doctor/doctor.h"

static void print_check(const json_t *check)
{
	const char *interface = cli_member_text(check, "interface");
	const char *fix = cli_member_text(check, "fix");

	printf("%-8s %-10s %s%s%s\n", cli_member_text(check, "result"),
	       cli_member_text(check, "name"), interface, *interface ? ": " : "",
	       cli_member_text(check, "text"));
	if (*fix)
		printf("%-8s %-10s %s\n", "", "fix:", fix);
}

static size_t count_results(const json_t *checks, const char *result)
{
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(checks); i++)
		count += strcmp(cli_member_text(json_array_get(checks, i), "result"), result) == 0;
	return count;
}

/* Those that were added since the last call. The trial takes a moment. */
static void print_checks(const json_t *checks, size_t *printed)
{
	for (; *printed < json_array_size(checks); ++*printed)
		print_check(json_array_get(checks, *printed));
	fflush(stdout);
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO_JSON json_t *checks = json_array();
	struct checkup checkup = { .checks = checks };
	size_t printed = 0;

	checkup_look(&checkup, operands->items[0]);
	if (!settings->json)
		print_checks(checks, &printed);
	trial_run(&checkup);
	if (settings->json) {
		if (cli_print_json(
			    json_pack("{sb sO}", "ok", !checkup.has_failed, "checks", checks)))
			return CLI_FAILURE;
	} else {
		print_checks(checks, &printed);
		printf("\n%zu ok, %zu with a warning, %zu failed, %zu skipped\n",
		       count_results(checks, "ok"), count_results(checks, "warning"),
		       count_results(checks, "failed"), count_results(checks, "skipped"));
	}
	return checkup.has_failed ? CLI_FAILURE : CLI_SUCCESS;
}

const struct cli_command doctor_command = {
	.name = "doctor",
	.operands = "[IFACE]",
	.summary = "Check all that spinet needs here, and name each fix",
	.details =
		"Looks at the kernel, the node, and IFACE or else each loaded interface. Then it\n"
		"passes a message through two private nodes. It changes nothing, and sends\n"
		"nothing on a real link. The exit status is 1 if a check has failed.",
	.max_operands = 1,
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = run,
};
