#include "bench/statistics.h"

#include <math.h>

#include "bench/bench.h"

int samples_add(struct samples *samples, double value)
{
	if (samples->count == samples->room) {
		const size_t room = samples->room ? 2 * samples->room : 64;
		double *values = reallocarray(samples->values, room, sizeof(*values));

		if (!values)
			return bench_fail("no memory for %zu samples; use fewer --rounds", room);
		samples->values = values;
		samples->room = room;
	}
	samples->values[samples->count++] = value;
	return 0;
}

void samples_free(struct samples *samples)
{
	free(samples->values);
	*samples = (struct samples){};
}

static int compare(const void *left, const void *right)
{
	const double a = *(const double *)left;
	const double b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Interpolates between the two nearest samples. */
static double quantile(const struct samples *sorted, double share)
{
	const double place = share * (double)(sorted->count - 1);
	const double below = sorted->values[(size_t)floor(place)];
	const double above = sorted->values[(size_t)ceil(place)];

	return below + (above - below) * (place - floor(place));
}

/* By nearest rank: interpolation would flatter the tail of a few samples. */
static double tail(const struct samples *sorted, bool higher_is_better)
{
	const size_t worse = sorted->count / 100;

	return sorted->values[higher_is_better ? worse : sorted->count - 1 - worse];
}

struct summary samples_summarize(struct samples *samples, bool higher_is_better)
{
	struct summary summary = {};

	qsort(samples->values, samples->count, sizeof(*samples->values), compare);
	summary.median = quantile(samples, 0.5);
	summary.p99 = tail(samples, higher_is_better);
	if (summary.median != 0)
		summary.spread =
			(quantile(samples, 0.75) - quantile(samples, 0.25)) / fabs(summary.median);
	return summary;
}

double jain_index(const double *shares, size_t count)
{
	double sum = 0;
	double squares = 0;

	for (size_t i = 0; i < count; i++) {
		sum += shares[i];
		squares += shares[i] * shares[i];
	}
	return squares > 0 ? sum * sum / ((double)count * squares) : 0;
}
