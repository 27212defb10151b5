#include "bench/output/plot.h"

#include <math.h>
#include <string.h>

#include "bench/output/table.h"
#include "internal/json.h"

/* Pixels. */
#define LEFT	130
#define LONGEST 480
#define RIGHT	110
#define LINE	20

static void print_text(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc((unsigned char)*text < ' ' ? ' ' : *text, file);
	}
}

static const char *colour_of(const char *role)
{
	if (strcmp(role, "spinet") == 0)
		return "#0072b2";
	return strcmp(role, "peer") == 0 ? "#e69f00" : "#bbbbbb";
}

static size_t lines_of(const json_t *row)
{
	return json_object_size(json_object_get(row, "details")) + 2;
}

static void draw_row(FILE *file, json_t *row, size_t line)
{
	json_t *details = json_object_get(row, "details");
	double most = 0;
	const char *name;
	json_t *member;

	json_object_foreach(details, name, member)
		most = fmax(most, table_number(member, "median"));
	fprintf(file, "<text x='10' y='%zu' font-weight='bold'>", ++line * LINE);
	print_text(file, json_text_of(row, "case"));
	fprintf(file, " (%s; %s is better)</text>\n", json_text_of(row, "unit"),
		json_text_of(row, "better"));
	json_object_foreach(details, name, member) {
		const double median = table_number(member, "median");
		const double length = median > 0 ? LONGEST * median / most : 0;
		const size_t y = ++line * LINE;

		fprintf(file,
			"<text x='%d' y='%zu' text-anchor='end'>%s</text>\n"
			"<rect x='%d' y='%zu' width='%.1f' height='14' fill='%s'/>\n"
			"<text x='%.1f' y='%zu'>%.2f</text>\n",
			LEFT - 6, y, name, LEFT, y - 11, length,
			colour_of(json_text_of(member, "role")), LEFT + length + 6, y, median);
	}
}

void plot_draw(FILE *file, json_t *rows)
{
	size_t lines = 0;
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		lines += lines_of(row);
	fprintf(file,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' font-family='sans-serif' font-size='12'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n",
		LEFT + LONGEST + RIGHT, (lines + 2) * LINE);
	lines = 0;
	json_array_foreach(rows, i, row) {
		draw_row(file, row, lines);
		lines += lines_of(row);
	}
	fprintf(file,
		"<text x='10' y='%zu'>Medians. Orange is a peer, and grey a reference. A lab's links are veth, not NICs.</text>\n"
		"</svg>\n",
		(lines + 1) * LINE);
}
