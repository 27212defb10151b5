#include "cli/run/report.h"

#include <inttypes.h>
#include <string.h>

#include "cli/print_state.h"

/* --json has more. */
#define DIGITS_SHOWN 64

static void print_member(const char *before, json_t *object, const char *key)
{
	json_t *member = json_object_get(object, key);
	AUTO_FREE char *text = member ? cli_value_text(member) : NULL;

	if (text)
		printf("%s%s", before, text);
}

static void print_bytes(const char *digits)
{
	printf("%s%.*s%s\n", *digits ? ": " : "", DIGITS_SHOWN, digits,
	       strlen(digits) > DIGITS_SHOWN ? "..." : "");
}

static void print_result(json_t *report)
{
	const int64_t segments = json_number_of(report, "segments");

	printf("%s: %" PRId64 " bytes, %" PRId64 " segment%s handled, %" PRId64 " bytes dropped\n",
	       json_number_of(report, "status") ? "failed" : "delivered",
	       json_number_of(report, "length"), segments, segments == 1 ? "" : "s",
	       json_number_of(report, "dropped"));
	if (!json_is_null(json_object_get(report, "seed"))) {
		print_member("shuffled with --seed ", report, "seed");
		if (json_is_true(json_object_get(report, "in_order")))
			puts(": the function declares SPIN_IN_ORDER, so it saw no difference");
		else
			printf(": %" PRId64 " out of order\n",
			       json_number_of(report, "out_of_order"));
	}
	if (!json_number_of(report, "status") && !json_is_true(json_object_get(report, "received")))
		puts("the function took no receive, so the output is empty");
}

static void print_trace_line(json_t *line)
{
	printf("trace: %s\n", json_string_value(line));
}

static void print_event(json_t *event)
{
	print_member("event: tag ", event, "tag");
	print_member(", value ", event, "value");
	putchar('\n');
}

static void print_sent(json_t *sent)
{
	printf("sent: %s to %s", cli_member_text(sent, "kind"), cli_member_text(sent, "to"));
	print_member(", tag ", sent, "tag");
	print_member(", region ", sent, "region");
	print_member(", offset ", sent, "offset");
	printf(", %" PRId64 " bytes", json_number_of(sent, "length"));
	print_bytes(cli_member_text(sent, "data"));
}

static void print_list(json_t *report, const char *key, cli_printer *print_entry)
{
	const int64_t omitted = json_number_of(json_object_get(report, "omitted"), key);
	size_t index;
	json_t *entry;

	json_array_foreach(json_object_get(report, key), index, entry)
		print_entry(entry);
	if (omitted)
		printf("%s: %" PRId64 " more are not shown\n", key, omitted);
}

static void print_heap(json_t *report)
{
	json_t *counters = json_object_get(report, "counters");
	const char *number;
	size_t index;
	json_t *value;

	json_object_foreach(counters, number, value) {
		printf("counter %s", number);
		print_member(": ", counters, number);
		putchar('\n');
	}
	json_array_foreach(json_object_get(report, "regions"), index, value) {
		printf("region %zu", index);
		print_bytes(json_string_value(value));
	}
}

void run_print_report(json_t *report)
{
	size_t index;
	json_t *violation;

	print_result(report);
	print_list(report, "trace", print_trace_line);
	json_array_foreach(json_object_get(report, "violations"), index, violation)
		puts(json_string_value(violation));
	print_list(report, "events", print_event);
	print_list(report, "sent", print_sent);
	print_heap(report);
	cli_print_state(report);
}
