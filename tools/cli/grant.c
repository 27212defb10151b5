/* spinet grant and spinet revoke */
#include <spinet/directory.h>
#include <spinet/node.h>

#include "cli/print.h"

#define RIGHTS "call directory hold"

static void print_grants(json_t *grants)
{
	const char *right;
	json_t *networks, *network;
	size_t i;

	json_object_foreach(grants, right, networks) {
		printf("%s:%s", right, json_array_size(networks) ? "" : " nobody");
		json_array_foreach(networks, i, network)
			printf(" %s", json_string_value(network));
		putchar('\n');
	}
}

static int show(bool json)
{
	AUTO_FREE char *text = NULL;

	if (spinet_node_status(&text) < 0)
		return cli_fail("%s", spinet_error());

	AUTO_JSON json_t *status = json_loads(text, 0, NULL);
	json_t *grants = json_object_get(status, "grants");

	if (json)
		return cli_print_json(json_incref(grants));
	print_grants(grants);
	return CLI_SUCCESS;
}

static int give(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;

	if (operands->count == 0)
		return show(settings->json);
	if (operands->count == 1)
		return cli_wrong_call("name the hosts or networks that are to have the right");
	return cli_outcome(
		spinet_grant(operands->items[0], operands->items + 1, operands->count - 1));
}

static int take(const void *parsed, const struct cli_list *operands)
{
	(void)parsed;
	return cli_outcome(
		spinet_revoke(operands->items[0], operands->items + 1, operands->count - 1));
}

const struct cli_command grant_command = {
	.name = "grant",
	.operands = "[RIGHT HOST|ADDRESS/BITS...]",
	.summary = "Give other hosts a right on this node, or list who has which",
	.details =
		"call       their users may send active messages: run any function of the library,\n"
		"           name any entry of the directory, and read and write the scratchpad\n"
		"directory  their administrators may read and change the directory\n"
		"hold       their administrators may have memory held here, as for an array, or freed\n\n"
		"A new node grants nothing. Giving needs root.",
	.choices = RIGHTS,
	.max_operands = CLI_UNLIMITED,
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = give,
};

const struct cli_command revoke_command = {
	.name = "revoke",
	.operands = "RIGHT HOST|ADDRESS/BITS...",
	.summary = "Take back a right, from the next message on",
	.details = "Name each host or network as it was granted.",
	.choices = RIGHTS,
	.min_operands = 2,
	.max_operands = CLI_UNLIMITED,
	.run = take,
};
