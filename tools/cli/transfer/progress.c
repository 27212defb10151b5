#include "cli/transfer/progress.h"

#include <inttypes.h>
#include <spinet/endpoint.h>

#include "cli/transfer/deadline.h"
#include "internal/cleanup.h"

#define REDRAW_SECONDS 0.1
#define ERASE_LINE     "\033[K"

struct size_text {
	char text[24];
};

static struct size_text size_text(uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes / 1024;
	struct size_text size;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1024;
	if (bytes < 1024)
		snprintf(size.text, sizeof(size.text), "%" PRIu64 " B", bytes);
	else
		snprintf(size.text, sizeof(size.text), "%.1f %s", value, units[unit]);
	return size;
}

void progress_update(struct progress *progress, uint64_t bytes, uint64_t length)
{
	const double now = monotonic_seconds();

	if (progress->began == 0)
		*progress = (struct progress){ .began = now, .drawn = now, .first_bytes = bytes };
	if (now - progress->drawn < REDRAW_SECONDS || length == 0)
		return;
	progress->drawn = now;
	if (!isatty(STDERR_FILENO))
		return;

	const double rate =
		(double)(bytes - progress->first_bytes) * 8e-9 / (now - progress->began);

	if (length == SPINET_UNKNOWN_LENGTH)
		fprintf(stderr, "%s, %.2f Gb/s" ERASE_LINE "\r", size_text(bytes).text, rate);
	else
		fprintf(stderr, "%3" PRIu64 "%% of %s, %.2f Gb/s" ERASE_LINE "\r",
			bytes * 100 / length, size_text(length).text, rate);
}

void progress_wait(const struct progress *progress, double seconds)
{
	if (progress->drawn == progress->began)
		fprintf(stderr, "waiting for the other side, %.0f s" ERASE_LINE "\r", seconds);
}

void progress_finish(const char *verb, uint64_t length, double seconds)
{
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "%s %s in %.3g s" ERASE_LINE "\n", verb, size_text(length).text,
			seconds);
}
