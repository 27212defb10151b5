/* spinet trace */
#include <inttypes.h>
#include <string.h>

#include <spinet/node.h>

#include "cli/ending.h"
#include "cli/print.h"
#include "cli/watch/capture.h"
#include "cli/watch/record.h"
#include "cli/words.h"
#include "internal/clock.h"

/* Signals, the time and the output are looked after at least this often. */
#define WAIT_NS		  50000000
#define RECORDS_IN_A_TURN 256

struct settings {
	bool recent;
	bool lines;
	const char *attachment;
	const char *pcap;
	uint64_t count;
	struct cli_optional duration;
	uint64_t buffer;
	bool json;
};

static const char *cli_parse_buffer(const char *text, void *field)
{
	uint64_t size;

	if (cli_parse_size(text, &size) || size < SPINET_TRACE_MIN_BUFFER ||
	    size > SPINET_TRACE_MAX_BUFFER || (size & (size - 1)))
		return "a power of two from 64K to 256M";
	return cli_parse_size(text, field);
}

static const struct cli_option options[] = {
	CLI_FLAG(struct settings, recent, "recent",
		 "print the lines that the node has kept, and end"),
	CLI_FLAG(struct settings, lines, "lines", "only the handlers' lines, not their runs"),
	CLI_OPTION(struct settings, attachment, endpoint, "attachment", "NAME",
		   "only this attachment's, or library function's"),
	CLI_OPTION(struct settings, pcap, text, "pcap", "FILE",
		   "capture the packets instead; - is standard output"),
	CLI_OPTION(struct settings, count, count, "count", "N", "end after N new records"),
	CLI_OPTION(struct settings, duration, timeout, "duration", "T", "end after T"),
	CLI_OPTION(struct settings, buffer, buffer, "buffer", "SIZE",
		   "for records that wait to be read (default: 8M, or 32M with --pcap)"),
	CLI_FLAG(struct settings, json, "json", "report in JSON, an object to a line"),
	{},
};

DEFINE_CLEANUP(struct spinet_tracer *, spinet_tracer_close)

struct session {
	const struct settings *settings;
	struct spinet_tracer *tracer;
	struct capture *capture; /* or NULL */
	uint64_t count;
};

static bool is_wanted(const struct settings *settings, const char *attachment)
{
	return !settings->attachment || strcmp(settings->attachment, attachment) == 0;
}

static int show_recent(const struct settings *settings)
{
	AUTO_FREE char *report = NULL;
	size_t index;
	json_t *line;

	if (spinet_node_trace(&report) < 0)
		return cli_fail("%s", spinet_error());

	AUTO_JSON json_t *lines = json_loads(report, 0, NULL);
	AUTO_JSON json_t *wanted = json_array();

	json_array_foreach(lines, index, line)
		if (is_wanted(settings, cli_member_text(line, "attachment")))
			json_array_append(wanted, line);
	if (settings->json)
		return cli_print_json(take_pointer(&wanted));
	json_array_foreach(wanted, index, line)
		record_print_text(&(struct spinet_trace_record){
			.kind = SPINET_TRACE_LINE,
			.time_ns = (uint64_t)json_number_of(line, "time_ns"),
			.attachment = cli_member_text(line, "attachment"),
			.text = cli_member_text(line, "text") });
	return CLI_SUCCESS;
}

static void show(struct session *session, const struct spinet_trace_record *record)
{
	if (session->capture)
		capture_add(session->capture, record, spinet_tracer_lost(session->tracer));
	else if (!is_wanted(session->settings, record->attachment))
		return;
	else if (session->settings->json)
		record_print_json(record);
	else
		record_print_text(record);
	session->count += !record->earlier;
}

static bool has_enough(const struct session *session)
{
	return session->settings->count && session->count >= session->settings->count;
}

/* Shows what has come. Returns how many records that was, or -1 after printing an error. */
static int take_turn(struct session *session)
{
	const struct spinet_trace_record *record;
	int result = 1;
	int taken = 0;

	for (; taken < RECORDS_IN_A_TURN && !has_enough(session); taken++) {
		result = spinet_tracer_next(session->tracer, &record, taken ? 0 : WAIT_NS);
		if (result <= 0)
			break;
		show(session, record);
	}
	if ((session->capture ? capture_flush(session->capture) : cli_flush()) != CLI_SUCCESS)
		return -1;
	if (result >= 0 || result == -EINTR)
		return taken;
	cli_fail("%s", spinet_error());
	return -1;
}

/* All that happened before the end is shown, unless there is enough. */
static int follow(struct session *session)
{
	const struct cli_optional *duration = &session->settings->duration;
	const uint64_t began = now_ns();
	int taken = 0;

	while (taken >= 0 && !has_enough(session) && !cli_is_ending() &&
	       !(duration->given && now_ns() - began >= duration->value))
		taken = take_turn(session);
	if (taken < 0 || has_enough(session))
		return taken < 0 ? CLI_FAILURE : CLI_SUCCESS;
	if (spinet_tracer_stop(session->tracer) < 0)
		return cli_fail("%s", spinet_error());
	while ((taken = take_turn(session)) > 0)
		cli_prolong_ending();
	return taken < 0 ? CLI_FAILURE : CLI_SUCCESS;
}

static int trace(const struct settings *settings)
{
	SPINET_OPTIONS(spinet_tracer_options, wishes, .buffer = settings->buffer,
		       .lines = !settings->pcap, .runs = !settings->pcap && !settings->lines,
		       .packets = settings->pcap != NULL);
	AUTO(spinet_tracer_close) struct spinet_tracer *tracer = NULL;
	AUTO(capture) struct capture capture = {};

	/* The node is asked first, so that a refusal costs no file. */
	if (spinet_tracer_open(&wishes, &tracer) < 0)
		return cli_fail("%s", spinet_error());
	if (settings->pcap && capture_open(&capture, settings->pcap) != CLI_SUCCESS)
		return CLI_FAILURE;
	cli_catch_ending();
	if (isatty(STDERR_FILENO))
		cli_note("%s; Ctrl-C ends it", settings->pcap ? "capturing" : "tracing");

	struct session session = { settings, tracer, settings->pcap ? &capture : NULL, 0 };
	const int status = follow(&session);

	if (settings->pcap && status == CLI_SUCCESS)
		cli_note("%" PRIu64 " packets captured", session.count);
	if (spinet_tracer_lost(tracer))
		cli_note("%" PRIu64 " %s lost, as the buffer was full; see --buffer",
			 spinet_tracer_lost(tracer), settings->pcap ? "packets" : "records");
	return status;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;

	(void)operands;
	if (settings->pcap && (settings->lines || settings->attachment || settings->json))
		return cli_wrong_call("--pcap goes with none of --lines, --attachment and --json");
	if (settings->recent &&
	    (settings->pcap || settings->count || settings->duration.given || settings->buffer))
		return cli_wrong_call("--recent goes only with --attachment and --json");
	return settings->recent ? show_recent(settings) : trace(settings);
}

const struct cli_command trace_command = {
	.name = "trace",
	.summary = "Follow handlers' runs and trace lines, or capture packets",
	.details =
		"It begins with the lines that the node has kept, and goes on until it is interrupted.\n"
		"Needs root or the admin group. A capture holds the connections' keys, so --pcap needs\n"
		"root, and only its owner can read the file.",
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = run,
};
