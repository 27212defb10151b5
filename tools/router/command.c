/* spinet router */
#include <spinet/base.h>

#include "cli/print.h"
#include "router/router.h"

struct start_settings {
	bool foreground;
};

static const struct cli_option start_options[] = {
	CLI_FLAG(struct start_settings, foreground, "foreground",
		 "run until SIGINT, SIGTERM or SIGHUP, and not in the background"),
	{},
};

static int start(const void *parsed, const struct cli_list *operands)
{
	const struct start_settings *settings = parsed;
	__attribute__((cleanup(router_config_close))) struct router_config config;

	if (!router_config_open(&config, operands->items[0]))
		return CLI_FAILURE;
	if (geteuid() != 0)
		return cli_fail("a router needs root; use sudo");
	return router_run(&config, !settings->foreground);
}

static int stop(const void *parsed, const struct cli_list *operands)
{
	(void)parsed, (void)operands;
	return router_stop() < 0 ? cli_fail("%s", spinet_error()) : CLI_SUCCESS;
}

static int set_routing(const void *parsed, const struct cli_list *operands)
{
	const char *name = operands->items[0];
	const char *expected = cli_parse_routing(name, &(uint32_t){ 0 });

	(void)parsed;
	if (expected)
		return cli_wrong_call("'%s': expected %s", name, expected);
	if (router_ask(json_pack("{ss ss}", "request", "manage", "routing", name), NULL))
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

static void print_status(json_t *status)
{
	static const struct cli_column ports[] = {
		{ "PORT", "name" },	    { "UP", "up" },	      { "DOWN", "down" },
		{ "STRANGER", "stranger" }, { "BITS/S", "rate" },     { "RESERVED", "reserved" },
		{ "PACKETS", "packets" },   { "DROPPED", "dropped" }, {},
	};
	static const struct cli_column channels[] = {
		{ "SOURCE", "source" },
		{ "CHANNEL", "number" },
		{ "BITS/S", "rate" },
		{ "LISTENS", "listens" },
		{},
	};
	AUTO_FREE char *counters = cli_value_text(json_object_get(status, "counters"));
	AUTO_FREE char *hops = cli_value_text(json_object_get(status, "delivered_by_hops"));

	printf("router %d of %s, on %s, routing %s: it reaches %d of %d routers\n\n",
	       (int)json_number_of(status, "router"), cli_member_text(status, "topology"),
	       cli_member_text(status, "interface"), cli_member_text(status, "routing"),
	       (int)json_number_of(status, "reachable"), (int)json_number_of(status, "routers"));
	cli_print_table("", ports, json_object_get(status, "ports"));
	if (json_array_size(json_object_get(status, "channels"))) {
		putchar('\n');
		cli_print_table("", channels, json_object_get(status, "channels"));
	}
	printf("\nframes: %s\ndelivered after 1, 2, ... hops: %s\n", counters, hops);
}

static int show(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO_JSON json_t *status = NULL;

	(void)operands;
	if (router_ask(json_pack("{ss}", "request", "status"), &status))
		return cli_fail("%s", spinet_error());
	if (settings->json)
		return cli_print_json(take_pointer(&status));
	print_status(status);
	return CLI_SUCCESS;
}

static const struct cli_command start_command = {
	.name = "start",
	.operands = "FILE",
	.summary = "Make this host a router of a fabric",
	.details =
		"`spinet fabric TOPOLOGY --config FOLDER` writes a FILE for each host. The host gets\n"
		"one interface to the whole fabric, on which to load its node.",
	.min_operands = 1,
	.max_operands = 1,
	.options = start_options,
	CLI_SETTINGS(struct start_settings),
	.run = start,
};

static const struct cli_command status_command = {
	.name = "status",
	.summary = "Show the links, the reservations and the counters",
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = show,
};

static const struct cli_command routing_command = {
	.name = "routing",
	.operands = "min | valiant | ugal",
	.summary = "Change how this host's frames find their way",
	.choices = "min valiant ugal",
	.min_operands = 1,
	.max_operands = 1,
	.run = set_routing,
};

static const struct cli_command stop_command = {
	.name = "stop",
	.summary = "End the router, and remove the host's interface",
	.details = "With no router, it is no error.",
	.run = stop,
};

static const struct cli_command *const subcommands[] = { &start_command, &status_command,
							 &routing_command, &stop_command, NULL };

const struct cli_command router_command = {
	.name = "router",
	.summary = "Route a fabric's frames in XDP",
	.subcommands = subcommands,
};
