/* MPI's blocking collectives, which are its fastest. */
#include "bench/content.h"
#include "bench/rank/rank.h"
#include "bench/workloads/drill.h"

struct member {
	struct drill drill;
	struct rank *rank;
};

static int call(struct drill *drill, const struct drill_case *what, uint32_t root)
{
	const int count = (int)(what->length / sizeof(uint64_t));

	if (what->kind == DRILL_BARRIER)
		MPI_Barrier(WORLD);
	else if (what->kind == DRILL_BROADCAST)
		MPI_Bcast(drill->output, count, MPI_UINT64_T, (int)root, WORLD);
	else
		MPI_Allreduce(drill->input, drill->output, count,
			      what->kind == DRILL_SUM_OF_DOUBLES ? MPI_DOUBLE : MPI_INT64_T,
			      MPI_SUM, WORLD);
	return 0;
}

static int keep(struct drill *drill, uint32_t series, double value, uint64_t bytes)
{
	const struct pace timed = { .steps = PACE_WARM_UPS + 1 };

	rank_record(((struct member *)drill)->rank, &timed, series, value, bytes);
	return 0;
}

void rank_collectives(struct rank *rank)
{
	AUTO_FREE uint8_t *input = content_alloc(DRILL_LONGEST);
	AUTO_FREE uint8_t *output = content_alloc(DRILL_LONGEST);
	int number = 0;

	MPI_Comm_rank(WORLD, &number);

	struct member member = { { (uint32_t)number, rank->quick, input, output, call, keep },
				 rank };

	rank_require(input && output && drill_run(&member.drill) == 0);
}
