#include "bench/output/plot.h"

#include <math.h>
#include <string.h>

#include "bench/output/table.h"
#include "cli/print.h"
#include "internal/cleanup.h"
#include "internal/json.h"

/* Pixels. */
#define MARGIN	  10
#define LEFT	  130
#define LONGEST	  440
#define RIGHT	  170
#define LINE	  20
#define KEY_WIDTH 110

/* Those of the title, the key and the remark. */
#define HEAD_LINES 4

enum kind {
	KIND_SPINET,
	KIND_PEER,
	KIND_CEILING,
	KIND_REFERENCE
};

static const struct {
	const char *name;
	const char *colour;
} kinds[] = {
	[KIND_SPINET] = { "spinet", "#0072b2" },
	[KIND_PEER] = { "peer", "#e69f00" },
	[KIND_CEILING] = { "ceiling", "#555555" },
	[KIND_REFERENCE] = { "other reference", "#cccccc" },
};

static void print_text(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc((unsigned char)*text < ' ' ? ' ' : *text, file);
	}
}

static enum kind kind_of(const char *name, const char *role)
{
	if (strcmp(role, "reference") == 0)
		return table_is_ceiling(name) ? KIND_CEILING : KIND_REFERENCE;
	return strcmp(role, "peer") == 0 ? KIND_PEER : KIND_SPINET;
}

static void draw_bar(FILE *file, size_t x, size_t y, double length, enum kind kind)
{
	fprintf(file, "<rect x='%zu' y='%zu' width='%.1f' height='14' fill='%s'/>\n", x, y - 11,
		length, kinds[kind].colour);
}

/* One with nothing beside it has no scale, and so gets only its figure. */
static void draw_contenders(FILE *file, json_t *details, size_t line)
{
	const double longest = json_object_size(details) > 1 ? LONGEST : 0;
	double most = 0;
	const char *name;
	json_t *member;

	json_object_foreach(details, name, member)
		most = fmax(most, cli_member_real(member, "median"));
	json_object_foreach(details, name, member) {
		const double median = cli_member_real(member, "median");
		const double length = median > 0 ? longest * median / most : 0;
		const size_t y = ++line * LINE;

		fprintf(file, "<text x='%d' y='%zu' text-anchor='end'>%s</text>\n", LEFT - 6, y,
			name);
		draw_bar(file, LEFT, y, length, kind_of(name, json_text_of(member, "role")));
		fprintf(file,
			"<text x='%.1f' y='%zu'>%.*f<tspan dx='8' fill='#777777'>spread %.0f%%</tspan></text>\n",
			LEFT + length + 6, y, table_decimals(median), median,
			100 * cli_member_real(member, "spread"));
	}
}

static void draw_verdicts(FILE *file, const json_t *row, size_t line)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *lines = open_memstream(&text, &size);

	if (!lines)
		return;
	table_print_verdicts(lines, row, "");
	fclose(lines);
	for (char *rest = text; rest && *rest;) {
		const char *verdict = strsep(&rest, "\n");

		fprintf(file, "<text x='%d' y='%zu' fill='%s'>", LEFT, ++line * LINE,
			strstr(verdict, TABLE_MISSED) ? "#b00020" : "#777777");
		print_text(file, verdict);
		fputs("</text>\n", file);
	}
}

static size_t lines_of(const json_t *row)
{
	return json_object_size(json_object_get(row, "details")) +
	       json_array_size(json_object_get(row, "floors")) +
	       json_array_size(json_object_get(row, "aims")) + 2;
}

static void draw_row(FILE *file, const json_t *row, size_t line)
{
	json_t *details = json_object_get(row, "details");

	fprintf(file, "<text x='%d' y='%zu' font-weight='bold'>", MARGIN, ++line * LINE);
	print_text(file, json_text_of(row, "case"));
	fprintf(file, " (%s; %s is better)</text>\n", json_text_of(row, "unit"),
		json_text_of(row, "better"));
	draw_contenders(file, details, line);
	draw_verdicts(file, row, line + json_object_size(details));
}

static void draw_head(FILE *file, const char *benchmark)
{
	fprintf(file,
		"<text x='%d' y='%d' font-size='16' font-weight='bold'>spinet bench %s</text>\n",
		MARGIN, LINE, benchmark);
	for (enum kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		const uint32_t x = MARGIN + kind * KEY_WIDTH;

		draw_bar(file, x, 2 * LINE, 14, kind);
		fprintf(file, "<text x='%u' y='%d'>%s</text>\n", x + 20, 2 * LINE,
			kinds[kind].name);
	}
	fprintf(file,
		"<text x='%d' y='%d'>Medians. Each chart has its own scale, from 0. A lab's links are veth, not NICs.</text>\n",
		MARGIN, 3 * LINE);
}

void plot_draw(FILE *file, json_t *rows)
{
	size_t lines = HEAD_LINES;
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		lines += lines_of(row);
	fprintf(file,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' font-family='sans-serif' font-size='12'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n",
		LEFT + LONGEST + RIGHT, lines * LINE);
	draw_head(file, json_text_of(json_array_get(rows, 0), "name"));
	lines = HEAD_LINES;
	json_array_foreach(rows, i, row) {
		draw_row(file, row, lines);
		lines += lines_of(row);
	}
	fputs("</svg>\n", file);
}
