#include "bench/contest.h"

#include <stdarg.h>

void contest_add(struct contest *contest, const struct contender *contender, const char *format,
		 ...)
{
	struct contender *added;
	va_list arguments;

	if (contest->count == CONTEST_MOST_CONTENDERS) {
		contest->overfull = true;
		return;
	}
	added = &contest->contenders[contest->count++];
	*added = *contender;
	va_start(arguments, format);
	vsnprintf(added->setting, sizeof(added->setting), format, arguments);
	va_end(arguments);
}

void contest_add_spinet(struct contest *contest, const struct lab *lab, contest_turn *turn)
{
	struct contender spinet = { .name = CONTEST_SPINET, .turn = turn, .lab = lab };

	for (size_t i = 0; i < ARRAY_SIZE(xdp_placements); i++) {
		spinet.placement = xdp_placements[i];
		contest_add(contest, &spinet, "%s", machine_placement_text(spinet.placement));
	}
}

int contest_add_figure(struct contest *contest, const char *name, enum role role, double value,
		       const char *setting)
{
	contest_add(contest, &(struct contender){ .name = name, .role = role }, "%s", setting);
	return samples_add(contest->contenders[contest->count - 1].series, value);
}

static int take_turn(struct contender *contender, void *shared)
{
	const bool threaded = contender->placement == THREADED;

	if (machine_pin(contender->placement, 0) < 0 ||
	    (threaded && lab_set_threaded(contender->lab, true) < 0) ||
	    contender->turn(contender, shared) < 0 ||
	    (threaded && lab_set_threaded(contender->lab, false) < 0))
		return bench_fail("that was the turn of %s (%s)", contender->name,
				  contender->setting);
	return 0;
}

int contest_run(struct contest *contest, const struct bench *bench, void *shared)
{
	if (contest->overfull)
		return bench_fail("%s has too many contenders; raise CONTEST_MOST_CONTENDERS",
				  bench->name);

	/* Every other round goes backwards, so that none always inherits the same one's caches. */
	for (uint32_t round = 0; round < bench->rounds; round++) {
		for (size_t i = 0; i < contest->count; i++) {
			const size_t next = round % 2 ? contest->count - 1 - i : i;

			if (take_turn(&contest->contenders[next], shared) < 0)
				return -1;
		}
	}
	return 0;
}

void contest_free(struct contest *contest)
{
	for (size_t i = 0; i < contest->count; i++)
		for (size_t series = 0; series < CONTEST_MOST_SERIES; series++)
			samples_free(&contest->contenders[i].series[series]);
}
