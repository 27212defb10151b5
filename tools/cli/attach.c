/* spinet attach and spinet detach */
#include <spinet/node.h>

#include "cli/function_options.h"
#include "cli/words.h"
#include "internal/clock.h"

struct settings {
	const char *endpoint;
	uint16_t udp_port;
	bool receives;
	const char *from;
	struct cli_optional forward;
	const char *engine;
	uint64_t budget_ns;
	struct function_settings function;
};

static const char *cli_parse_budget(const char *text, void *field)
{
	uint64_t ns;

	if (cli_parse_time(text, &ns) || ns == 0 || ns > SECOND_NS)
		return "a time for one packet, such as 2us or 0.5us, up to 1s";
	return cli_parse_time(text, field);
}

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, endpoint, endpoint, "endpoint", "ENDPOINT",
		   "handle the messages to this endpoint"),
	CLI_OPTION(struct settings, udp_port, port, "udp", "PORT",
		   "handle the plain UDP datagrams to this port"),
	CLI_FLAG(struct settings, receives, "receives",
		 "handle the messages of the receives that ask for NAME"),
	CLI_OPTION(struct settings, from, text, "from", "SENDER",
		   "only those from HOST[/ENDPOINT], or with --udp from HOST[:PORT]"),
	CLI_OPTION(struct settings, forward, entry, "forward", "ENTRY",
		   "send the output where this entry of the directory says"),
	CLI_OPTION(struct settings, engine, engine, "engine", "E",
		   "on a node that offloads: native runs a flow's function behind the NIC"),
	CLI_OPTION(struct settings, budget_ns, budget, "budget", "TIME",
		   "count the packets that take longer, and abort a message that keeps doing so"),
	FUNCTION_OPTIONS(struct settings, function),
	{},
};

static int attach(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	SPINET_OPTIONS(spinet_attach_options, rule, .endpoint = settings->endpoint,
		       .udp_port = settings->udp_port, .budget_ns = settings->budget_ns,
		       .from = settings->from, .engine = settings->engine,
		       .receives = settings->receives, .forward = settings->forward.given,
		       .entry = (uint32_t)settings->forward.value);

	if ((settings->endpoint != NULL) + (settings->udp_port != 0) + settings->receives != 1)
		return cli_wrong_call("give one of --endpoint ENDPOINT, --udp PORT and --receives");
	if (settings->receives && (settings->from || settings->forward.given))
		return cli_wrong_call("--receives goes with neither --from nor --forward");

	AUTO_FUNCTION struct spinet_function *function = NULL;
	const int status = cli_open_function(operands->items[1], &settings->function, &function);

	if (status != CLI_SUCCESS)
		return status;
	if (spinet_attach(operands->items[0], function, &rule) < 0)
		return cli_function_failure(&settings->function);
	return CLI_SUCCESS;
}

const struct cli_command attach_command = {
	.name = "attach",
	.operands = "NAME FUNCTION",
	.summary = "Bind a function to an endpoint's messages, a UDP port or receives",
	.details =
		"FUNCTION is a shipped function's name, a .c file or an object. The attachment\n"
		"applies from the next message; one with --from beats one without. The same NAME\n"
		"again swaps it, and keeps state that has the same layout.\n"
		"Needs root or the admin group.",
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
