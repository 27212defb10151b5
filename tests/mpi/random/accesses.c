/*
 * A window's life. In an epoch each rank makes one kind of access to its own part of each target,
 * and all of them add to a part that they share.
 */
#include "mpi/random/random.h"

#define EPOCHS	   3
#define MOST_RANKS 8
#define SHARED	   (2 * UNIT)

enum style {
	FENCE,
	LOCK_ALL,
	LOCK_EACH,
	POST,
	STYLES
};

struct scene {
	MPI_Comm comm;
	MPI_Win window;
	MPI_Group group;
	int ints; /* that an access has; a part has room for twice as many */
};

static void synchronize(const struct scene *scene, enum style style, bool opens)
{
	if (style == FENCE) {
		MPI_Win_fence(opens ? MPI_MODE_NOPRECEDE : MPI_MODE_NOSUCCEED, scene->window);
	} else if (style == LOCK_ALL && opens) {
		MPI_Win_lock_all(0, scene->window);
	} else if (style == LOCK_ALL) {
		MPI_Win_flush_all(scene->window);
		MPI_Win_unlock_all(scene->window);
	} else if (style == POST && opens) {
		MPI_Win_post(scene->group, 0, scene->window);
		MPI_Win_start(scene->group, 0, scene->window);
	} else if (style == POST) {
		MPI_Win_complete(scene->window);
		MPI_Win_wait(scene->window);
	}
}

static void access_target(struct dice *own, const struct scene *scene, int target, bool is_passive,
			  struct place places[2])
{
	const MPI_Op operations[] = { MPI_SUM, MPI_MAX, MPI_BXOR, MPI_REPLACE, MPI_LAND };
	MPI_Op operation = operations[roll(own, ARRAY_SIZE(operations))];
	const bool is_short = scene->ints <= 10 * UNIT;
	const int kind = roll(own, is_short ? 6 : 3);
	const MPI_Aint at = SHARED + 2 * scene->ints * rank_in(scene->comm);
	MPI_Datatype type =
		is_short && roll(own, 2) ? roll_type(own, UNIT, TARGET_SHAPES) : MPI_INT;
	const int count = type == MPI_INT ? scene->ints : scene->ints / UNIT;
	MPI_Request request = MPI_REQUEST_NULL;
	struct place *data = &places[0];
	struct place *old = &places[1];

	*data = place_make_plain(own, 2 * scene->ints);
	*old = place_make_plain(own, 2 * scene->ints);
	data->count = old->count = scene->ints;
	if (kind < 2 && roll(own, 2)) {
		data->type = roll_type(own, UNIT, SHAPES);
		data->count /= UNIT;
	}
	trace("access %d to %d", kind, target);
#define ORIGIN(place) (place)->base, (place)->count, (place)->type
	if (kind == 0)
		MPI_Put(ORIGIN(data), target, at, count, type, scene->window);
	else if (kind == 1 && is_passive)
		MPI_Rget(ORIGIN(data), target, at, count, type, scene->window, &request);
	else if (kind == 1)
		MPI_Get(ORIGIN(data), target, at, count, type, scene->window);
	else if (kind == 2)
		MPI_Accumulate(ORIGIN(data), target, at, count, type,
			       is_short ? operation : MPI_SUM, scene->window);
	else if (kind == 3)
		MPI_Get_accumulate(ORIGIN(data), ORIGIN(old), target, at, count, type, operation,
				   scene->window);
	else if (kind == 4)
		MPI_Fetch_and_op(data->base, old->base, MPI_INT, target, at,
				 roll(own, 3) ? operation : MPI_NO_OP, scene->window);
	else
		MPI_Compare_and_swap(data->base, &scene->ints, old->base, MPI_INT, target, at,
				     scene->window);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Accumulate(old->memory, UNIT, MPI_INT, target, roll(own, UNIT), UNIT, MPI_INT, MPI_SUM,
		       scene->window);
	if (type != MPI_INT)
		MPI_Type_free(&type);
}

static void run_epoch(struct dice *dice, struct dice *own, const struct scene *scene)
{
	const enum style style = (enum style)roll(dice, STYLES);
	const int size = size_of(scene->comm);
	struct place places[MOST_RANKS][2];

	synchronize(scene, style, true);
	for (int target = 0; target < size; target++) {
		if (style == LOCK_EACH)
			MPI_Win_lock(roll(own, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0,
				     scene->window);
		access_target(own, scene, target, style == LOCK_ALL || style == LOCK_EACH,
			      places[target]);
		if (style == LOCK_EACH)
			MPI_Win_unlock(target, scene->window);
	}
	synchronize(scene, style, false);
	for (int i = 0; i < 2 * size; i++) {
		trace_ints("origin", places[i / 2][i % 2].memory, places[i / 2][i % 2].ints);
		place_free(&places[i / 2][i % 2]);
	}
}

void round_of_accesses(struct dice *dice, MPI_Comm comm)
{
	struct scene scene = { .comm = comm, .ints = (roll_length(dice) / UNIT + 1) * UNIT };
	struct dice own = { split_off(dice).state + (uint64_t)rank_in(comm) };
	const size_t ints = (size_t)(SHARED + 2 * scene.ints * size_of(comm));
	int *memory;

	require(size_of(comm) <= MOST_RANKS);
	MPI_Comm_group(comm, &scene.group);
	MPI_Win_allocate((MPI_Aint)(ints * sizeof(int)), sizeof(int), MPI_INFO_NULL, comm, &memory,
			 &scene.window);
	for (int epoch = 0; epoch <= EPOCHS; epoch++) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank_in(comm), 0, scene.window);
		for (size_t i = 0; epoch == 0 && i < ints; i++)
			memory[i] = roll(&own, 2) ? scene.ints : roll(&own, 1000);
		trace_ints("window", memory, ints);
		MPI_Win_unlock(rank_in(comm), scene.window);
		meet_natively(comm);
		if (epoch < EPOCHS)
			run_epoch(dice, &own, &scene);
		meet_natively(comm);
	}
	MPI_Win_free(&scene.window);
	MPI_Group_free(&scene.group);
}
