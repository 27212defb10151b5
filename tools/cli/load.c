/* spinet load and spinet unload */
#include <spinet/node.h>
#include <string.h>

#include "cli/hook.h"
#include "cli/print.h"
#include "cli/words.h"

struct settings {
	const char *engine;
	uint16_t port;
	const char *secret;
	const char *admin_group;
	uint64_t quota;
	uint64_t slots;
	const char *when_full;
	uint64_t scratchpad;
	bool json;
};

static const char *cli_parse_slots(const char *text, void *field)
{
	if (cli_parse_count(text, field) || *(const uint64_t *)field > SPINET_MAX_SLOTS)
		return "a number from 1 to 384";
	return NULL;
}

static const char *cli_parse_scratchpad(const char *text, void *field)
{
	if (cli_parse_nonzero_size(text, field) || *(const uint64_t *)field > SPINET_MAX_SCRATCHPAD)
		return "a size from 1 to 256M";
	return NULL;
}

static const char *cli_parse_policy(const char *text, void *field)
{
	if (strcmp(text, "evict") != 0 && strcmp(text, "socket") != 0)
		return "evict or socket";
	return cli_parse_text(text, field);
}

static const struct cli_option options[] = {
	CLI_OPTION(
		struct settings, engine, engine, "engine", "E",
		"native, generic, socket or offload; no fallback (default: the best on the host)"),
	CLI_OPTION(struct settings, port, port, "port", "N", "the node's UDP port (default: 7746)"),
	CLI_OPTION(struct settings, secret, text, "secret", "FILE",
		   "connect only with nodes that have the same cluster secret"),
	CLI_OPTION(struct settings, admin_group, text, "admin-group", "GROUP",
		   "let its members attach functions"),
	CLI_OPTION(struct settings, quota, nonzero_size, "quota", "SIZE",
		   "heap for each other user (default: half of the memory)"),
	CLI_OPTION(struct settings, slots, slots, "slots", "N",
		   "how many library functions are resident at once (default: 128)"),
	CLI_OPTION(struct settings, scratchpad, scratchpad, "scratchpad", "SIZE",
		   "for the vectors of active messages (default: 4M)"),
	CLI_OPTION(struct settings, when_full, policy, "when-full", "POLICY",
		   "evict (the default), or socket: run further functions in a process"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static void print_interfaces(json_t *report)
{
	const json_int_t port = json_integer_value(json_object_get(report, "port"));
	json_t *interface, *note;
	size_t i, j;

	json_array_foreach(json_object_get(report, "interfaces"), i, interface) {
		const bool changed = json_is_true(json_object_get(interface, "changed"));

		printf("%s: %s, engine %s, port %lld\n", cli_member_text(interface, "name"),
		       changed ? "loaded" : "already loaded", cli_member_text(interface, "engine"),
		       port);
		cli_print_hook("  ", interface);
		json_array_foreach(json_object_get(interface, "notes"), j, note)
			printf("  %s\n", json_string_value(note));
	}
}

static int load(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	SPINET_OPTIONS(spinet_load_options, how, .engine = settings->engine, .port = settings->port,
		       .secret_file = settings->secret, .admin_group = settings->admin_group,
		       .quota = settings->quota, .slots = settings->slots,
		       .when_full = settings->when_full, .scratchpad = settings->scratchpad);
	AUTO_FREE char *report = NULL;

	if (spinet_node_load(operands->items, operands->count, &how, &report) < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json, print_interfaces);
}

const struct cli_command load_command = {
	.name = "load",
	.operands = "IFACE...",
	.summary = "Load a node on interfaces",
	.details = "Loads all of them or none, and starts the node service. Other traffic passes\n"
		   "untouched, and no other XDP program is displaced. XDP needs root; without it\n"
		   "the node gets the socket engine, and serves only the user who loaded it.",
	.min_operands = 1,
	.max_operands = CLI_UNLIMITED,
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = load,
};

static int unload(const void *parsed, const struct cli_list *operands)
{
	(void)parsed;
	if (spinet_node_unload(operands->items, operands->count) < 0)
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

const struct cli_command unload_command = {
	.name = "unload",
	.operands = "[IFACE...]",
	.summary = "Unload interfaces, or the whole node",
	.details = "Aborts what is in flight on them. With the last interface the node goes, and\n"
		   "leaves nothing behind. Needs root, or the user who loaded it.",
	.max_operands = CLI_UNLIMITED,
	.run = unload,
};
