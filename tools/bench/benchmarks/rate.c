/*
 * Short messages, a window at a time. The target posts a window's receives and sends back a word:
 * the number for the first message, or STOP.
 */
#include "bench/content.h"
#include "bench/workloads/duel.h"
#include "bench/xdp/ceiling.h"

#define STOP 0

/* Each application's buffer. */
struct words {
	uint64_t window[RATE_WINDOW];
	uint64_t first;
};

struct party {
	struct application *application;
	struct words *words;
	spinet_peer peer;
	enum waiting waiting;
};

static int post(const struct party *party, uint64_t *word, bool more)
{
	SPINET_OPTIONS(spinet_receive_options, options, .from = party->peer, .more = more);
	struct application *own = party->application;

	return application_check(own, spinet_receive(own->endpoint, word, sizeof(*word), &options),
				 "post a receive");
}

static int send_word(const struct party *party, const uint64_t *word, bool more)
{
	SPINET_OPTIONS(spinet_send_options, options, .more = more);
	struct application *own = party->application;

	return application_check(
		own, spinet_send(own->endpoint, party->peer, word, sizeof(*word), &options),
		"send");
}

static int await(const struct party *party, enum spinet_event_kind kind, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (application_await(party->application, kind, party->waiting) < 0)
			return -1;
	return 0;
}

static int send_windows(void *argument)
{
	const struct party *party = argument;
	struct words *words = party->words;

	for (;;) {
		if (post(party, &words->first, false) < 0 ||
		    await(party, SPINET_EVENT_RECEIVED, 1) < 0)
			return -1;
		if (words->first == STOP)
			return 0;
		for (size_t i = 0; i < RATE_WINDOW; i++) {
			words->window[i] = words->first + i;
			if (send_word(party, &words->window[i], i + 1 < RATE_WINDOW) < 0)
				return -1;
		}
		if (await(party, SPINET_EVENT_DELIVERED, RATE_WINDOW) < 0)
			return -1;
	}
}

static int tell(const struct party *party, uint64_t first)
{
	party->words->first = first;
	if (send_word(party, &party->words->first, false) < 0)
		return -1;
	return await(party, SPINET_EVENT_DELIVERED, 1);
}

static int receive_window(const struct party *party, uint64_t first)
{
	for (size_t i = 0; i < RATE_WINDOW; i++)
		if (post(party, &party->words->window[i], true) < 0)
			return -1;
	if (tell(party, first) < 0 || await(party, SPINET_EVENT_RECEIVED, RATE_WINDOW) < 0)
		return -1;
	for (size_t i = 0; i < RATE_WINDOW; i++)
		if (content_check_word(party->words->window[i], first + i) < 0)
			return -1;
	return 0;
}

static int receive_windows(const struct party *party, struct pace pace, struct samples *samples)
{
	uint64_t first = 1;

	while (pace_step(&pace)) {
		const uint64_t start_ns = now_ns();

		for (size_t i = 0; i < RATE_WINDOWS; i++, first += RATE_WINDOW)
			if (receive_window(party, first) < 0)
				return -1;
		if (duel_record(samples, &pace, rate_of(now_ns() - start_ns)) < 0)
			return -1;
	}
	return tell(party, STOP);
}

static struct party party_of(struct application *application, spinet_peer peer,
			     enum placement placement)
{
	return (struct party){ application, (struct words *)application->buffer, peer,
			       placement == TWO_CORES ? WAIT_POLLING : WAIT_SLEEPING };
}

static int spinet_turn(struct contender *contender, void *shared)
{
	struct duel *duel = shared;
	const struct party receiver = party_of(&duel->target, duel->way_back, contender->placement);
	struct party sender = party_of(&duel->origin, duel->peer, contender->placement);
	struct task task = {
		.work = send_windows,
		.argument = &sender,
		.placement = contender->placement,
		.party = 1,
	};
	int error;

	if (task_start(&task) < 0)
		return -1;
	error = receive_windows(&receiver, duel_pace(duel), &contender->series[0]);
	return task_join(&task) < 0 ? -1 : error;
}

static int run(const struct bench *bench)
{
	const struct errand window = { ERRAND_THOUSANDS_A_SECOND, RATE_WINDOW, sizeof(uint64_t) };
	struct row row = { .title = "8 B, 64 at a time", .unit = "k/s", .higher_is_better = true };
	const struct contender polling = { .name = CONTEST_SPINET,
					   .turn = spinet_turn,
					   .placement = TWO_CORES };
	SCOPED(duel_close) struct duel duel = {};

	if (duel_open(&duel, bench, sizeof(struct words)) < 0)
		return -1;
	contest_add_spinet(&duel.contest, duel.lab, spinet_turn);
	contest_add(&duel.contest, &polling, "%s", machine_placement_text(polling.placement));
	if (duel.has[KIND_OPENMPI])
		row.aims[0] = (struct floor){ STATISTIC_MEDIAN, mpi_kind_name(KIND_OPENMPI), 5 };
	if (ceiling_add(&duel.contest, bench, 0, window) < 0 || duel_run(&duel, TRAFFIC_SHORT) < 0)
		return -1;
	return duel_report(&duel, &row, 2);
}

const struct benchmark rate_benchmark = { "rate", run };
