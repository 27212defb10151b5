/* spinet directory set, show and clear */
#include <spinet/directory.h>
#include <string.h>

#include "cli/print.h"
#include "cli/words.h"

#define ACTIONS "store | recycle NAME | forward HOST[/ENDPOINT],... | reply"

struct settings {
	const char *host;
	const char *name;
	const char *function;
	struct cli_list assignments;
	uint32_t operation;
	struct spinet_vector b;
	struct spinet_vector c;
	bool json;
};

#define HOST_OPTION                                             \
	CLI_OPTION(struct settings, host, text, "host", "HOST", \
		   "that node's directory (default: this one's)")

static const struct cli_option set_options[] = {
	HOST_OPTION,
	CLI_OPTION(struct settings, name, endpoint, "name", "NAME",
		   "make it the stage that takes the messages to this endpoint"),
	CLI_OPTION(struct settings, function, text, "function", "FUNCTION",
		   "of the node's library (default: a copy)"),
	CLI_OPTION(struct settings, assignments, list, "set", "KEY=VALUE",
		   "a call parameter of that function; may be repeated"),
	CLI_OPTION(struct settings, operation, u32, "operation", "N", "its sub-operation"),
	CLI_OPTION(struct settings, b, vector, "vector-b", "OFFSET:LENGTH",
		   "its second input, in the scratchpad"),
	CLI_OPTION(struct settings, c, vector, "vector-c", "OFFSET:LENGTH",
		   "store in the scratchpad, not in a receive"),
	{},
};

