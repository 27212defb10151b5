/* Random types, and buffers for them. */
#include "mpi/random/random.h"

#define MARGIN 16

static MPI_Datatype roll_shape(struct dice *dice, int ints, int shapes)
{
	const int half = ints / 2;
	const int lengths[] = { half, ints - half };
	MPI_Datatype inner;
	MPI_Datatype type;

	const int shape = roll(dice, shapes);

	trace("shape %d of %d ints", shape, ints);
	switch (shape) {
	case 0:
		MPI_Type_contiguous(ints, MPI_INT, &type);
		break;
	case 1:
		MPI_Type_vector(ints, 1, 2, MPI_INT, &type);
		break;
	case 2: /* dense, but out of order */
		MPI_Type_indexed(2, lengths, (int[]){ ints - half, 0 }, MPI_INT, &type);
		break;
	case 3:
		MPI_Type_create_struct(2, lengths, (MPI_Aint[]){ 0, 4 * (half + 1) },
				       (MPI_Datatype[]){ MPI_INT, MPI_INT }, &type);
		break;
	case 8:
		MPI_Type_create_subarray(2, (int[]){ ints, 2 }, (int[]){ ints, 1 }, (int[]){ 0, 1 },
					 roll(dice, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, MPI_INT,
					 &type);
		break;
	case 7:
		MPI_Type_create_darray(2, roll(dice, 2), 1, (int[]){ 2 * ints },
				       (int[]){ MPI_DISTRIBUTE_CYCLIC },
				       (int[]){ MPI_DISTRIBUTE_DFLT_DARG }, (int[]){ 2 },
				       MPI_ORDER_C, MPI_INT, &type);
		break;
	case 6: /* backwards */
		MPI_Type_create_hvector(ints, 1, -8, MPI_INT, &inner);
		MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){ 8 * (ints - 1) }, inner, &type);
		MPI_Type_free(&inner);
		break;
	case 5:
		MPI_Type_create_indexed_block(1, ints, (int[]){ 1 }, MPI_INT, &type);
		break;
	default:
		inner = roll_shape(dice, ints, shapes);
		MPI_Type_create_resized(inner, 0, 8 * ints, &type);
		MPI_Type_free(&inner);
	}
	return type;
}

MPI_Datatype roll_type(struct dice *dice, int ints, int shapes)
{
	MPI_Datatype type = roll_shape(dice, ints, shapes);

	MPI_Type_commit(&type);
	return type;
}

struct place place_make_plain(struct dice *dice, int ints)
{
	struct place place = { .ints = (size_t)ints + 2 * MARGIN,
			       .is_mpi_memory = roll(dice, 2),
			       .count = ints,
			       .type = MPI_INT };
	uint32_t value = (uint32_t)roll(dice, 1 << 30);

	if (place.is_mpi_memory)
		MPI_Alloc_mem((MPI_Aint)(place.ints * sizeof(int)), MPI_INFO_NULL, &place.memory);
	else
		place.memory = malloc(place.ints * sizeof(int));
	require(place.memory);
	for (size_t i = 0; i < place.ints; i++)
		place.memory[i] = (int)((value = value * 1664525 + 1013904223) >> 8);
	place.base = place.memory + MARGIN;
	return place;
}

static void move_to_bottom(struct place *place)
{
	MPI_Datatype type;
	MPI_Aint address;

	MPI_Get_address(place->base, &address);
	MPI_Type_create_hindexed(1, &place->count, &address, place->type, &type);
	MPI_Type_commit(&type);
	place_free_type(place);
	place->base = MPI_BOTTOM;
	place->count = 1;
	place->type = type;
}

struct place place_make(struct dice *dice, int ints, bool exact)
{
	static const int sizes[] = { 2, 3, 4, 6, UNIT };
	const int size = sizes[roll(dice, ARRAY_SIZE(sizes))];
	const int room = exact ? ints : ints + roll(dice, 2) * roll_length(dice);
	const int count = (room + size - 1) / size;

	if (roll(dice, 2) || (exact && ints % size))
		return place_make_plain(dice, room);

	struct place place = place_make_plain(dice, 2 * count * size);

	place.count = count;
	place.type = roll_type(dice, size, SHAPES);
	if (count && roll(dice, 5) == 0)
		move_to_bottom(&place);
	return place;
}

void place_free_type(struct place *place)
{
	if (place->type != MPI_INT)
		MPI_Type_free(&place->type);
	place->type = MPI_INT;
}

void place_free(struct place *place)
{
	place_free_type(place);
	if (place->is_mpi_memory)
		MPI_Free_mem(place->memory);
	else
		free(place->memory);
}
