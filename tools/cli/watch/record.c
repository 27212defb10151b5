#include "cli/watch/record.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include <spinet/handler/types.h>

#include "cli/json.h"
#include "internal/clock.h"

static bool is_handler(const struct spinet_trace_record *run, const char *name)
{
	return strcmp(run->handler, name) == 0;
}

static const char *verdict_of(const struct spinet_trace_record *run)
{
	switch (run->verdict) {
	case SPIN_SUCCESS:
		return is_handler(run, "header") ? "process_data" : "success";
	case SPIN_DROP:
		return "drop";
	case SPIN_DEPOSIT:
		return "deposit";
	case SPIN_CONSUME:
		return "consume";
	case SPIN_PENDING:
		return "pending";
	case SPIN_VIOLATION:
		return "violation";
	default:
		return run->verdict < 0 ? "fail" : "unknown";
	}
}

/* A handler's line stays one line, and cannot steer the terminal. */
static void print_tamed(const char *text)
{
	for (; *text && strcmp(text, "\n") != 0; text++) {
		if (iscntrl((unsigned char)*text))
			printf("\\x%02x", *text);
		else
			putchar(*text);
	}
}

static void print_run(const struct spinet_trace_record *run)
{
	printf("%s %s", run->handler, run->peer);
	if (!is_handler(run, "datagram"))
		printf(" #%" PRIu32, run->sequence);
	if (is_handler(run, "header"))
		printf(" tag %" PRIu64, run->tag);
	if (is_handler(run, "payload"))
		printf(" offset %" PRIu64, run->offset);
	printf(" length %" PRIu64 " -> %s in %" PRIu64 " ns%s", run->length, verdict_of(run),
	       run->duration_ns, run->over_budget ? ", over budget" : "");
	if (run->status)
		printf("; %s", spinet_status_text(run->status));
}

void record_print_text(const struct spinet_trace_record *record)
{
	printf("%" PRIu64 ".%06" PRIu64 " ", record->time_ns / SECOND_NS,
	       record->time_ns % SECOND_NS / 1000);
	print_tamed(record->attachment);
	if (record->kind == SPINET_TRACE_LINE) {
		fputs(": ", stdout);
		print_tamed(record->text);
	} else {
		putchar(' ');
		print_run(record);
	}
	putchar('\n');
}

static json_t *describe_run(const struct spinet_trace_record *run)
{
	return json_pack("{ss so? so sI so so so ss so sb sI}", "handler", run->handler, "endpoint",
			 *run->endpoint ? json_any_text(run->endpoint) : NULL, "peer",
			 json_any_text(run->peer), "sequence", (json_int_t)run->sequence, "tag",
			 json_any_u64(run->tag), "offset", json_any_u64(run->offset), "length",
			 json_any_u64(run->length), "verdict", verdict_of(run), "duration_ns",
			 json_any_u64(run->duration_ns), "over_budget", run->over_budget, "status",
			 (json_int_t)run->status);
}

void record_print_json(const struct spinet_trace_record *record)
{
	const bool is_line = record->kind == SPINET_TRACE_LINE;
	AUTO_JSON json_t *object = json_pack("{ss so so}", "kind", is_line ? "line" : "run",
					     "time_ns", json_any_u64(record->time_ns), "attachment",
					     json_any_text(record->attachment));

	json_object_update_new(object,
			       is_line ? json_pack("{so}", "text", json_any_text(record->text)) :
					 describe_run(record));
	json_dumpf(object, stdout, 0);
	putchar('\n');
}
