/* A user's topology: a line for each cable, with the numbers of its two routers. */
#include <math.h>
#include <string.h>

#include "fabric/components.h"
#include "fabric/shapes.h"
#include "internal/cleanup.h"
#include "internal/text.h"

#define SEPARATORS   " \t,;\""
#define LONGEST_LINE 4096

struct edge {
	uint32_t low;
	uint32_t high;
	uint32_t line;
};

struct reading {
	const char *path;
	struct edge *edges;
	uint32_t count;
	uint32_t routers;
};

static bool read_router(const char **text, uint32_t *router)
{
	char *end;

	*text += strspn(*text, SEPARATORS);
	if (**text < '0' || **text > '9')
		return false;

	/* numpy and spreadsheets write whole numbers as 1.0 or 1e+00. */
	const double number = strtod(*text, &end);

	*router = number < TOPOLOGY_MOST_ROUTERS ? (uint32_t)number : TOPOLOGY_MOST_ROUTERS;
	*text = end;
	return number == floor(number);
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, SEPARATORS)];
}

/* A spreadsheet's error begins with # too, and must not pass for a comment. So it is left in. */
static void cut_remarks(char *text)
{
	static const char *const errors[] = { "#N/A",	"#REF!", "#VALUE!", "#DIV/0!",
					      "#NAME?", "#NUM!", "#NULL!" };
	char *comment = strchrnul(text, '#');

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		if (strncmp(comment, errors[i], strlen(errors[i])) == 0)
			return;
	}
	*comment = '\0';

	/* NetworkX ends each line with the edge's attributes. */
	char *attributes = strstr(text, "{}");

	if (attributes)
		attributes[0] = attributes[1] = ' ';
}

static int read_edge(struct reading *reading, const char *text, uint32_t line)
{
	uint32_t one;
	uint32_t other;

	if (is_blank(text))
		return CLI_SUCCESS;
	if (!read_router(&text, &one) || !read_router(&text, &other) || !is_blank(text))
		return cli_fail("%s:%u: expected the numbers of two routers, such as \"0 1\"; "
				"a comment begins with #",
				reading->path, line);

	const struct edge edge = { one < other ? one : other, one < other ? other : one, line };

	if (edge.high >= TOPOLOGY_MOST_ROUTERS || reading->count == TOPOLOGY_MOST_CABLES)
		return cli_fail(
			"%s:%u: over the limit of %u routers, numbered from 0, and %u cables",
			reading->path, line, TOPOLOGY_MOST_ROUTERS, TOPOLOGY_MOST_CABLES);
	if (one == other)
		return cli_fail("%s:%u: joins router %u to itself", reading->path, line, one);
	reading->edges[reading->count++] = edge;
	if (edge.high >= reading->routers)
		reading->routers = edge.high + 1;
	return CLI_SUCCESS;
}

/* A line ends in LF, CRLF or CR. Returns its length, which is LONGEST_LINE if it is cut; or -1. */
static int read_line(FILE *file, char *text)
{
	int length = 0;
	int letter;

	while ((letter = getc(file)) != EOF && letter != '\n' && letter != '\r' &&
	       length < LONGEST_LINE)
		text[length++] = (char)letter;
	text[length] = '\0';
	if (letter == '\r' && (letter = getc(file)) != '\n')
		ungetc(letter, file);
	return letter == EOF && !length ? -1 : length;
}

static int read_edges(struct reading *reading)
{
	AUTO_FCLOSE FILE *file = fopen(reading->path, "re");
	char text[LONGEST_LINE + 1];
	int status = CLI_SUCCESS;
	int length;

	for (uint32_t line = 1; file && !status && (length = read_line(file, text)) >= 0; line++) {
		if (strlen(text) != (size_t)length || length == LONGEST_LINE)
			return cli_fail("%s:%u: not a line of text; save the file as UTF-8",
					reading->path, line);
		cut_remarks(text);
		status = read_edge(reading, text + byte_order_mark_size(text), line);
	}
	if (!file || ferror(file))
		return cli_fail("%s: %s", reading->path, strerror(errno));
	return status || reading->count ? status : cli_fail("%s: it has no edge", reading->path);
}

static int check_connected(const struct reading *reading)
{
	AUTO_FREE uint32_t *parents = allocate(reading->routers, sizeof(*parents));
	const struct edge *edges = reading->edges;
	const struct edge *highest = edges;

	components_reset(parents, reading->routers);
	for (uint32_t i = 0; i < reading->count; i++)
		parents[component_of(parents, edges[i].low)] = component_of(parents, edges[i].high);

	const uint32_t whole = component_of(parents, edges->low);

	for (uint32_t i = 0; i < reading->count; i++) {
		if (component_of(parents, edges[i].low) != whole)
			return cli_fail("%s:%u: the network is disconnected: no path leads from "
					"router %u to router %u",
					reading->path, edges[i].line, edges[i].low, edges->low);
		if (edges[i].high > highest->high)
			highest = &edges[i];
	}
	for (uint32_t router = 0; router < reading->routers; router++) {
		if (component_of(parents, router) != whole)
			return cli_fail(
				"%s:%u: the network is disconnected: this line has router %u, "
				"but none has %u; number them from 0, with no gap",
				reading->path, highest->line, highest->high, router);
	}
	return CLI_SUCCESS;
}

static int by_routers(const void *one, const void *other)
{
	const struct edge *a = one;
	const struct edge *b = other;

	return a->low != b->low ? (int)a->low - (int)b->low : (int)a->high - (int)b->high;
}

/* Sorted, so that ports are numbered alike whatever the order of the lines. */
int read_edge_list(struct topology *topology, const char *path)
{
	AUTO_FREE struct edge *edges = allocate(TOPOLOGY_MOST_CABLES, sizeof(*edges));
	struct reading reading = { .path = path, .edges = edges };
	int status = read_edges(&reading);

	if (status == CLI_SUCCESS)
		status = check_connected(&reading);
	if (status == CLI_SUCCESS)
		status = shape_begin(topology, path, reading.routers, 0, reading.count);
	qsort(edges, reading.count, sizeof(*edges), by_routers);
	for (uint32_t i = 0; status == CLI_SUCCESS && i < reading.count; i++) {
		if (!i || by_routers(&edges[i - 1], &edges[i]))
			add_cable(topology, edges[i].low, edges[i].high);
	}
	return status;
}
