/* Writes to a RAID-5 of three members. */
#include <spinet/raid.h>

#include "bench/content.h"
#include "bench/labs.h"
#include "bench/row.h"
#include "bench/tcp.h"
#include "bench/workloads/cases.h"
#include "bench/workloads/raid_tcp.h"
#include "bench/xdp/ceiling.h"

#define NAME  "bench"
#define SHORT (4 * KIB)

/* Odd, so that short writes come to every block before any comes again. */
#define BLOCK_STEP 389

enum series {
	SERIES_SHORT,
	SERIES_WHOLE,
};

static const struct row rows[] = {
	{ "a 4 KiB write", "us", .series = SERIES_SHORT,
	  .floors = { { STATISTIC_MEDIAN, TCP_PEER, 0.5 } } },
	{ "an 8 MiB write", "Gb/s", true, SERIES_WHOLE,
	  .floors = { { STATISTIC_MEDIAN, TCP_PEER, 1 } } },
};

struct workload {
	uint32_t short_writes;
	uint32_t whole_writes;
	uint8_t *source;   /* twice the array, so that each write can bring other bytes */
	uint8_t *expected; /* in the array */
	uint8_t *found;
	uint64_t writes;
	struct spinet_raid *raid;
};

typedef int writer(void *array, uint64_t offset, const uint8_t *bytes, uint64_t length);

/* The first tenth, and one more, are not timed. */
static int time_writes(struct workload *workload, struct samples *samples, writer *write,
		       void *array, uint64_t length)
{
	const uint32_t count = length == SHORT ? workload->short_writes : workload->whole_writes;

	for (uint32_t i = 0; i < count; i++) {
		const uint64_t offset = ++workload->writes * BLOCK_STEP * length % RAID_BYTES;
		const uint8_t *bytes = workload->source + workload->writes * 64 % RAID_BYTES;
		const uint64_t start_ns = now_ns();

		if (write(array, offset, bytes, length) < 0)
			return -1;

		const uint64_t took_ns = now_ns() - start_ns;

		memcpy(workload->expected + offset, bytes, length);
		if (i > count / 10 &&
		    samples_add(samples,
				length == SHORT ? as_us(took_ns) : as_gbps(length, took_ns)) < 0)
			return -1;
	}
	return 0;
}

static int time_both(struct workload *workload, struct contender *contender, writer *write,
		     void *array)
{
	if (time_writes(workload, &contender->series[SERIES_WHOLE], write, array, RAID_BYTES) < 0)
		return -1;
	return time_writes(workload, &contender->series[SERIES_SHORT], write, array, SHORT);
}

static int checked(int result)
{
	return result < 0 ? bench_fail("%s", spinet_error()) : 0;
}

static int spinet_write(void *array, uint64_t offset, const uint8_t *bytes, uint64_t length)
{
	return checked(spinet_raid_write(array, offset, bytes, length));
}

static int check_parity(struct spinet_raid *raid)
{
	AUTO_FREE char *text = NULL;

	if (checked(spinet_raid_scrub(raid, NULL, &text)) < 0)
		return -1;

	AUTO_JSON json_t *report = json_loads(text, 0, NULL);

	if (json_number_of(report, "differing") ||
	    json_number_of(report, "checked") != json_number_of(report, "stripes"))
		return bench_fail("the array's parity is wrong: %s", text);
	return 0;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	struct workload *workload = shared;

	if (time_both(workload, contender, spinet_write, workload->raid) < 0 ||
	    checked(spinet_raid_read(workload->raid, 0, workload->found, RAID_BYTES)) < 0 ||
	    content_check_and_clear(workload->found, workload->expected, RAID_BYTES) < 0)
		return -1;
	return check_parity(workload->raid);
}

static int tcp_write(void *array, uint64_t offset, const uint8_t *bytes, uint64_t length)
{
	return raid_tcp_write(array, offset, bytes, length);
}

static int tcp_turn(struct contender *contender, void *shared)
{
	struct workload *workload = shared;
	struct raid_tcp *array = raid_tcp_start(contender);

	if (!array)
		return -1;

	const int error = time_both(workload, contender, tcp_write, array);

	return error | raid_tcp_stop(array, error ? NULL : workload->expected);
}

static int make_array(const struct lab *lab, struct spinet_raid **raid)
{
	SPINET_OPTIONS(spinet_raid_options, only_here, .hosts = "");
	IN_HOST const int previous = lab_enter(lab, 0);
	struct lab_address addresses[RAID_MEMBERS];
	const char *members[RAID_MEMBERS];

	for (uint32_t i = 0; i < RAID_MEMBERS; i++) {
		addresses[i] = lab_host_address(i + 1);
		members[i] = addresses[i].ipv4_text;
	}
	if (previous < 0 || checked(spinet_raid_create(NAME, SPINET_RAID_5, RAID_BYTES, members,
						       RAID_MEMBERS, &only_here)) < 0)
		return -1;
	return checked(spinet_raid_open(NAME, &only_here, raid));
}

static void free_workload(struct workload *workload)
{
	spinet_raid_close(workload->raid);
	free(workload->source);
	free(workload->expected);
	free(workload->found);
}

static int run(const struct bench *bench)
{
	SCOPED(free_workload)
	struct workload workload = {
		.short_writes = bench->quick ? 200 : 500,
		.whole_writes = bench->quick ? 2 : 4,
		.source = content_alloc(2 * RAID_BYTES),
		.expected = content_alloc(RAID_BYTES),
		.found = content_alloc(RAID_BYTES),
	};
	SCOPED(contest_free) struct contest contest = {};
	const struct lab *lab = labs_make(bench, NETWORK_NODES, RAID_MEMBERS + 1);
	struct contender tcp = { .turn = tcp_turn };
	struct tcp_labs tcp_labs;

	if (!workload.source || !workload.expected || !workload.found || !lab ||
	    tcp_make_labs(bench, RAID_MEMBERS + 1, &tcp_labs) < 0 ||
	    make_array(lab, &workload.raid) < 0)
		return -1;
	content_fill(workload.source, 2 * RAID_BYTES);
	contest_add_spinet(&contest, lab, spinet_turn);
	for (tcp.placement = ONE_CORE; tcp.placement <= THREADED; tcp.placement++)
		tcp_add_contenders(&contest, &tcp_labs, &tcp, "");
	if (ceiling_add(&contest, bench, SERIES_SHORT, (struct errand){ ERRAND_US, 2, SHORT }) <
		    0 ||
	    ceiling_add(&contest, bench, SERIES_WHOLE,
			(struct errand){ ERRAND_GBPS, 2, RAID_BYTES }) < 0 ||
	    contest_run(&contest, bench, &workload) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (row_report(bench, &rows[i], &contest) < 0)
			return -1;
	return 0;
}

const struct benchmark raid_benchmark = { "raid", run };
