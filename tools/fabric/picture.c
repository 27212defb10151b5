#include "fabric/picture.h"

#include <math.h>

#include "internal/json.h"

#define SIZE	      1000.0
#define MOST_NUMBERED 200
#define GOLDEN_ANGLE  137.5 /* between the hues of racks */

struct point {
	double x;
	double y;
};

/* Those with no place of their own stand on a circle, rack by rack, with a gap after each rack. */
static struct point *lay_out(const struct topology *topology)
{
	const uint32_t count = vertex_count(topology);
	struct point *points = allocate(count, sizeof(*points));
	AUTO_FREE uint32_t *seats = allocate(count + 1, sizeof(*seats));
	uint32_t racks = 0;

	for (uint32_t i = 0; i < count; i++)
		seats[topology->vertices[i].rack + 1]++;
	for (; racks < count && seats[racks + 1]; racks++)
		seats[racks + 1] += seats[racks] + 1;
	for (uint32_t i = 0; i < count; i++) {
		const struct vertex *vertex = &topology->vertices[i];
		const double angle =
			2 * M_PI * seats[vertex->rack]++ / (count + (racks > 1 ? racks : 0));

		points[i] = vertex->x > 0 ? (struct point){ SIZE * vertex->x, SIZE * vertex->y } :
					    (struct point){ SIZE * (0.5 + 0.47 * sin(angle)),
							    SIZE * (0.5 - 0.47 * cos(angle)) };
	}
	return points;
}

static void print_title(const char *title)
{
	AUTO_JSON json_t *valid = json_any_text(title);

	fputs("<title>", stdout);
	for (const char *text = json_string_value(valid); text && *text; text++) {
		if (*text == '<' || *text == '>' || *text == '&')
			printf("&#%d;", *text);
		else
			putchar((unsigned char)*text < ' ' ? '?' : *text);
	}
	puts("</title>");
}

/* On the circle, a cable within a rack would hide behind its routers, so each bends inwards. */
static void draw_cable(const struct topology *topology, const struct point *points,
		       const struct cable *cable)
{
	const struct point a = points[cable->ends[0]];
	const struct point b = points[cable->ends[1]];
	const double bend = topology->vertices[cable->ends[0]].x > 0 ? 0 : 0.3;

	printf("<path d=\"M%.1f %.1fQ%.1f %.1f %.1f %.1f\"/>\n", a.x, a.y,
	       (1 - bend) * (a.x + b.x) / 2 + bend * SIZE / 2,
	       (1 - bend) * (a.y + b.y) / 2 + bend * SIZE / 2, b.x, b.y);
}

static void draw_vertex(const struct topology *topology, uint32_t vertex, struct point at)
{
	const double radius = fmin(16, 1200.0 / vertex_count(topology) + 0.5);

	if (vertex >= topology->routers) {
		printf("<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"#555\"/>\n",
		       at.x - radius / 2, at.y - radius / 2, radius, radius);
		return;
	}
	printf("<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\" fill=\"hsl(%.0f,60%%,75%%)\"/>\n", at.x,
	       at.y, radius, fmod(210 + GOLDEN_ANGLE * topology->vertices[vertex].rack, 360));
	if (topology->routers <= MOST_NUMBERED)
		printf("<text x=\"%.1f\" y=\"%.1f\" font-size=\"%.1f\">%u</text>\n", at.x,
		       at.y + radius / 3, radius, vertex);
}

void topology_draw(const struct topology *topology, const char *title)
{
	AUTO_FREE struct point *points = lay_out(topology);

	printf("<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %.0f %.0f\">\n", SIZE,
	       SIZE);
	print_title(title);
	puts("<rect width=\"100%\" height=\"100%\" fill=\"white\"/>");
	printf("<g fill=\"none\" stroke=\"#345\" stroke-width=\"%.2f\">\n",
	       fmin(1.5, 10 / sqrt(topology->cable_count)));
	for (uint32_t i = 0; i < topology->cable_count; i++)
		draw_cable(topology, points, &topology->cables[i]);
	puts("</g>\n<g font-family=\"sans-serif\" text-anchor=\"middle\">");
	for (uint32_t i = 0; i < vertex_count(topology); i++)
		draw_vertex(topology, i, points[i]);
	puts("</g>\n</svg>");
}
