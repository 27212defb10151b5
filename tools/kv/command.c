/* spinet kv */
#include <inttypes.h>
#include <string.h>

#include <spinet/kv.h>

#include "cli/cli.h"
#include "internal/cleanup.h"
#include "kv/server.h"

struct settings {
	uint16_t port;
	uint64_t size;
	uint64_t tcp_clients;
	struct cli_list from;
	bool json;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, port, port, "port", "PORT", "for UDP and TCP (default: 11211)"),
	CLI_OPTION(struct settings, size, size, "size", "SIZE",
		   "the memory for items, 1M to 48G (default: 64M)"),
	CLI_OPTION(struct settings, tcp_clients, count, "tcp-clients", "N",
		   "serve at most N at once (default: 1024)"),
	CLI_OPTION(struct settings, from, list, "from", "NET,...",
		   "also answer these hosts, or networks such as 10.0.0.0/8"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static int read_networks(const struct cli_list *lists, struct networks *networks)
{
	for (size_t i = 0; i < lists->count; i++) {
		AUTO_FREE char *list = strdup(lists->items[i]);
		char *left = list;

		if (!list)
			return cli_fail("out of memory");
		for (const char *text; (text = strsep(&left, ","));) {
			const char *expected = networks_add(networks, text);

			if (expected)
				return cli_wrong_call("--from '%s': expected %s", text, expected);
		}
	}
	return CLI_SUCCESS;
}

/* One line, even as JSON, so that a script can wait for it. */
static int say_ready(const struct server *server, const char *name, bool json)
{
	const uint64_t size = server->cache.table.control->settings.log_size;
	const bool has_flow = server->cache.attachments[1] != NULL;

	if (json)
		printf("{\"name\": \"%s\", \"port\": %u, \"bytes\": %" PRIu64 ", \"xdp\": %s}\n",
		       name, server->cache.port, size, has_flow ? "true" : "false");
	else
		printf("%s is ready: %" PRIu64 " bytes on port %u%s\n", name, size,
		       server->cache.port,
		       has_flow ? "" : "; on the socket engine, this process answers all of UDP");
	return cli_flush();
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	struct networks named = {};
	struct server_names names;
	int status = read_networks(&settings->from, &named);

	(void)operands;
	if (status != CLI_SUCCESS)
		return status;
	if (settings->size < TABLE_SMALLEST || settings->size > TABLE_LARGEST)
		return cli_wrong_call("--size must be from 1M to 48G");
	snprintf(names.endpoint, sizeof(names.endpoint), KV_ENDPOINT, settings->port);
	snprintf(names.messages, sizeof(names.messages), KV_ENDPOINT "-messages", settings->port);

	struct server server = { .cache.port = settings->port,
				 .named = &named,
				 .most_streams = settings->tcp_clients };

	status = server_open(&server, settings->size, &names);
	if (status == CLI_SUCCESS)
		status = say_ready(&server, names.endpoint, settings->json);
	if (status == CLI_SUCCESS)
		status = server_run(&server);
	server_close(&server);
	return status;
}

const struct cli_command kv_command = {
	.name = "kv",
	.summary = "Serve a key-value cache that speaks memcached's text protocol",
	.details =
		"Over UDP, handlers answer get, set, add, delete, incr and decr while this process\n"
		"sleeps. It serves the other commands, and TCP, from the same table. Only the subnets\n"
		"of the host's own interfaces are answered, unless --from adds others. The command\n"
		"prints one line when it is ready, and serves until SIGINT, SIGTERM or SIGHUP.",
	.options = options,
	CLI_SETTINGS(struct settings, .port = SPINET_KV_PORT, .size = 64 << 20,
		     .tcp_clients = 1024),
	.run = run,
};
