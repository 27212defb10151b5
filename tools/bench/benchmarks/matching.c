/* A short message whose receive is the only one, or the last of many. */
#include "bench/content.h"
#include "bench/workloads/duel.h"
#include "bench/xdp/ceiling.h"

#define UNCHANGED 1.1

/* Word 0 of the target's buffer is for the timed message, and the others for those tags. */
static uint64_t *target_word(const struct duel *duel, uint32_t tag)
{
	return (uint64_t *)duel->target.buffer + (tag < MATCHING_MOST ? tag : 0);
}

static int post(struct duel *duel, uint32_t tag)
{
	SPINET_OPTIONS(spinet_receive_options, options, .tag = tag, .from = duel->way_back);
	uint64_t *word = target_word(duel, tag);

	*word = 0;
	return application_check(
		&duel->target, spinet_receive(duel->target.endpoint, word, sizeof(*word), &options),
		"post a receive");
}

static int carry(struct duel *duel, uint32_t tag, uint64_t *took_ns)
{
	SPINET_OPTIONS(spinet_send_options, options, .tag = tag);
	uint64_t *word = (uint64_t *)duel->origin.buffer;

	*word = tag;
	if (duel_time_send(duel, sizeof(*word), &options, WAIT_POLLING, took_ns) < 0)
		return -1;
	return content_check_word(*target_word(duel, tag), tag);
}

/* The other receives get their messages at the end, which shows that all were there. */
static int run_series(struct duel *duel, enum matching_series series, struct samples *samples)
{
	uint64_t took_ns = 0;

	for (uint32_t tag = 1; tag <= matching_others(series); tag++)
		if (post(duel, tag) < 0)
			return -1;
	for (struct pace pace = duel_pace(duel); pace_step(&pace);) {
		const uint32_t tag = matching_tag(pace.steps);

		if (post(duel, tag) < 0 || carry(duel, tag, &took_ns) < 0 ||
		    duel_record(samples, &pace, as_us(took_ns)) < 0)
			return -1;
	}
	for (uint32_t tag = 1; tag <= matching_others(series); tag++)
		if (carry(duel, tag, &took_ns) < 0)
			return -1;
	return 0;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	for (enum matching_series series = 0; series < MATCHING_SERIES; series++)
		if (run_series(shared, series, &contender->series[series]) < 0)
			return -1;
	return 0;
}

static int run(const struct bench *bench)
{
	const struct row one = { .title = "8 B, 1 receive posted",
				 .unit = "us",
				 .series = MATCHING_ONE };
	const struct row many = { .title = "8 B, 10,000 receives posted",
				  .unit = "us",
				  .series = MATCHING_MANY };
	const struct baseline alone = { "one-posted", MATCHING_ONE, UNCHANGED };
	const struct contender spinet = { .name = CONTEST_SPINET, .turn = spinet_turn };
	SCOPED(duel_close) struct duel duel = {};

	if (duel_open(&duel, bench, MATCHING_MOST * sizeof(uint64_t)) < 0)
		return -1;
	contest_add(&duel.contest, &spinet, "%s", machine_placement_text(spinet.placement));
	for (enum matching_series series = 0; series < MATCHING_SERIES; series++)
		if (ceiling_add(&duel.contest, bench, series, ERRAND_ROUND_TRIP) < 0)
			return -1;
	if (duel_run(&duel, TRAFFIC_SHORT) < 0 || duel_report(&duel, &one, 0) < 0)
		return -1;
	return duel_report_against(&duel, &many, &alone);
}

const struct benchmark matching_benchmark = { "matching", run };
