/* spinet attach and spinet detach */
#include <spinet/node.h>

#include "cli/words.h"
#include "internal/cleanup.h"

DEFINE_CLEANUP(struct spinet_function *, spinet_function_close)

struct settings {
	const char *endpoint;
	uint16_t udp_port;
	const char *from;
	struct cli_optional forward;
	struct cli_list assignments;
	bool log;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, endpoint, endpoint, "endpoint", "ENDPOINT",
		   "handle the messages to this endpoint"),
	CLI_OPTION(struct settings, udp_port, port, "udp", "PORT",
		   "handle the plain UDP datagrams to this port"),
	CLI_OPTION(struct settings, from, text, "from", "SENDER",
		   "only those from HOST[/ENDPOINT], or with --udp from HOST[:PORT]"),
	CLI_OPTION(struct settings, forward, entry, "forward", "ENTRY",
		   "send the output where this entry of the directory says"),
	CLI_OPTION(struct settings, assignments, list, "set", "KEY=VALUE",
		   "set a parameter; may be repeated"),
	CLI_FLAG(struct settings, log, "log", "show the compiler's or the verifier's whole log"),
	{},
};

static int fail(const struct settings *settings)
{
	if (settings->log && spinet_error_log())
		fprintf(stderr, "%s\n", spinet_error_log());
	return cli_fail("%s", spinet_error());
}

static int attach(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	SPINET_OPTIONS(spinet_attach_options, rule, .endpoint = settings->endpoint,
		       .udp_port = settings->udp_port, .from = settings->from,
		       .forward = settings->forward.given,
		       .entry = (uint32_t)settings->forward.value);
	AUTO(spinet_function_close) struct spinet_function *function = NULL;

	if (!settings->endpoint == !settings->udp_port)
		return cli_wrong_call("give either --endpoint ENDPOINT or --udp PORT");
	if (spinet_function_open(operands->items[1], NULL, &function) < 0)
		return fail(settings);
	for (size_t i = 0; i < settings->assignments.count; i++)
		if (spinet_function_set(function, settings->assignments.items[i]) < 0)
			return cli_wrong_call("%s", spinet_error());
	if (spinet_attach(operands->items[0], function, &rule) < 0)
		return fail(settings);
	return CLI_SUCCESS;
}

const struct cli_command attach_command = {
	.name = "attach",
	.operands = "NAME FUNCTION",
	.summary = "Bind a function to an endpoint's messages, or to a UDP port",
	.details =
		"FUNCTION is a shipped function's name, a .c file or an object. The attachment\n"
		"applies from the next message; one with --from beats one without. The same NAME\n"
		"again swaps it, and keeps state that has the same layout. Needs root.",
	.min_operands = 2,
	.max_operands = 2,
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = attach,
};

static int detach(const void *parsed, const struct cli_list *operands)
{
	(void)parsed;
	if (spinet_detach(operands->items[0]) < 0)
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

const struct cli_command detach_command = {
	.name = "detach",
	.operands = "NAME",
	.summary = "Remove an attachment",
	.min_operands = 1,
	.max_operands = 1,
	.run = detach,
};
