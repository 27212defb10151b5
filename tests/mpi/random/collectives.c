/* A round of collectives, of which some go on together. Each has one right result. */
#include "mpi/random/random.h"

#define MOST_CALLS 6

#define EITHER(blocking, immediate, request, ...) \
	((request) ? immediate(__VA_ARGS__, request) : blocking(__VA_ARGS__))

struct call {
	struct place data;
	struct place result;
};

static void reduce(struct dice *dice, struct dice *own, struct call *call, MPI_Comm comm,
		   MPI_Request *request)
{
	const MPI_Op operations[] = { MPI_SUM,	MPI_MIN,  MPI_MAX, MPI_BXOR,
				      MPI_BAND, MPI_PROD, MPI_LOR };
	const MPI_Datatype types[] = { MPI_DOUBLE, MPI_INT, MPI_UNSIGNED, MPI_INT64_T };
	const int kind = roll(dice, ARRAY_SIZE(types));
	MPI_Op operation = operations[roll(dice, kind == 0 ? 3 : ARRAY_SIZE(operations))];
	const int ints = roll_length(dice) / 2 * 2;
	const int count = kind == 1 || kind == 2 ? ints : ints / 2;
	const int root = roll(dice, size_of(comm));
	const bool is_for_all = roll(dice, 2);

	const bool in_place = roll(dice, 2) && (is_for_all || rank_in(comm) == root);

	call->data = place_make_plain(own, ints);
	call->result = place_make_plain(own, ints);
	for (int i = 0; kind == 0 && i < count; i++)
		((double *)(in_place ? call->result : call->data).base)[i] =
			roll(own, 1 << 20) / 8.0;

	const void *data = in_place ? MPI_IN_PLACE : call->data.base;

	if (is_for_all)
		EITHER(MPI_Allreduce, MPI_Iallreduce, request, data, call->result.base, count,
		       types[kind], operation, comm);
	else
		EITHER(MPI_Reduce, MPI_Ireduce, request, data, call->result.base, count,
		       types[kind], operation, root, comm);
}

static void broadcast(struct dice *dice, struct dice *own, struct call *call, MPI_Comm comm,
		      MPI_Request *request)
{
	const int ints = roll_length(dice);
	const int root = roll(dice, size_of(comm));
	struct place *place = &call->result;

	/* An MPI may cut a long broadcast by its type, so only a short one's differ. */
	*place = place_make(ints < 100 ? own : dice, ints, true);
	for (size_t i = 0; i < place->ints; i++)
		place->memory[i] += rank_in(comm);
	EITHER(MPI_Bcast, MPI_Ibcast, request, place->base, place->count, place->type, root, comm);
}

void round_of_collectives(struct dice *dice, MPI_Comm comm)
{
	const int count = 1 + roll(dice, MOST_CALLS);
	struct dice own = { split_off(dice).state + (uint64_t)rank_in(comm) };
	struct call calls[MOST_CALLS] = {};
	MPI_Request requests[MOST_CALLS];
	MPI_Status statuses[MOST_CALLS];

	for (int i = 0; i < count; i++) {
		MPI_Request *request = roll(dice, 2) ? &requests[i] : NULL;
		const int kind = roll(dice, 6);

		requests[i] = MPI_REQUEST_NULL;
		if (kind == 0)
			EITHER(MPI_Barrier, MPI_Ibarrier, request, comm);
		else
			(kind < 3 ? broadcast : reduce)(dice, &own, &calls[i], comm, request);
	}
	complete_all(&own, count, requests, statuses);
	for (int i = 0; i < count; i++) {
		struct place *places[] = { &calls[i].data, &calls[i].result };

		for (size_t j = 0; j < ARRAY_SIZE(places); j++) {
			if (places[j]->memory) {
				trace_ints("collective", places[j]->memory, places[j]->ints);
				place_free(places[j]);
			}
		}
	}
}
