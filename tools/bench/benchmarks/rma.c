/* A get and a fetch-add of one word, while the target polls and while it computes. */
#include <sched.h>
#include <stdatomic.h>

#include "bench/content.h"
#include "bench/workloads/duel.h"
#include "bench/xdp/ceiling.h"

#define ATTENDED  "target-polls"
#define UNCHANGED 1.1

struct target {
	struct spinet_endpoint *endpoint;
	bool computes;
	atomic_bool started;
	atomic_bool stop;
};

static int be_target(void *argument)
{
	struct target *target = argument;
	struct spinet_event event;

	atomic_store(&target->started, true);
	while (!atomic_load(&target->stop)) {
		if (target->computes)
			rma_compute();
		else if (spinet_poll(target->endpoint, &event, 1) != 0)
			return bench_fail("the target of an access got an event, or lost its node");
	}
	return 0;
}

static int access_word(struct duel *duel, enum rma_series series)
{
	const struct spinet_atomic add = { .operation = SPINET_ATOMIC_ADD, .bytes = 8, .value = 1 };
	struct application *origin = &duel->origin;
	const spinet_operation access =
		rma_adds(series) ? spinet_atomic(origin->endpoint, duel->peer, &add, origin->buffer,
						 DUEL_REGION, 0, NULL) :
				   spinet_get(origin->endpoint, duel->peer, origin->buffer,
					      sizeof(uint64_t), DUEL_REGION, 0, NULL);

	if (application_check(origin, access, "begin an access") < 0)
		return -1;
	return application_await(origin, SPINET_EVENT_DELIVERED, WAIT_POLLING);
}

static int time_accesses(struct duel *duel, enum rma_series series, struct samples *samples)
{
	uint64_t *result = (uint64_t *)duel->origin.buffer;
	uint64_t *word = (uint64_t *)duel->target.buffer;
	struct pace pace = duel_pace(duel);

	*word = RMA_WORD;
	while (pace_step(&pace)) {
		const uint64_t start_ns = now_ns();

		*result = 0;
		if (access_word(duel, series) < 0 ||
		    duel_record(samples, &pace, as_us(now_ns() - start_ns)) < 0 ||
		    content_check_word(*result, rma_word(series, pace.steps - 1)) < 0)
			return -1;
	}
	return content_check_word(*word, rma_word(series, pace.steps));
}

static int run_series(struct duel *duel, struct contender *contender, enum rma_series series,
		      bool computes)
{
	struct target target = { .endpoint = duel->target.endpoint, .computes = computes };
	struct task task = {
		.work = be_target, .argument = &target, .placement = TWO_CORES, .party = 1
	};
	int error;

	if (task_start(&task) < 0)
		return -1;
	while (!atomic_load(&target.started))
		sched_yield();
	error = time_accesses(duel, series, &contender->series[series]);
	atomic_store(&target.stop, true);
	return task_join(&task) < 0 ? -1 : error;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	for (enum rma_series series = 0; series < RMA_SERIES; series++)
		if (run_series(shared, contender, series, series >= RMA_GET_COMPUTING) < 0)
			return -1;
	return 0;
}

static int run(const struct bench *bench)
{
	static const char *const titles[RMA_SERIES] = {
		[RMA_GET] = "8 B get, target in the library",
		[RMA_FETCH_ADD] = "fetch-add, target in the library",
		[RMA_GET_COMPUTING] = "8 B get, target computing",
		[RMA_FETCH_ADD_COMPUTING] = "fetch-add, target computing",
	};
	const struct contender spinet = { .name = CONTEST_SPINET,
					  .turn = spinet_turn,
					  .placement = TWO_CORES };
	SCOPED(duel_close) struct duel duel = {};

	if (duel_open(&duel, bench, sizeof(uint64_t)) < 0 ||
	    duel_expose(&duel, sizeof(uint64_t)) < 0)
		return -1;
	contest_add(&duel.contest, &spinet, "%s", machine_placement_text(spinet.placement));
	for (enum rma_series series = 0; series < RMA_SERIES; series++)
		if (ceiling_add(&duel.contest, bench, series, ERRAND_ROUND_TRIP) < 0)
			return -1;
	if (duel_run(&duel, TRAFFIC_SHORT | TRAFFIC_UNATTENDED) < 0)
		return -1;
	for (enum rma_series series = 0; series < RMA_SERIES; series++) {
		const struct row row = { .title = titles[series], .unit = "us", .series = series };
		const struct baseline attended = { ATTENDED, series - RMA_GET_COMPUTING,
						   UNCHANGED };

		if (series < RMA_GET_COMPUTING ? duel_report(&duel, &row, 0.5) :
						 duel_report_against(&duel, &row, &attended))
			return -1;
	}
	return 0;
}

const struct benchmark rma_benchmark = { "rma", run };
