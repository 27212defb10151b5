#include "bench/table.h"

#include <string.h>

#include "bench/pktgen/table.h"
#include "cli/print.h"

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static bool higher_is_better(const json_t *row)
{
	return strcmp(cli_member_text(row, "better"), "higher") == 0;
}

static bool is_met(const json_t *floor)
{
	return json_is_true(json_object_get(floor, "met"));
}

static void print_contender(const json_t *row, const char *name, const json_t *details)
{
	const double ratio = number(details, "ratio");
	const bool is_reference = strcmp(cli_member_text(details, "role"), "reference") == 0;
	const bool loses = higher_is_better(row) ? ratio < 1 : ratio > 1;

	printf("  %-14s %9.2f %9.2f %6.0f%%", name, number(details, "median"),
	       number(details, "p99"), 100 * number(details, "spread"));
	if (json_is_number(json_object_get(details, "ratio")))
		printf(" %7.2fx %-5s", ratio, loses ? "loses" : "");
	else
		printf(" %14s", "");
	printf("  %s%s\n", is_reference ? "reference: " : "", cli_member_text(details, "setting"));
}

static void print_floor(const json_t *row, const json_t *floor)
{
	const char *peer = cli_member_text(floor, "peer");

	printf("%s at %s %g", cli_member_text(floor, "statistic"),
	       higher_is_better(row) ? "least" : "most", number(floor, "limit"));
	if (*peer)
		printf("x %s: %.2fx", peer, number(floor, "value"));
	else
		printf(" %s: %.2f", cli_member_text(row, "unit"), number(floor, "value"));
	printf(", %s\n", is_met(floor) ? "met" : "MISSED");
}

static void print_row(json_t *row)
{
	const char *name;
	json_t *member;
	size_t i;

	printf("%s: %s\n", cli_member_text(row, "name"), cli_member_text(row, "case"));
	printf("  %-14s %9s %9s %7s %8s %5s  %s\n", cli_member_text(row, "unit"), "median", "p99",
	       "spread", "ratio", "", "best setting");
	json_object_foreach(json_object_get(row, "details"), name, member)
		print_contender(row, name, member);
	json_array_foreach(json_object_get(row, "floors"), i, member) {
		printf("  floor: ");
		print_floor(row, member);
	}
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

/* Returns how many were missed. */
static size_t print_missed(const json_t *row)
{
	size_t missed = 0;
	json_t *floor;
	size_t i;

	json_array_foreach(json_object_get(row, "floors"), i, floor) {
		if (is_met(floor))
			continue;
		printf("%s: %s: ", cli_member_text(row, "name"), cli_member_text(row, "case"));
		print_floor(row, floor);
		missed++;
	}
	return missed;
}

void table_print_floors(json_t *rows)
{
	size_t floors = 0;
	size_t missed = 0;
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		floors += json_array_size(json_object_get(row, "floors"));
		missed += print_missed(row);
	}
	if (floors)
		printf("%zu of %zu floors met. A ratio is spinet's median over the other's.\n",
		       floors - missed, floors);
}
