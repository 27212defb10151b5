/* spinet status */
#include <inttypes.h>
#include <spinet/node.h>
#include <string.h>

#include "cli/hook.h"
#include "cli/print.h"
#include "cli/watch/prometheus.h"

struct settings {
	bool json;
	bool prometheus;
};

static const struct cli_option options[] = {
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	CLI_FLAG(struct settings, prometheus, "prometheus", "report in Prometheus's text format"),
	{},
};

static void print_nic(const char *prefix, json_t *nic)
{
	const char *name;
	json_t *count;

	if (!nic)
		return;
	printf("%sthe NIC runs program %lld", prefix, (long long)json_number_of(nic, "program"));
	json_object_foreach(nic, name, count) {
		if (strcmp(name, "program") != 0 && json_integer_value(count))
			printf(", %s %lld", name, json_integer_value(count));
	}
	putchar('\n');
	if (json_text_of(nic, "problem"))
		printf("%sit is out of date: %s\n", prefix, json_text_of(nic, "problem"));
}

static void print_hooks(json_t *interfaces)
{
	json_t *interface;
	size_t index;

	json_array_foreach(interfaces, index, interface) {
		char prefix[64];

		snprintf(prefix, sizeof(prefix), "  %s: ", cli_member_text(interface, "name"));
		cli_print_hook(prefix, interface);
		print_nic(prefix, json_object_get(interface, "offload"));
	}
}

static const struct section {
	const char *title;
	const char *key;
	struct cli_column columns[CLI_MOST_COLUMNS];
} sections[] = {
	{ "Interfaces",
	  "interfaces",
	  { { "NAME", "name" }, { "ENGINE", "engine" }, { "MTU", "mtu" } } },
	{ "Endpoints",
	  "endpoints",
	  { { "NAME", "name" },
	    { "PID", "pid" },
	    { "HEAP", "heap_bytes" },
	    { "RECEIVES", "receives" },
	    { "PENDING", "pending" } } },
	{ "Attachments",
	  "attachments",
	  { { "NAME", "name" },
	    { "FUNCTION", "function" },
	    { "ENGINE", "engine" },
	    { "ENDPOINT", "endpoint" },
	    { "UDP", "udp" },
	    { "RECEIVES", "receives" },
	    { "FROM", "from" },
	    { "FORWARD", "forward" },
	    { "BUDGET NS", "budget_ns" },
	    { "OVER", "over_budget" },
	    { "PARAMETERS", "parameters" } } },
	{ "Connections",
	  "connections",
	  { { "ENDPOINT", "endpoint" },
	    { "PEER", "peer" },
	    { "STATE", "state" },
	    { "INTERFACE", "interface" },
	    { "ATTACHMENT", "attachment" },
	    { "SENT", "messages_sent" },
	    { "RECEIVED", "messages_received" },
	    { "SEGMENTS OUT", "segments_sent" },
	    { "SEGMENTS IN", "segments_received" },
	    { "REPEATS", "repeats" },
	    { "DROPS", "drops" } } },
};

static void print_section(const struct section *section, json_t *rows)
{
	printf("\n%s:%s\n", section->title, json_array_size(rows) ? "" : " none");
	if (json_array_size(rows))
		cli_print_table("  ", section->columns, rows);
}

/* Zeros would hide the few numbers that matter; --json has them all. */
static void print_counts(const char *title, json_t *counts)
{
	bool any = false;
	const char *name;
	json_t *count;

	printf("\n%s:", title);
	json_object_foreach(counts, name, count) {
		if (json_integer_value(count) == 0)
			continue;
		printf("\n  %-28s %12lld", name, json_integer_value(count));
		any = true;
	}
	puts(any ? "" : " none");
}

static void print_status(json_t *report)
{
	const json_t *in_flight = json_object_get(report, "in_flight");
	json_t *endpoint;
	size_t index;

	printf("Port %" PRId64 ", service pid %" PRId64 "; in flight: %" PRId64 " out, %" PRId64
	       " in\n",
	       json_number_of(report, "port"),
	       json_number_of(json_object_get(report, "service"), "pid"),
	       json_number_of(in_flight, "sends"), json_number_of(in_flight, "messages"));
	json_array_foreach(json_object_get(report, "endpoints"), index, endpoint)
		if (json_is_true(json_object_get(endpoint, "held")))
			json_object_set_new(endpoint, "pid", json_string("held"));
		else if (json_number_of(endpoint, "pid") == 0)
			json_object_del(endpoint, "pid");
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		json_t *rows = json_object_get(report, sections[i].key);

		print_section(&sections[i], rows);
		if (strcmp(sections[i].key, "interfaces") == 0)
			print_hooks(rows);
	}
	print_counts("Counters", json_object_get(report, "counters"));
	print_counts("Drops", json_object_get(report, "drops"));
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO_FREE char *report = NULL;

	(void)operands;
	if (settings->json && settings->prometheus)
		return cli_wrong_call("give one of --json and --prometheus");
	if (spinet_node_status(&report) < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json,
				settings->prometheus ? prometheus_print : print_status);
}

const struct cli_command status_command = {
	.name = "status",
	.summary = "Show engines, endpoints, attachments, connections, and drops by reason",
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = run,
};
