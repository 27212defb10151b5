/* spinet directory set, show and clear */
#include <spinet/node.h>
#include <string.h>

#include "cli/print.h"
#include "cli/words.h"

#define ACTIONS "store | recycle NAME | forward HOST[/ENDPOINT],..."

static int read_entry(const char *text, uint32_t *entry)
{
	struct cli_optional parsed = {};
	const char *expected = cli_parse_entry(text, &parsed);

	*entry = (uint32_t)parsed.value;
	return expected ? cli_wrong_call("'%s': expected %s", text, expected) : CLI_SUCCESS;
}

static int outcome(int error)
{
	return error < 0 ? cli_fail("%s", spinet_error()) : CLI_SUCCESS;
}

static int set_forward(uint32_t entry, const char *list)
{
	struct cli_list peers;
	const int status = cli_split_hosts(list, &peers);
	AUTO_FREE const char **items = peers.items;

	if (status != CLI_SUCCESS)
		return status;
	return outcome(spinet_directory_forward(entry, items, peers.count));
}

static int set(const void *parsed, const struct cli_list *operands)
{
	const char *action = operands->items[1];
	const char *target = operands->items[2];
	uint32_t entry;

	(void)parsed;
	if (read_entry(operands->items[0], &entry) != CLI_SUCCESS)
		return CLI_WRONG_CALL;
	if (strcmp(action, "store") == 0 && !target)
		return outcome(spinet_directory_store(entry));
	if (strcmp(action, "recycle") == 0 && target)
		return outcome(spinet_directory_recycle(entry, target));
	if (strcmp(action, "forward") == 0 && target)
		return set_forward(entry, target);
	return cli_wrong_call("after the entry, expected " ACTIONS);
}

static void print_entries(json_t *report)
{
	static const struct cli_column columns[] = {
		{ "ENTRY", "entry" },
		{ "ACTION", "action" },
		{ "TARGETS", "targets" },
		{},
	};

	if (json_array_size(report) == 0)
		puts("the directory is empty");
	else
		cli_print_table("", columns, report);
}

static int print_one_entry(const char *text, uint32_t entry, bool json)
{
	AUTO_JSON json_t *all = json_loads(text, 0, NULL);
	size_t index;
	json_t *row;

	json_array_foreach(all, index, row) {
		AUTO_JSON json_t *one = NULL;

		if (json_integer_value(json_object_get(row, "entry")) != entry)
			continue;
		one = json_pack("[O]", row);
		if (json)
			return cli_print_json(take_pointer(&one));
		print_entries(one);
		return CLI_SUCCESS;
	}
	if (json)
		return cli_print_json(json_array());
	printf("entry %u is empty\n", entry);
	return CLI_SUCCESS;
}

static int show(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO_FREE char *report = NULL;
	uint32_t entry = 0;

	if (operands->count && read_entry(operands->items[0], &entry) != CLI_SUCCESS)
		return CLI_WRONG_CALL;
	if (spinet_directory_show(&report) < 0)
		return cli_fail("%s", spinet_error());
	if (operands->count)
		return print_one_entry(report, entry, settings->json);
	return cli_print_report(report, settings->json, print_entries);
}

static int clear(const void *parsed, const struct cli_list *operands)
{
	uint32_t entry;

	(void)parsed;
	if (read_entry(operands->items[0], &entry) != CLI_SUCCESS)
		return CLI_WRONG_CALL;
	return outcome(spinet_directory_clear(entry));
}

static const struct cli_command set_command = {
	.name = "set",
	.operands = "ENTRY " ACTIONS,
	.summary = "Set an entry, from the next message on",
	.details =
		"The output of an attachment with --forward ENTRY is stored in a receive, recycled\n"
		"through another attachment, or forwarded to one or many endpoints.",
	.min_operands = 2,
	.max_operands = 3,
	.run = set,
};

static const struct cli_command show_command = {
	.name = "show",
	.operands = "[ENTRY]",
	.summary = "Show the entries that are set",
	.max_operands = 1,
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = show,
};

static const struct cli_command clear_command = {
	.name = "clear",
	.operands = "ENTRY",
	.summary = "Empty an entry",
	.min_operands = 1,
	.max_operands = 1,
	.run = clear,
};

static const struct cli_command *const subcommands[] = { &set_command, &show_command,
							 &clear_command, NULL };

const struct cli_command directory_command = {
	.name = "directory",
	.summary = "Say where the output of functions goes",
	.subcommands = subcommands,
};
