#include "cli/watch/rates.h"

#include <string.h>

#include "cli/print.h"

#define KEY_SIZE 256

struct interval {
	double seconds;
	bool timed;
};

static double gain(const json_t *before, const json_t *after, const char *key)
{
	return (double)(json_number_of(after, key) - json_number_of(before, key));
}

static json_t *all_rates(const json_t *before, json_t *after, double seconds)
{
	json_t *rates = json_object();
	const char *key;
	json_t *value;

	json_object_foreach(after, key, value)
		json_object_set_new(rates, key, json_real(gain(before, after, key) / seconds));
	return rates;
}

/* Of connections or of attachments. Each list ends with NULL. */
struct table {
	const char *key;
	const char *identity[3];
	const char *copied[4];
	const char *counted[9];
};

static const struct table connections = {
	"connections",
	{ "endpoint", "peer" },
	{ "attachment", "round_trip_us", "window" },
	{ "bytes_received", "bytes_sent", "messages_received", "messages_sent", "segments_received",
	  "segments_sent", "repeats", "drops" },
};

static const struct table attachments = {
	"attachments",
	{ "name" },
	{ "function", "budget_ns" },
	{ "over_budget" },
};

static const char *identify(const struct table *table, const json_t *row, char *key)
{
	snprintf(key, KEY_SIZE, "%s %s", cli_member_text(row, table->identity[0]),
		 table->identity[1] ? cli_member_text(row, table->identity[1]) : "");
	return key;
}

/* A count that has fallen belongs to a new row with the old one's name. */
static bool goes_on_from(const struct table *table, const json_t *before, const json_t *after)
{
	for (const char *const *key = table->counted; *key; key++)
		if (gain(before, after, *key) < 0)
			return false;
	return gain(before, after, "timed_runs") >= 0;
}

static void copy_members(json_t *to, const json_t *from, const char *const *keys)
{
	for (; *keys; keys++)
		json_object_set(to, *keys, json_object_get(from, *keys) ?: json_null());
}

static json_t *describe_handlers(const json_t *before, const json_t *after,
				 const struct interval *interval)
{
	const double runs = gain(before, after, "timed_runs");
	const double ns = gain(before, after, "timed_ns");

	if (!interval->timed)
		return json_null();
	return json_pack("{sf sf sf}", "runs_per_second", runs / interval->seconds, "mean_ns",
			 runs > 0 ? ns / runs : 0, "cores", ns / 1e9 / interval->seconds);
}

static json_t *describe_row(const struct table *table, const json_t *before, const json_t *after,
			    const struct interval *interval)
{
	json_t *row = json_object();
	json_t *rates = json_object();

	if (!goes_on_from(table, before, after))
		before = NULL;
	copy_members(row, after, table->identity);
	copy_members(row, after, table->copied);
	for (const char *const *key = table->counted; *key; key++)
		json_object_set_new(rates, *key,
				    json_real(gain(before, after, *key) / interval->seconds));
	json_object_set_new(row, "per_second", rates);
	json_object_set_new(row, "handlers", describe_handlers(before, after, interval));
	return row;
}

static double number_in(const json_t *row, const char *group, const char *key)
{
	return cli_member_real(json_object_get(row, group), key);
}

/* Packets, for a connection; runs, for an attachment. */
static double activity(const json_t *row)
{
	const double segments = number_in(row, "per_second", "segments_received") +
				number_in(row, "per_second", "segments_sent");

	return segments > 0 ? segments : number_in(row, "handlers", "runs_per_second");
}

struct ranked {
	double activity;
	size_t place;
	json_t *row;
};

static int busiest_first(const void *first, const void *second)
{
	const struct ranked *a = first;
	const struct ranked *b = second;

	if (a->activity != b->activity)
		return a->activity > b->activity ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

static json_t *describe_table(const struct table *table, const json_t *before, const json_t *after,
			      const struct interval *interval)
{
	const json_t *rows = json_object_get(after, table->key);
	const size_t count = json_array_size(rows);
	AUTO_FREE struct ranked *ranks = calloc(count + 1, sizeof(*ranks));
	AUTO_JSON json_t *known = json_object();
	char key[KEY_SIZE];
	size_t index;
	json_t *row;

	if (!ranks)
		return NULL;
	json_array_foreach(json_object_get(before, table->key), index, row)
		json_object_set(known, identify(table, row, key), row);
	json_array_foreach(rows, index, row) {
		json_t *rates = describe_row(
			table, json_object_get(known, identify(table, row, key)), row, interval);

		ranks[index] = (struct ranked){ activity(rates), index, rates };
	}
	qsort(ranks, count, sizeof(*ranks), busiest_first);

	json_t *sorted = json_array();

	for (index = 0; index < count; index++)
		json_array_append_new(sorted, ranks[index].row);
	return sorted;
}

json_t *rates_between(const json_t *before, const json_t *after, double seconds, bool timed)
{
	const struct interval interval = { seconds, timed };

	return json_pack("{sf so so so so}", "seconds", seconds, "per_second",
			 all_rates(json_object_get(before, "counters"),
				   json_object_get(after, "counters"), seconds),
			 "drops_per_second",
			 all_rates(json_object_get(before, "drops"),
				   json_object_get(after, "drops"), seconds),
			 "connections", describe_table(&connections, before, after, &interval),
			 "attachments", describe_table(&attachments, before, after, &interval));
}
