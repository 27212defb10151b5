#include "cli/watch/top_text.h"

#include <sys/param.h>

#include "cli/print.h"

/* The summary, two tables' blank lines, headings and last lines, and the cursor's. */
#define FIXED_LINES 10U

struct figure {
	char text[24];
};

/* Three digits, and a prefix of SI. */
static struct figure figure_of(double value)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T" };
	struct figure figure;
	size_t step = 0;

	for (; value >= 999.5 && step + 1 < ARRAY_SIZE(prefixes); step++)
		value /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%.3g%s", value, prefixes[step]);
	return figure;
}

static void print_summary(const json_t *report)
{
	const json_t *rates = json_object_get(report, "per_second");
	const char *separator = "";
	const char *reason;
	json_t *rate;

	printf("In:    %sb/s, %s segments/s, %s messages/s, %s datagrams/s\n",
	       figure_of(8 * cli_member_real(rates, "bytes_received")).text,
	       figure_of(cli_member_real(rates, "segments_received")).text,
	       figure_of(cli_member_real(rates, "messages_completed")).text,
	       figure_of(cli_member_real(rates, "datagrams")).text);
	printf("Out:   %sb/s, %s segments/s, %s repeats/s, %s timeouts/s\n",
	       figure_of(8 * cli_member_real(rates, "bytes_sent")).text,
	       figure_of(cli_member_real(rates, "segments_sent")).text,
	       figure_of(cli_member_real(rates, "repeats")).text,
	       figure_of(cli_member_real(rates, "timeouts")).text);
	fputs("Drops: ", stdout);
	json_object_foreach(json_object_get(report, "drops_per_second"), reason, rate) {
		if (json_number_value(rate) <= 0)
			continue;
		printf("%s%s %s/s", separator, figure_of(json_number_value(rate)).text, reason);
		separator = ", ";
	}
	puts(*separator ? "" : "none");
}

static void set_figure(json_t *cells, const char *key, double value)
{
	json_object_set_new(cells, key, json_string(figure_of(value).text));
}

static json_t *time_text(double ns)
{
	if (ns < 999.5)
		return json_sprintf("%.0fns", ns);
	return ns < 999500 ? json_sprintf("%.3gus", ns / 1e3) : json_sprintf("%.3gms", ns / 1e6);
}

/* The row's own members, and all that a column of either table may show. */
static json_t *cells_of(json_t *row)
{
	const json_t *rates = json_object_get(row, "per_second");
	const json_t *handlers = json_object_get(row, "handlers");
	json_t *cells = json_copy(row);

	set_figure(cells, "in", 8 * cli_member_real(rates, "bytes_received"));
	set_figure(cells, "out", 8 * cli_member_real(rates, "bytes_sent"));
	set_figure(cells, "messages",
		   cli_member_real(rates, "messages_received") +
			   cli_member_real(rates, "messages_sent"));
	set_figure(cells, "repeats", cli_member_real(rates, "repeats"));
	set_figure(cells, "drops", cli_member_real(rates, "drops"));
	if (cli_member_real(row, "budget_ns") > 0) {
		json_object_set_new(cells, "budget", time_text(cli_member_real(row, "budget_ns")));
		set_figure(cells, "over", cli_member_real(rates, "over_budget"));
	}
	if (!json_is_object(handlers))
		return cells;
	set_figure(cells, "runs", cli_member_real(handlers, "runs_per_second"));
	json_object_set_new(cells, "cpu",
			    json_sprintf("%.1f%%", 100 * cli_member_real(handlers, "cores")));
	if (cli_member_real(handlers, "runs_per_second") > 0)
		json_object_set_new(cells, "run", time_text(cli_member_real(handlers, "mean_ns")));
	return cells;
}

static void print_table(const char *title, const struct cli_column *columns, const json_t *rows,
			size_t most)
{
	const size_t count = json_array_size(rows);
	AUTO_JSON json_t *shown = json_array();

	if (count == 0) {
		printf("\nNo %s\n", title);
		return;
	}
	for (size_t i = 0; i < MIN(count, most); i++)
		json_array_append_new(shown, cells_of(json_array_get(rows, i)));
	putchar('\n');
	cli_print_table("", columns, shown);
	if (count > most)
		printf("and %zu more\n", count - most);
}

void top_print(const json_t *report, size_t lines)
{
	static const struct cli_column connection_columns[] = {
		{ "ENDPOINT", "endpoint" }, { "PEER", "peer" },
		{ "IN b/s", "in" },	    { "OUT b/s", "out" },
		{ "MSG/s", "messages" },    { "REPEAT/s", "repeats" },
		{ "DROP/s", "drops" },	    { "HANDLER", "run" },
		{ "CPU", "cpu" },	    {},
	};
	static const struct cli_column attachment_columns[] = {
		{ "ATTACHMENT", "name" },
		{ "RUNS/s", "runs" },
		{ "HANDLER", "run" },
		{ "CPU", "cpu" },
		{ "BUDGET", "budget" },
		{ "OVER/s", "over" },
		{},
	};
	const json_t *connections = json_object_get(report, "connections");
	const json_t *attachments = json_object_get(report, "attachments");
	const size_t room = MAX(lines, FIXED_LINES + 2) - FIXED_LINES;
	const size_t for_connections = MIN(json_array_size(connections),
					   room - MIN(json_array_size(attachments), room / 2));

	print_summary(report);
	print_table("connections", connection_columns, connections, for_connections);
	print_table("attachments", attachment_columns, attachments, room - for_connections);
}
