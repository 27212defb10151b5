#include "cli/watch/prometheus.h"

#include <string.h>

#include "cli/print.h"

/* A name that ends in _total is a counter's, and any other a gauge's. */
struct metric {
	const char
		*key; /* in the status; NULL for one whose value is 1, and which only has labels */
	const char *name;
	const char *help;
	double unit; /* what 1 in the status is in the metric's unit; 0 if they are the same */
};

struct label {
	const char *name;
	const char *key;
};

#define MOST_LABELS 5

/* The metrics of one object of the status, or of each in a list. Both arrays end with {}. */
struct group {
	const char *key;
	struct label labels[MOST_LABELS];
	const struct metric *metrics;
};

#define METRICS(...) ((const struct metric[]){ __VA_ARGS__, {} })
#define COUNTER(key, help)                   \
	{                                    \
#key, #key "_total", help, 0 \
	}
#define PLAIN(key, name, help)     \
	{                          \
		key, name, help, 0 \
	}

static const struct metric node_counters[] = {
	PLAIN("seen", "frames_seen_total", "Frames that reached the node."),
	PLAIN("passed", "frames_passed_total", "Frames that went on to the kernel."),
	COUNTER(segments_received, "Segments that came for the first time."),
	COUNTER(segments_sent, "Segments that left, with repeats."),
	PLAIN("bytes_received", "received_bytes_total", "Payload of the segments received."),
	PLAIN("bytes_sent", "sent_bytes_total", "Payload of the segments sent, with repeats."),
	COUNTER(repeats, "Segments that left again."),
	COUNTER(timeouts, "Times that a send heard nothing in time."),
	COUNTER(marks, "Packets that came with an ECN mark."),
	COUNTER(window_cuts, "Times that congestion shrank a window."),
	COUNTER(not_now, "Packets turned round as out of turn, or for want of room."),
	COUNTER(messages_pending, "Messages that had to wait for a receive."),
	COUNTER(messages_buffered, "Messages that waited for a receive in a buffer."),
	COUNTER(messages_completed, "Incoming messages that completed."),
	COUNTER(messages_failed, "Incoming messages that failed."),
	COUNTER(sends_failed, "Sends that failed."),
	COUNTER(violations, "Calls and accesses that a handler was refused."),
	COUNTER(over_budget, "Packets for which a function exceeded its budget."),
	COUNTER(datagrams, "Datagrams of flows."),
	COUNTER(datagrams_answered, "Datagrams that a function answered."),
	COUNTER(clones, "Frames made because none was at hand."),
	COUNTER(function_faults, "Messages and sends that found their function not resident."),
	{},
};

static const struct metric connection_metrics[] = {
	PLAIN("messages_sent", "connection_messages_sent_total", "Messages begun."),
	PLAIN("messages_received", "connection_messages_received_total", "Messages opened."),
	PLAIN("segments_sent", "connection_segments_sent_total", "Segments, with repeats."),
	PLAIN("segments_received", "connection_segments_received_total", "New segments."),
	PLAIN("bytes_sent", "connection_sent_bytes_total", "Payload sent, with repeats."),
	PLAIN("bytes_received", "connection_received_bytes_total", "Payload received."),
	PLAIN("repeats", "connection_repeats_total", "Segments that left again."),
	PLAIN("drops", "connection_drops_total", "Packets with the right key that were dropped."),
	PLAIN("window", "connection_window_frames", "Frames that may be in flight."),
	{ "round_trip_us", "connection_round_trip_seconds", "The smoothed round trip.", 1e-6 },
	{},
};

