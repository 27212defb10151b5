/* One small run, made again for each of its steps with a fault at that step. */
#include <inttypes.h>

#include "sim/order/schedule.h"

#define FAILOVER (1000 * MS)
#define HEALING	 (3000 * MS)

enum blow {
	KILL,	     /* all victims at once, once the group has begun */
	KILL_SECOND, /* the first victim early, so that the others die in its election too */
	RESTART,     /* from the very first step on; the victims come back with no memory */
	CUT,	     /* the victims are cut off, and later are not */
};

/* Each stands for every set of so many victims, and each of those is a seed. */
static const struct family {
	uint32_t count;
	uint32_t resilience;
	uint32_t victims;
	enum blow blow;
} families[] = {
	{ 3, 1, 1, KILL },	  { 3, 1, 1, RESTART }, { 3, 1, 1, CUT },     { 3, 2, 1, KILL },
	{ 4, 1, 1, KILL },	  { 4, 1, 2, CUT },	{ 5, 2, 2, KILL },    { 5, 2, 2, CUT },
	{ 5, 2, 2, KILL_SECOND }, { 5, 1, 1, KILL },	{ 5, 2, 2, RESTART },
};

static const struct family *family;
static uint32_t victims;
static bool has_struck;

static void strike(void *subject)
{
	(void)subject;
	has_struck = true;
	if (family->blow == CUT)
		group_cut(victims, NEVER);
	else
		each_bit(rank, victims)
			process_kill(group.at_rank[rank]);
}

static bool have_begun(void)
{
	each_bit(rank, living_ranks())
		if (group.at_rank[rank]->member.own.step != STEP_RUNNING)
			return false;
	return true;
}

static void demand_stopped(uint32_t ranks)
{
	each_bit(rank, ranks)
		demand(group.at_rank[rank]->member.own.step != STEP_RUNNING,
		       "n%u goes on in a minority", rank);
}

static void see_it_through(uint32_t all)
{
	const uint32_t others = all & ~victims;
	const bool has_majority = 2 * count_bits(others) > family->count;

	if (family->blow == RESTART) {
		agenda_run(now + (one_in(2) ? group.delay : 2 * SILENCE));
		each_bit(rank, victims)
			process_start(rank, 1, false);
	} else if (has_majority) {
		demand(run_until_finished(others, FAILOVER),
		       "the others have not finished within a second");
	}
	if (family->blow == CUT) {
		agenda_run(now + (has_majority ? SILENCE / 4 : FAILOVER));
		demand_stopped(has_majority ? victims : all);
		group_cut(victims, 0);
	}
	if (family->blow >= RESTART)
		demand(run_until_finished(all, HEALING), "the victims have not come back");
}

/* Returns false if the run has no such step. */
static bool run_with_blow_at(uint64_t seed, uint64_t step)
{
	const uint32_t all = RANK_BIT(family->count) - 1;
	uint32_t left = all;

	group_begin(seed, family->count, family->resilience);
	trace("---- a blow to the ranks %x at step %" PRIu64, victims, step);
	has_struck = false;
	group.at_fatal_step = strike;
	group.fatal_step = family->blow == RESTART ? step : 0;
	each_bit(rank, all)
		process_start(rank, family->count == 3 ? 2 : 1, false);
	while (family->blow != RESTART && !have_begun())
		agenda_run(now + 10 * US);
	if (family->blow == KILL_SECOND) {
		const uint32_t first = first_bit(victims);

		agenda_run(now + 2 * group.delay);
		process_kill(group.at_rank[first]);
		left &= ~RANK_BIT(first);
		agenda_run(now + SILENCE - 10 * MS);
	}
	if (family->blow != RESTART)
		group.fatal_step = group.steps + step;
	while (!has_struck && !have_finished(left)) {
		demand(now < 10000 * MS, "a run with no blow does not finish");
		agenda_run(now + group.delay);
	}
	if (has_struck)
		see_it_through(all);
	group_end();
	return has_struck;
}

static bool find_victims(uint64_t seed)
{
	uint64_t number = 0;

	for (family = families; family < families + ARRAY_SIZE(families); family++)
		for (victims = 1; victims < RANK_BIT(family->count); victims++)
			if (count_bits(victims) == family->victims && ++number == seed)
				return true;
	return false;
}

bool sweep_run(uint64_t seed)
{
	uint64_t step = 1;

	if (!find_victims(seed))
		return false;
	while (run_with_blow_at(seed, step))
		step++;
	demand(step > 50, "the sweep has only %" PRIu64 " steps", step);
	return true;
}
