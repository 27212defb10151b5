#include "bench/output/timeline.h"

#include <math.h>

/* Pixels. */
#define LEFT  80
#define TOP   36
#define WIDTH 1000
#define LANE  26

static uint32_t first_lane(const struct timeline *timeline, uint32_t host)
{
	uint32_t lane = 0;

	for (uint32_t i = 0; i < host; i++)
		lane += timeline->slots[i];
	return lane;
}

uint32_t timeline_lanes(const struct timeline *timeline)
{
	return first_lane(timeline, timeline->hosts);
}

double timeline_span(const struct timeline *timeline)
{
	double span = 0;

	for (uint32_t i = 0; i < timeline->count; i++)
		span = fmax(span, timeline->jobs[i].ended);
	return span;
}

static int by_beginning(const void *a, const void *b)
{
	const double first = (*(struct timed_job *const *)a)->began;
	const double second = (*(struct timed_job *const *)b)->began;

	return (first > second) - (first < second);
}

int timeline_assign_lanes(struct timeline *timeline)
{
	struct timed_job *order[TIMELINE_MOST_JOBS];
	double free_from[TIMELINE_MOST_JOBS] = { 0 };

	for (uint32_t i = 0; i < timeline->count; i++)
		order[i] = &timeline->jobs[i];
	qsort(order, timeline->count, sizeof(void *), by_beginning);
	for (uint32_t i = 0; i < timeline->count; i++) {
		struct timed_job *job = order[i];
		const uint32_t end = first_lane(timeline, job->host + 1);

		job->lane = first_lane(timeline, job->host);
		while (job->lane < end && free_from[job->lane] > job->began)
			job->lane++;
		if (job->lane == end)
			return bench_fail("n%u had more jobs than slots at %.3f s", job->host,
					  job->began);
		free_from[job->lane] = job->ended;
	}
	return 0;
}

static void draw_label(FILE *file, uint32_t lane, const char *text)
{
	fprintf(file, "<text x='%d' y='%u' text-anchor='end'>%s</text>\n", LEFT - 6,
		TOP + lane * LANE + 15, text);
}

static void draw_axes(FILE *file, const struct timeline *timeline, double scale)
{
	const uint32_t lanes = timeline_lanes(timeline);
	const uint32_t step = (uint32_t)pow(10, floor(log10(fmax(timeline_span(timeline) / 2, 1))));
	char label[32];

	for (uint32_t host = 0; host < timeline->hosts; host++) {
		for (uint32_t slot = 0; slot < timeline->slots[host]; slot++) {
			snprintf(label, sizeof(label), "n%u slot %u", host, slot + 1);
			draw_label(file, first_lane(timeline, host) + slot, label);
		}
	}
	draw_label(file, lanes, "submitted");
	for (uint32_t second = 0; second <= timeline_span(timeline); second += step)
		fprintf(file, "<text x='%.1f' y='%u' text-anchor='middle'>%u s</text>\n",
			LEFT + second * scale, TOP + (lanes + 1) * LANE + 12, second);
}

static void draw_job(FILE *file, const struct timeline *timeline, uint32_t number, double scale)
{
	const struct timed_job *job = &timeline->jobs[number];
	const uint32_t top = TOP + job->lane * LANE;
	const char bar[] = "<rect x='%.1f' y='%u' width='%.1f' height='%d' fill='%s'/>\n";

	fprintf(file, bar, LEFT + job->began * scale, top, (job->staged - job->began) * scale,
		LANE - 4, "#e69f00");
	fprintf(file, bar, LEFT + job->staged * scale, top, (job->ended - job->staged) * scale,
		LANE - 4, "#9ecae1");
	fprintf(file, bar, LEFT + job->submitted * scale, TOP + timeline_lanes(timeline) * LANE,
		0.7, LANE - 4, "black");
	fprintf(file, "<text x='%.1f' y='%u' text-anchor='middle'>%u</text>\n",
		LEFT + (job->staged + job->ended) / 2 * scale, top + 15, number + 1);
}

int timeline_check_path(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "ae");

	return file ? 0 : bench_fail_errno("cannot write %s", path);
}

int timeline_draw(const struct timeline *timeline, const char *title, const char *path)
{
	const double scale = WIDTH / timeline_span(timeline);
	FILE *file = fopen(path, "we");

	if (!file)
		return bench_fail_errno("cannot write %s", path);
	fprintf(file,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%u' font-family='sans-serif' font-size='12'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n"
		"<text x='%d' y='20'>%s. Orange is stage-in, and blue the search.</text>\n",
		LEFT + WIDTH + 30, TOP + (timeline_lanes(timeline) + 2) * LANE, LEFT, title);
	draw_axes(file, timeline, scale);
	for (uint32_t i = 0; i < timeline->count; i++)
		draw_job(file, timeline, i, scale);
	fputs("</svg>\n", file);
	return ferror(file) | fclose(file) ? bench_fail_errno("cannot write %s", path) : 0;
}