static const struct group groups[] = {
	{ "counters", {}, node_counters },
	{ "service",
	  {},
	  METRICS(PLAIN("restarts", "service_restarts_total",
			"Times that the standby took over from the node service.")) },
	{ "in_flight",
	  {},
	  METRICS(PLAIN("sends", "in_flight_sends", "Messages that are going out."),
		  PLAIN("messages", "in_flight_messages", "Messages that are coming in."),
		  PLAIN("receives", "in_flight_receives", "Unfinished receives."),
		  PLAIN("buffers", "in_flight_buffers", "The node's buffers that are in use.")) },
	{ "interfaces",
	  { { "interface", "name" }, { "engine", "engine" } },
	  METRICS(PLAIN(NULL, "interface_info", "A loaded interface.")) },
	{ "endpoints",
	  { { "endpoint", "name" } },
	  METRICS(PLAIN("heap_bytes", "endpoint_heap_bytes", "The size of its application's heap."),
		  PLAIN("receives", "endpoint_posted_receives",
			"Receives that wait for a message."),
		  PLAIN("pending", "endpoint_pending_messages",
			"Messages that wait for a receive.")) },
	{ "attachments",
	  { { "attachment", "name" },
	    { "function", "function" },
	    { "endpoint", "endpoint" },
	    { "udp", "udp" } },
	  METRICS(PLAIN(NULL, "attachment_info", "An attachment.")) },
	{ "attachments",
	  { { "attachment", "name" } },
	  METRICS({ "budget_ns", "attachment_budget_seconds", "Its budget for a packet.", 1e-9 },
		  PLAIN("over_budget", "attachment_over_budget_total",
			"Packets for which it exceeded its budget.")) },
	{ "connections", { { "endpoint", "endpoint" }, { "peer", "peer" } }, connection_metrics },
};

static void print_family(const struct metric *metric)
{
	const char *last_word = strrchr(metric->name, '_');

	printf("# HELP spinet_%s %s\n# TYPE spinet_%s %s\n", metric->name, metric->help,
	       metric->name, last_word && strcmp(last_word, "_total") == 0 ? "counter" : "gauge");
}

/* The text is UTF-8 already, as it comes from JSON. */
static void print_label(const char *before, const char *name, const char *text)
{
	printf("%s%s=\"", before, name);
	for (; *text; text++) {
		if (*text == '\\' || *text == '"' || *text == '\n')
			putchar('\\');
		putchar(*text == '\n' ? 'n' : *text);
	}
	putchar('"');
}

static void print_labels(const struct label *labels, const json_t *row)
{
	bool any = false;

	for (; labels->name; labels++) {
		json_t *value = json_object_get(row, labels->key);
		AUTO_FREE char *text = value ? cli_value_text(value) : NULL;

		if (text)
			print_label(any ? "," : "{", labels->name, text);
		any |= text != NULL;
	}
	if (any)
		putchar('}');
}

/* A number that is too large for JSON comes as its digits, and goes on so. */
static void print_value(json_t *value, double unit)
{
	AUTO_FREE char *text = cli_value_text(value);

	if (unit > 0)
		printf(" %.9g\n", json_number_value(value) * unit);
	else
		printf(" %s\n", value && text ? text : "1");
}

static void print_sample(const struct group *group, const struct metric *metric, const json_t *row)
{
	json_t *value = metric->key ? json_object_get(row, metric->key) : NULL;

	if (metric->key && !value)
		return;
	printf("spinet_%s", metric->name);
	print_labels(group->labels, row);
	print_value(value, metric->unit);
}

static void print_group(const struct group *group, const json_t *part)
{
	for (const struct metric *metric = group->metrics; metric->name; metric++) {
		print_family(metric);
		if (json_is_object(part))
			print_sample(group, metric, part);
		for (size_t i = 0; i < json_array_size(part); i++)
			print_sample(group, metric, json_array_get(part, i));
	}
}

static void print_drops(json_t *drops)
{
	const char *reason;
	json_t *count;

	print_family(&(struct metric){ .name = "drops_total", .help = "Packets dropped." });
	json_object_foreach(drops, reason, count) {
		print_label("spinet_drops_total{", "reason", reason);
		putchar('}');
		print_value(count, 0);
	}
}

/* The keys of a NIC's report that are no counters tell of its program. */
static void print_offloaded(const json_t *interfaces)
{
	print_family(&(struct metric){ .name = "offloaded_datagrams_total",
				       .help = "Datagrams that functions in a NIC handled." });
	for (size_t i = 0; i < json_array_size(interfaces); i++) {
		const json_t *interface = json_array_get(interfaces, i);
		const char *fate;
		json_t *count;

		json_object_foreach(json_object_get(interface, "offload"), fate, count) {
			if (!json_is_integer(count) || strcmp(fate, "program") == 0)
				continue;
			print_label("spinet_offloaded_datagrams_total{", "interface",
				    json_string_value(json_object_get(interface, "name")));
			print_label(",", "fate", fate);
			putchar('}');
			print_value(count, 0);
		}
	}
}

void prometheus_print(json_t *status)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		print_group(&groups[i], json_object_get(status, groups[i].key));
	print_drops(json_object_get(status, "drops"));
	print_offloaded(json_object_get(status, "interfaces"));
}
