/* spinet top */
#include <sys/param.h>

#include <spinet/node.h>
#include <spinet/trace.h>

#include "cli/ending.h"
#include "cli/print.h"
#include "cli/watch/rates.h"
#include "cli/watch/screen.h"
#include "cli/watch/top_text.h"
#include "cli/words.h"
#include "internal/clock.h"

#define SHORTEST_INTERVAL_NS (10 * MILLISECOND_NS)
#define LONGEST_INTERVAL_NS  (86400 * SECOND_NS)

/* A signal that comes just before a sleep is seen this much later. */
#define LONGEST_SLEEP_NS (200 * MILLISECOND_NS)

struct settings {
	uint64_t interval_ns;
	uint64_t count;
	bool json;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, interval_ns, time, "interval", "T",
		   "between reports (default: 1s)"),
	CLI_OPTION(struct settings, count, count, "count", "N", "print N reports, and end"),
	CLI_FLAG(struct settings, json, "json", "report in JSON, an object to a line"),
	{},
};

struct top {
	const struct settings *settings;
	struct spinet_tracer *timer; /* NULL if handlers are not timed */
	bool has_screen;
	json_t *status;
	uint64_t status_at;
	json_t *report;
};

static void cleanup_top(const struct top *top)
{
	spinet_tracer_close(top->timer);
	json_decref(top->status);
	json_decref(top->report);
}

static int draw(const struct top *top)
{
	const size_t lines = screen_clear();

	if (top->report)
		top_print(top->report, lines);
	else
		puts("Measuring; q ends it");
	return cli_flush();
}

static int show(const struct top *top, bool is_first)
{
	if (top->has_screen)
		return draw(top);
	if (top->settings->json) {
		json_dumpf(top->report, stdout, JSON_REAL_PRECISION(9));
		putchar('\n');
	} else {
		fputs(is_first ? "" : "\n", stdout);
		top_print(top->report, SIZE_MAX);
	}
	return cli_flush();
}

/* A node that has been unloaded and loaded again is another, and the timer shows that. */
static int sample(struct top *top)
{
	const struct spinet_trace_record *none;
	AUTO_FREE char *text = NULL;
	const uint64_t asked_at = now_ns();
	int error = top->timer ? spinet_tracer_next(top->timer, &none, 0) : 0;

	if (!error)
		error = spinet_node_status(&text);
	if (error)
		return error;

	AUTO_JSON json_t *before = top->status;

	top->status = json_loads(text, JSON_ALLOW_NUL, NULL);
	json_decref(take_pointer(&top->report));
	if (before)
		top->report = rates_between(before, top->status,
					    (double)(asked_at - top->status_at) / 1e9, top->timer);
	top->status_at = asked_at;
	return 0;
}

/* A signal that is no reason to end, such as a resize, may interrupt the question. */
static int sample_surely(struct top *top)
{
	int error;

	do {
		error = sample(top);
	} while (error == -EINTR && !cli_is_ending());
	return error;
}

/* False if the user has had enough. */
static bool await_interval(const struct top *top)
{
	const uint64_t due = top->status_at + top->settings->interval_ns;

	for (uint64_t now = now_ns(); now < due && !cli_is_ending(); now = now_ns()) {
		const enum screen_news news = screen_wait(MIN(due - now, LONGEST_SLEEP_NS));

		if (news == SCREEN_QUIT || (news == SCREEN_STALE && draw(top) != CLI_SUCCESS))
			return false;
	}
	return !cli_is_ending();
}

static int watch(struct top *top)
{
	const uint64_t count = top->settings->count ? top->settings->count : UINT64_MAX;
	int status = top->has_screen ? draw(top) : CLI_SUCCESS;
	int error = 0;

	for (uint64_t i = 0; i < count && status == CLI_SUCCESS && await_interval(top); i++) {
		error = sample_surely(top);
		if (error)
			break;
		status = show(top, i == 0);
	}
	screen_give_back();
	return error && !cli_is_ending() ? cli_fail("%s", spinet_error()) : status;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	SPINET_OPTIONS(spinet_tracer_options, wishes, .times = true);
	AUTO(top) struct top top = { .settings = settings };

	(void)operands;
	if (settings->interval_ns < SHORTEST_INTERVAL_NS ||
	    settings->interval_ns > LONGEST_INTERVAL_NS)
		return cli_wrong_call("--interval is from 10ms to 86400s");

	const int error = spinet_tracer_open(&wishes, &top.timer);

	if (error == -EPERM || error == -EBUSY)
		cli_note("handlers are not timed: %s", spinet_error());
	else if (error)
		return cli_fail("%s", spinet_error());
	if (sample(&top) < 0)
		return cli_fail("%s", spinet_error());
	cli_catch_ending();
	top.has_screen = !settings->json && !settings->count && screen_take();
	return watch(&top);
}

const struct cli_command top_command = {
	.name = "top",
	.summary = "Watch rates, repeats, drops and handler time, by connection",
	.details =
		"On a terminal it redraws the screen until q or Ctrl-C. In a pipe, or with --count or\n"
		"--json, each report follows the last. Handler time needs root or the admin group.",
	.options = options,
	CLI_SETTINGS(struct settings, .interval_ns = SECOND_NS),
	.run = run,
};