static const struct cli_option show_options[] = {
	HOST_OPTION,
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static const struct cli_option clear_options[] = { HOST_OPTION, {} };

static int read_entry(const char *text, uint32_t *entry)
{
	struct cli_optional parsed = {};
	const char *expected = cli_parse_entry(text, &parsed);

	*entry = (uint32_t)parsed.value;
	return expected ? cli_wrong_call("'%s': expected %s", text, expected) : CLI_SUCCESS;
}

/* Takes the entry. */
static int change(const char *host, json_t *entry)
{
	AUTO_JSON json_t *entries = json_pack("[o]", entry);
	AUTO_FREE char *text = json_dumps(entries, JSON_COMPACT);

	if (!text)
		return cli_fail("out of memory");
	return spinet_directory_change(host, text, NULL, NULL) < 0 ?
		       cli_fail("%s", spinet_error()) :
		       CLI_SUCCESS;
}

static json_t *list_of(const struct cli_list *words)
{
	json_t *list = json_array();

	for (size_t i = 0; i < words->count; i++)
		json_array_append_new(list, json_any_text(words->items[i]));
	return list;
}

static json_t *text_if_given(const char *text)
{
	return text ? json_any_text(text) : NULL;
}

static json_t *vector_if_given(struct spinet_vector vector)
{
	return vector.length ? json_pack("{sI sI}", "offset", (json_int_t)vector.offset, "length",
					 (json_int_t)vector.length) :
			       NULL;
}

static int set_entry(const struct settings *settings, uint32_t entry, const char *action,
		     const struct cli_list *targets)
{
	return change(settings->host,
		      json_pack("{sI so* so* so sI so* so* ss so}", "entry", (json_int_t)entry,
				"name", text_if_given(settings->name), "function",
				text_if_given(settings->function), "set",
				list_of(&settings->assignments), "operation",
				(json_int_t)settings->operation, "b", vector_if_given(settings->b),
				"c", vector_if_given(settings->c), "action", action, "targets",
				list_of(targets)));
}

static int set_forward(const struct settings *settings, uint32_t entry, const char *list)
{
	struct cli_list peers;
	const int status = cli_split_hosts(list, &peers);
	AUTO_FREE const char **items = peers.items;

	return status == CLI_SUCCESS ? set_entry(settings, entry, "forward",
						 &(struct cli_list){ items, peers.count }) :
				       status;
}

static int set(const void *parsed, const struct cli_list *operands)
{
	const char *action = operands->items[1];
	const struct cli_list targets = { operands->items + 2, operands->count - 2 };
	uint32_t entry;

	if (read_entry(operands->items[0], &entry) != CLI_SUCCESS)
		return CLI_WRONG_CALL;
	if (targets.count ? strcmp(action, "recycle") == 0 :
			    strcmp(action, "store") == 0 || strcmp(action, "reply") == 0)
		return set_entry(parsed, entry, action, &targets);
	if (strcmp(action, "forward") == 0 && targets.count)
		return set_forward(parsed, entry, targets.items[0]);
	return cli_wrong_call("after the entry, expected " ACTIONS);
}

static void print_entries(json_t *report)
{
	static const struct cli_column columns[] = {
		{ "ENTRY", "entry" },	{ "NAME", "name" },	  { "FUNCTION", "function" },
		{ "ACTION", "action" }, { "TARGETS", "targets" }, {},
	};

	if (json_array_size(report) == 0)
		puts("the directory is empty");
	else
		cli_print_table("", columns, report);
}

static json_t *entries_numbered(json_t *all, uint32_t entry)
{
	json_t *found = json_array();
	size_t index;
	json_t *row;

	json_array_foreach(all, index, row) {
		if (json_number_of(row, "entry") == entry)
			json_array_append(found, row);
	}
	return found;
}

static int show(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO_FREE char *report = NULL;
	uint32_t entry = 0;

	if (operands->count && read_entry(operands->items[0], &entry) != CLI_SUCCESS)
		return CLI_WRONG_CALL;
	if (spinet_directory_read(settings->host, &report) < 0)
		return cli_fail("%s", spinet_error());

	AUTO_JSON json_t *directory = json_loads(report, 0, NULL);
	json_t *all = json_object_get(directory, "entries");
	AUTO_JSON json_t *shown = operands->count ? entries_numbered(all, entry) : json_incref(all);

	if (settings->json)
		return cli_print_json(take_pointer(&shown));
	if (operands->count && !json_array_size(shown))
		printf("entry %u is empty\n", entry);
	else
		print_entries(shown);
	return CLI_SUCCESS;
}

static int clear(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	uint32_t entry;

	if (read_entry(operands->items[0], &entry) != CLI_SUCCESS)
		return CLI_WRONG_CALL;
	return change(settings->host,
		      json_pack("{sI ss}", "entry", (json_int_t)entry, "action", "clear"));
}

static const struct cli_command set_command = {
	.name = "set",
	.operands = "ENTRY " ACTIONS,
	.summary = "Set an entry, from the next message on",
	.details =
		"An entry says where output goes: into a receive, through another stage or\n"
		"attachment of the node, to one or many endpoints, or back to the origin. It is\n"
		"the output of an attachment with --forward ENTRY, of an active message that\n"
		"names the entry, or of the entry's own function, which with --name takes every\n"
		"message to that endpoint.",
	.min_operands = 2,
	.max_operands = 3,
	.options = set_options,
	CLI_SETTINGS(struct settings),
	.run = set,
};

static const struct cli_command show_command = {
	.name = "show",
	.operands = "[ENTRY]",
	.summary = "Show the entries that are set",
	.max_operands = 1,
	.options = show_options,
	CLI_SETTINGS(struct settings),
	.run = show,
};

static const struct cli_command clear_command = {
	.name = "clear",
	.operands = "ENTRY",
	.summary = "Empty an entry",
	.min_operands = 1,
	.max_operands = 1,
	.options = clear_options,
	CLI_SETTINGS(struct settings),
	.run = clear,
};

static const struct cli_command *const subcommands[] = { &set_command, &show_command,
							 &clear_command, NULL };

const struct cli_command directory_command = {
	.name = "directory",
	.summary = "Say where the output of functions goes",
	.subcommands = subcommands,
};
