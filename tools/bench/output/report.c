#include "bench/output/report.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "bench/bench.h"
#include "bench/output/plot.h"
#include "bench/output/table.h"
#include "cli/print.h"
#include "internal/json.h"

int report_prepare(const char *folder)
{
	char inside[PATH_MAX];

	snprintf(inside, sizeof(inside), "%s/.", folder);
	if ((mkdir(folder, 0777) < 0 && errno != EEXIST) || access(inside, W_OK) < 0)
		return bench_fail_errno("cannot write a report in %s", folder);
	return 0;
}

static int write_file(const char *folder, const char *name, const char *ending,
		      void (*print)(FILE *file, json_t *rows), json_t *rows)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.%s", folder, name, ending);

	FILE *file = fopen(path, "we");

	if (file)
		print(file, rows);
	if (!file || ferror(file) | fclose(file))
		return bench_fail_errno("cannot write %s", path);
	return 0;
}

static void print_json(FILE *file, json_t *rows)
{
	json_dumpf(rows, file, JSON_INDENT(2));
	fputc('\n', file);
}

static void print_machine(FILE *file)
{
	AUTO_FCLOSE FILE *processors = fopen("/proc/cpuinfo", "re");
	struct utsname system = {};
	char model[128] = "";
	char line[256];

	uname(&system);
	while (processors && !*model && fgets(line, sizeof(line), processors))
		sscanf(line, "model name : %127[^\n]", model);
	fprintf(file, "spinet " SPINET_VERSION " on Linux %s, with %ld cores of %s.\n",
		system.release, sysconf(_SC_NPROCESSORS_ONLN), *model ? model : system.machine);
}

/* A function's name, which a user chooses, may be in a case. */
static void print_literally(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\`*_[]<>&|#", *text))
			fputc('\\', file);
		fputc(*text == '\n' ? ' ' : *text, file);
	}
}

static void print_ratio(FILE *file, const json_t *row, const json_t *details)
{
	const char *role = json_text_of(details, "role");

	if (json_is_number(json_object_get(details, "ratio")))
		fprintf(file, "%.2fx%s", cli_member_real(details, "ratio"),
			strcmp(role, "peer") == 0 && table_loses_to(row, details) ? ", loses" : "");
}

static void print_table(FILE *file, json_t *row)
{
	const char *name;
	json_t *member;

	fputs("\n### ", file);
	print_literally(file, json_text_of(row, "case"));
	fprintf(file, "\n\n| %s | Median | p99 | Spread | Ratio | Role | Best setting |\n",
		json_text_of(row, "unit"));
	fputs("|---|--:|--:|--:|--:|---|---|\n", file);
	json_object_foreach(json_object_get(row, "details"), name, member) {
		const double median = cli_member_real(member, "median");

		fprintf(file, "| %s | %.*f | %.*f | %.0f%% | ", name, table_decimals(median),
			median, table_decimals(median), cli_member_real(member, "p99"),
			100 * cli_member_real(member, "spread"));
		print_ratio(file, row, member);
		fprintf(file, " | %s | ", json_text_of(member, "role"));
		print_literally(file, json_text_of(member, "setting"));
		fputs(" |\n", file);
	}
	fputc('\n', file);
	table_print_verdicts(file, row, "- ");
}

/* The name of the one with the best median, or NULL. */
static const char *best_of(const json_t *row, const char *key, bool only_ceilings)
{
	const double sign = strcmp(json_text_of(row, "better"), "higher") == 0 ? 1 : -1;
	json_t *medians = json_object_get(row, key);
	const char *best = NULL;
	const char *name;
	json_t *median;

	json_object_foreach(medians, name, median)
		if ((!only_ceilings || table_is_ceiling(name)) &&
		    (!best ||
		     sign * json_number_value(median) > sign * cli_member_real(medians, best)))
			best = name;
	return best;
}

/* Two cells, which are empty with no name. */
static void print_rival(FILE *file, const json_t *row, const char *name)
{
	const json_t *details = json_object_get(json_object_get(row, "details"), name);
	const double median = cli_member_real(details, "median");

	if (name)
		fprintf(file, "%s %.*f", name, table_decimals(median), median);
	fputs(" | ", file);
	print_ratio(file, row, details);
	fputs(" | ", file);
}

static void print_overview(FILE *file, json_t *rows)
{
	json_t *row;
	size_t i;

	fputs("\n| Benchmark | Case | Unit | spinet | Best peer | Ratio | Ceiling | Ratio |\n"
	      "|---|---|---|--:|--:|--:|--:|--:|\n",
	      file);
	json_array_foreach(rows, i, row) {
		const char *name = json_text_of(row, "name");
		const double own = cli_member_real(row, "spinet");

		fprintf(file, "| [%s](#%s) | ", name, name);
		print_literally(file, json_text_of(row, "case"));
		fprintf(file, " | %s | %.*f | ", json_text_of(row, "unit"), table_decimals(own),
			own);
		print_rival(file, row, best_of(row, "peers", false));
		print_rival(file, row, best_of(row, "references", true));
		fputc('\n', file);
	}
}

/* Whether the row before it is another benchmark's. */
static bool begins_benchmark(const json_t *rows, size_t index)
{
	return index == 0 || !json_equal(json_object_get(json_array_get(rows, index), "name"),
					 json_object_get(json_array_get(rows, index - 1), "name"));
}

static void print_tables(FILE *file, json_t *rows)
{
	json_t *row;
	size_t i;

	fputs("# spinet bench\n\n", file);
	print_machine(file);
	fputs("A ratio is spinet's median over the other's. A lab's links are veth, not NICs: all of\n"
	      "its hosts share those cores.\n",
	      file);
	print_overview(file, rows);
	json_array_foreach(rows, i, row) {
		const char *name = json_text_of(row, "name");

		if (begins_benchmark(rows, i))
			fprintf(file, "\n## %s\n\n![%s](%s.svg)\n", name, name, name);
		print_table(file, row);
	}
}

static int write_plot(const char *folder, const json_t *rows, size_t first)
{
	AUTO_JSON json_t *own = json_array();
	size_t next = first;

	do {
		if (json_array_append(own, json_array_get(rows, next)) < 0)
			return bench_fail("out of memory");
	} while (++next < json_array_size(rows) && !begins_benchmark(rows, next));
	return write_file(folder, json_text_of(json_array_get(own, 0), "name"), "svg", plot_draw,
			  own);
}

int report_write(const char *folder, json_t *rows)
{
	for (size_t i = 0; i < json_array_size(rows); i++)
		if (begins_benchmark(rows, i) && write_plot(folder, rows, i) < 0)
			return -1;
	if (write_file(folder, "rows", "json", print_json, rows) < 0)
		return -1;
	return write_file(folder, "report", "md", print_tables, rows);
}
