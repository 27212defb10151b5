#include "bench/workloads/crowd.h"

#include "bench/workloads/ranks.h"

#define REFERENCE CROWD_PEER "-tso"

/* A contender's method. */
enum {
	WIRE_SIZED,
	OVERSIZED,
};

void crowd_add(struct contest *contest, const struct tcp_labs *labs, contest_turn *turn, bool all)
{
	struct contender mpi = { CROWD_PEER, ROLE_PEER, turn, labs->wire, .placement = TWO_CORES };

	contest_add(contest, &mpi, "two cores, yielding");
	if (!all)
		return;
	mpi.placement = ANY_CORE;
	contest_add(contest, &mpi, "unpinned, yielding");
	mpi.lab = labs->tso;
	mpi.placement = TWO_CORES;
	mpi.method = OVERSIZED;
	contest_add(contest, &mpi, "two cores, yielding, no GRO");
}

int crowd_run(const struct bench *bench, struct contender *contender)
{
	static const char *const variables[] = { "OMPI_MCA_mpi_yield_when_idle=1", NULL };

	return ranks_run(bench, contender, KIND_OPENMPI, variables);
}

/* Short messages make no oversized packets, so for them every setting is fair. */
void crowd_judge(struct row *row, struct contest *contest, bool is_long)
{
	for (size_t i = 0; i < contest->count; i++) {
		struct contender *contender = &contest->contenders[i];

		if (strncmp(contender->name, CROWD_PEER, strlen(CROWD_PEER)) != 0 ||
		    contender->method != OVERSIZED)
			continue;
		contender->name = is_long ? REFERENCE : CROWD_PEER;
		contender->role = is_long ? ROLE_REFERENCE : ROLE_PEER;
	}
	row->aims[0] = (struct floor){ STATISTIC_MEDIAN, CROWD_PEER, is_long ? 0.667 : 0.333 };
}
