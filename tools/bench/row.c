#include "bench/row.h"

static const char *const role_names[] = {
	[ROLE_SPINET] = "spinet",
	[ROLE_PEER] = "peer",
	[ROLE_REFERENCE] = "reference",
};

static const char *const statistic_names[] = {
	[STATISTIC_MEDIAN] = "median",
	[STATISTIC_P99] = "p99",
};

/* What all the settings of one name come to. */
struct standing {
	const struct contender *best; /* by median; NULL if there is no sample */
	struct summary summary;	      /* that one's, but with the best p99 of any setting */
};

static bool is_as_good(const struct row *row, double value, double other)
{
	return row->higher_is_better ? value >= other : value <= other;
}

static bool has_samples(const struct row *row, const struct contender *contender, const char *name)
{
	return strcmp(contender->name, name) == 0 && contender->series[row->series].count > 0;
}

static struct summary summarize(const struct row *row, struct contender *contender)
{
	return samples_summarize(&contender->series[row->series], row->higher_is_better);
}

static struct standing standing_of(const struct row *row, struct contest *contest, const char *name)
{
	struct standing standing = {};

	for (size_t i = 0; i < contest->count; i++) {
		struct contender *contender = &contest->contenders[i];
		struct summary summary;

		if (!has_samples(row, contender, name))
			continue;
		summary = summarize(row, contender);
		if (standing.best && is_as_good(row, standing.summary.p99, summary.p99))
			summary.p99 = standing.summary.p99;
		if (!standing.best || !is_as_good(row, standing.summary.median, summary.median))
			standing = (struct standing){ contender, summary };
		standing.summary.p99 = summary.p99;
	}
	return standing;
}

static json_t *ratio_json(double own, double other)
{
	return other != 0 ? json_real(own / other) : json_null();
}

static json_t *figures_json(const struct row *row, const struct contender *contender,
			    const struct summary *summary)
{
	return json_pack("{ss sf sf sf sI}", "setting", contender->setting, "median",
			 summary->median, "p99", summary->p99, "spread", summary->spread, "samples",
			 (json_int_t)contender->series[row->series].count);
}

static json_t *settings_json(const struct row *row, struct contest *contest, const char *name)
{
	AUTO_JSON json_t *settings = json_array();

	for (size_t i = 0; i < contest->count; i++) {
		struct contender *contender = &contest->contenders[i];
		struct summary summary;

		if (!has_samples(row, contender, name))
			continue;
		summary = summarize(row, contender);
		if (json_array_append_new(settings, figures_json(row, contender, &summary)) < 0)
			return NULL;
	}
	return take_pointer(&settings);
}

static int add_standing(json_t *json, const struct row *row, struct contest *contest,
			const struct standing *standing)
{
	const struct contender *best = standing->best;
	const double own_median = json_real_value(json_object_get(json, "spinet"));
	json_t *medians = json_object_get(json, best->role == ROLE_PEER ? "peers" : "references");
	AUTO_JSON json_t *details = figures_json(row, best, &standing->summary);
	int error = json_object_set_new(details, "role", json_string(role_names[best->role]));

	if (best->role != ROLE_SPINET) {
		error |= json_object_set_new(medians, best->name,
					     json_real(standing->summary.median));
		error |= json_object_set_new(details, "ratio",
					     ratio_json(own_median, standing->summary.median));
	}
	error |= json_object_set_new(details, "settings", settings_json(row, contest, best->name));
	return error | json_object_set(json_object_get(json, "details"), best->name, details);
}

static int add_standings(json_t *json, const struct row *row, struct contest *contest,
			 enum role role)
{
	for (size_t i = 0; i < contest->count; i++) {
		const struct standing standing =
			standing_of(row, contest, contest->contenders[i].name);

		if (standing.best && standing.best == &contest->contenders[i] &&
		    standing.best->role == role && add_standing(json, row, contest, &standing) != 0)
			return -1;
	}
	return 0;
}

static double figure(const struct standing *standing, enum statistic statistic)
{
	return statistic == STATISTIC_P99 ? standing->summary.p99 : standing->summary.median;
}

static json_t *floor_json(const struct row *row, struct contest *contest, const struct floor *floor)
{
	const struct standing spinet = standing_of(row, contest, CONTEST_SPINET);
	const double own = figure(&spinet, floor->statistic);
	double scale = 1;

	if (floor->peer) {
		const struct standing peer = standing_of(row, contest, floor->peer);

		if (!peer.best)
			return NULL;
		scale = figure(&peer, floor->statistic);
	}
	return json_pack("{ss ss? sf so sb}", "statistic", statistic_names[floor->statistic],
			 "peer", floor->peer, "limit", floor->limit, "value",
			 ratio_json(own, scale), "met", is_as_good(row, own, floor->limit * scale));
}

static int add_floors(json_t *list, const struct row *row, struct contest *contest,
		      const struct floor *floors)
{
	for (size_t i = 0; i < ROW_MOST_FLOORS && floors[i].statistic; i++)
		if (json_array_append_new(list, floor_json(row, contest, &floors[i])) < 0)
			return -1;
	return 0;
}

json_t *row_build(const char *benchmark, const struct row *row, struct contest *contest)
{
	const struct standing spinet = standing_of(row, contest, CONTEST_SPINET);
	AUTO_JSON json_t *json = json_pack(
		"{ss ss ss ss sf s{} s{} s{} s[] s[]}", "name", benchmark, "case", row->title,
		"unit", row->unit, "better", row->higher_is_better ? "higher" : "lower", "spinet",
		spinet.summary.median, "peers", "references", "details", "floors", "aims");
	int error = !json || !spinet.best;

	for (enum role role = ROLE_SPINET; role <= ROLE_REFERENCE && !error; role++)
		error = add_standings(json, row, contest, role);
	error = error || add_floors(json_object_get(json, "floors"), row, contest, row->floors) ||
		add_floors(json_object_get(json, "aims"), row, contest, row->aims);
	return error ? NULL : take_pointer(&json);
}

int row_send(const struct bench *bench, const json_t *json)
{
	if (json_dumpf(json, bench->rows, JSON_COMPACT) < 0 || fputc('\n', bench->rows) < 0 ||
	    fflush(bench->rows) != 0)
		return bench_fail_errno("cannot write the row '%s' to /tmp",
					json_text_of(json, "case"));
	return 0;
}

int row_report(const struct bench *bench, const struct row *row, struct contest *contest)
{
	AUTO_JSON json_t *json = row_build(bench->name, row, contest);

	if (!json)
		return bench_fail("cannot make the row '%s': a contender has no finite samples",
				  row->title);
	return row_send(bench, json);
}
