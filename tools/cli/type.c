/* spinet type */
#include "cli/print.h"
#include "cli/transfer/type_option.h"

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)

static void print_number(const json_t *report, const char *label, const char *key)
{
	printf("%-18s%" JSON_INTEGER_FORMAT "\n", label,
	       json_integer_value(json_object_get(report, key)));
}

static void print_type(json_t *report)
{
	const json_t *overlaps = json_object_get(report, "overlaps");

	print_number(report, "size", "size");
	print_number(report, "extent", "extent");
	print_number(report, "lower bound", "lower_bound");
	print_number(report, "upper bound", "upper_bound");
	print_number(report, "true lower bound", "true_lower_bound");
	print_number(report, "true extent", "true_extent");
	print_number(report, "blocks", "blocks");
	printf("%-18s%s\n", "overlaps",
	       json_is_null(overlaps) ? "too large to tell" :
	       json_is_true(overlaps) ? "yes, so it can only send" :
					"no");
	printf("%-18s%s\n", "strategy", cli_member_text(report, "strategy"));
	print_number(report, "layout size", "layout_size");
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	AUTO_FREE char *report = NULL;
	const int status = type_operand_read(operands->items[0], &type);

	if (status != CLI_SUCCESS)
		return status;
	if (spinet_datatype_describe(type, &report) < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json, print_type);
}

const struct cli_command type_command = {
	.name = "type",
	.operands = "DATATYPE",
	.summary = "Show a datatype's measures, and how it is placed",
	.details =
		"DATATYPE is text such as 'vector(1024, 2, 8, double)', or @FILE. Its constructors\n"
		"are MPI's: contiguous, vector, hvector, indexed, hindexed, indexed_block,\n"
		"hindexed_block, struct, subarray, darray, resized and dup. Lists go in brackets,\n"
		"with no count: 'indexed([2, 1], [0, 5], int)'. Measures are in bytes.",
	.min_operands = 1,
	.max_operands = 1,
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = run,
};
