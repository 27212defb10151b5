/* Samples, and the three figures that stand for them. */
#ifndef SPINET_BENCH_STATISTICS_H
#define SPINET_BENCH_STATISTICS_H

#include <stdbool.h>
#include <stddef.h>

struct samples {
	double *values;
	size_t count;
	size_t room;
};

struct summary {
	double median;
	double p99;    /* 99% of the samples are at least this good: the low end, for a rate */
	double spread; /* the interquartile range over the median; 0 if that is 0 */
};

int samples_add(struct samples *samples, double value);
void samples_free(struct samples *samples);

/* Sorts the samples, of which there must be some. */
struct summary samples_summarize(struct samples *samples, bool higher_is_better);

/* 1 if all are equal, 1 / count if one has everything, and 0 if there is nothing to share. */
double jain_index(const double *shares, size_t count);

#endif
