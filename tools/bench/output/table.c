#include "bench/output/table.h"

#include <math.h>
#include <string.h>

#include "bench/bench.h"
#include "bench/pktgen/table.h"
#include "cli/print.h"

static const struct {
	const char *key;
	const char *name;
} kinds[] = { { "floors", "floor" }, { "aims", "aim" } };

int table_decimals(double figure)
{
	const double size = fabs(figure);

	return size == 0 || size >= 1000 ? 0 : size >= 1 ? 2 : size >= 0.1 ? 3 : 4;
}

bool table_is_ceiling(const char *name)
{
	return strncmp(name, "bare-", 5) == 0 || strncmp(name, "xdp-", 4) == 0;
}

static bool higher_is_better(const json_t *row)
{
	return strcmp(cli_member_text(row, "better"), "higher") == 0;
}

static bool is_met(const json_t *floor)
{
	return json_is_true(json_object_get(floor, "met"));
}

bool table_loses_to(const json_t *row, const json_t *details)
{
	const double own = cli_member_real(row, "spinet");
	const double other = cli_member_real(details, "median");

	return higher_is_better(row) ? own < other : own > other;
}

static void print_contender(const json_t *row, const char *name, const json_t *details)
{
	const double median = cli_member_real(details, "median");
	const bool is_reference = strcmp(cli_member_text(details, "role"), "reference") == 0;

	printf("  %-14s %9.*f %9.*f %6.0f%%", name, table_decimals(median), median,
	       table_decimals(median), cli_member_real(details, "p99"),
	       100 * cli_member_real(details, "spread"));
	if (json_is_number(json_object_get(details, "ratio")))
		printf(" %7.2fx %-5s", cli_member_real(details, "ratio"),
		       table_loses_to(row, details) ? "loses" : "");
	else
		printf(" %14s", "");
	printf("  %s%s\n", is_reference ? "reference: " : "", cli_member_text(details, "setting"));
}

static void print_floor(FILE *file, const char *kind, const json_t *row, const json_t *floor)
{
	const char *peer = cli_member_text(floor, "peer");
	const double limit = cli_member_real(floor, "limit");
	const double value = cli_member_real(floor, "value");
	/* A near miss must not be rounded to its limit. */
	const int decimals = !is_met(floor) && fabs(value - limit) < 0.005 ? 4 : 2;

	fprintf(file, "%s: %s at %s %g", kind, cli_member_text(floor, "statistic"),
		higher_is_better(row) ? "least" : "most", limit);
	if (*peer)
		fprintf(file, "x %s: %.*fx", peer, decimals, value);
	else
		fprintf(file, " %s: %.*f", cli_member_text(row, "unit"), decimals, value);
	fprintf(file, ", %s\n", is_met(floor) ? "met" : TABLE_MISSED);
}

void table_print_verdicts(FILE *file, const json_t *row, const char *prefix)
{
	json_t *floor;
	size_t i;

	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		json_array_foreach(json_object_get(row, kinds[kind].key), i, floor) {
			fputs(prefix, file);
			print_floor(file, kinds[kind].name, row, floor);
		}
	}
}

static void print_row(json_t *row)
{
	const char *name;
	json_t *member;

	printf("%s: %s\n", cli_member_text(row, "name"), cli_member_text(row, "case"));
	printf("  %-14s %9s %9s %7s %8s %5s  %s\n", cli_member_text(row, "unit"), "median", "p99",
	       "spread", "ratio", "", "best setting");
	json_object_foreach(json_object_get(row, "details"), name, member)
		print_contender(row, name, member);
	table_print_verdicts(stdout, row, "  ");
	putchar('\n');
}

void table_print_rows(json_t *rows)
{
	json_t *row;
	size_t i;

	if (json_object_get(json_array_get(rows, 0), "packets"))
		return pktgen_print_rows(rows);
	json_array_foreach(rows, i, row)
		print_row(row);
}

/* Prints those that were missed, and the count. Returns whether there were any to meet. */
static bool print_score(json_t *rows, const char *key, const char *name)
{
	size_t set = 0;
	size_t met = 0;
	json_t *row;
	json_t *floor;
	size_t i;
	size_t j;

	json_array_foreach(rows, i, row) {
		json_array_foreach(json_object_get(row, key), j, floor) {
			set++;
			met += is_met(floor);
			if (is_met(floor))
				continue;
			printf("%s: %s: ", cli_member_text(row, "name"),
			       cli_member_text(row, "case"));
			print_floor(stdout, name, row, floor);
		}
	}
	if (set)
		printf("%zu of %zu %s met.\n", met, set, key);
	return set;
}

void table_print_floors(json_t *rows)
{
	bool has_any = false;

	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		has_any |= print_score(rows, kinds[kind].key, kinds[kind].name);
	if (has_any)
		puts("A ratio is spinet's median over the other's.");
}
