/* Which job had which slot when, and a picture of that. */
#ifndef SPINET_BENCH_TIMELINE_H
#define SPINET_BENCH_TIMELINE_H

#include "bench/bench.h"

#define TIMELINE_MOST_JOBS 100

/* Times are seconds from the first submission. */
struct timed_job {
	double submitted;
	double began;
	double staged;
	double ended;
	uint32_t host;
	uint32_t lane; /* a slot, counted over all hosts */
};

struct timeline {
	const uint32_t *slots; /* of each host */
	uint32_t hosts;
	uint32_t count;
	struct timed_job jobs[TIMELINE_MOST_JOBS];
};

uint32_t timeline_lanes(const struct timeline *timeline);
double timeline_span(const struct timeline *timeline);

/* Fails if a host has ever had more jobs than slots. */
int timeline_assign_lanes(struct timeline *timeline);

int timeline_check_path(const char *path); /* before the jobs have taken their minutes */
int timeline_draw(const struct timeline *timeline, const char *title, const char *path);

#endif
