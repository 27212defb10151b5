#include "cli/check_timing.h"

#include <spinet/run.h>

void check_add_timing(json_t *report, const struct spinet_function *function, bool in_process)
{
	SPINET_OPTIONS(spinet_time_options, options, .in_process = in_process,
		       .drop_privileges = true);
	AUTO_FREE char *text = NULL;

	if (spinet_function_time(function, &options, &text) < 0)
		json_object_set_new(report, "timing_error", json_any_text(spinet_error()));
	else
		json_object_set_new(report, "timing", json_loads(text, 0, NULL));
}

static void print_part(const char *name, const json_t *part)
{
	const double rate = (double)json_number_of(part, "per_second");
	const long long bytes = json_number_of(part, "bytes");

	if (!json_is_object(part)) {
		printf("  %s: not timed, as the samples fail\n", name);
		return;
	}
	printf("  %s of %lld bytes: %lld ns in handlers, %lld ns in all; one core holds %.3g Mpps, %.3g Gb/s\n",
	       name, bytes, (long long)json_number_of(part, "handler_ns"),
	       (long long)json_number_of(part, "total_ns"), rate / 1e6,
	       rate * (double)bytes * 8 / 1e9);
}

void check_print_timing(const json_t *report, bool in_process)
{
	const json_t *timing = json_object_get(report, "timing");
	const char *error = json_text_of(report, "timing_error");

	if (error)
		printf("  not timed: %s\n", error);
	if (!timing)
		return;
	print_part("segment", json_object_get(timing, "segment"));
	print_part("message", json_object_get(timing, "message"));
	printf("  (upper bounds: the %s time is not in them)\n",
	       in_process ? "sockets'" : "driver's");
}
