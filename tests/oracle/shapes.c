/* The shapes of DDTBench's applications, and some that are hard for the runtime. */
#include "oracle/make.h"

#define MIB (1 << 20)

static struct made doubles(int count)
{
	return make_contiguous(count, BASIC(MPI_DOUBLE));
}

/* Each member has an array of its own. */
static struct made side_by_side(int count, struct made *members)
{
	int lengths[9], places[9], next = 0;

	for (int i = 0; i < count; i++) {
		MPI_Aint low, span;

		MPI_Type_get_true_extent(members[i].type, &low, &span);
		lengths[i] = 1;
		places[i] = next;
		next += (int)(low + span) + 64;
	}
	return make_struct(count, lengths, places, members);
}

static struct made weather_halo(int count, int length)
{
	struct made members[9];

	for (int i = 0; i < 4; i++)
		members[i] = make_vector(count, length, 32, BASIC(MPI_FLOAT));
	for (int i = 4; i < 9; i++)
		members[i] =
			make_hvector(count, 1, 8320, make_vector(65, length, 32, BASIC(MPI_FLOAT)));
	return side_by_side(9, members);
}

static struct made scattered(int count, int limit, int length, struct made element)
{
	AUTO_FREE int *places = pick_distinct(count, limit, length);

	return make_indexed_block(count, length, places, element);
}

static struct made atoms(void)
{
	struct made members[6];

	for (int i = 0; i < 6; i++)
		members[i] = scattered(3062, 40000, i ? 1 : 3, BASIC(MPI_DOUBLE));
	return side_by_side(6, members);
}

static struct made mantle(void)
{
	struct made members[2];

	members[0] = scattered(11797, 300000, 3, BASIC(MPI_FLOAT));
	members[1] = scattered(3009, 50000, 3, BASIC(MPI_FLOAT));
	return side_by_side(2, members);
}

static struct made application_shape(int number)
{
	switch (number) {
	case 0: /* NAS LU, y face */
		return make_vector(1020, 1, 1022, doubles(5));
	case 1: /* NAS MG, x face */
		return make_hvector(128, 1, 268320, make_vector(128, 1, 258, BASIC(MPI_DOUBLE)));
	case 2: /* NAS MG, y face */
		return make_vector(128, 256, 33540, BASIC(MPI_DOUBLE));
	case 3: /* MILC */
		return make_hvector(
			2, 1, 786432,
			make_vector(16, 128, 2048, make_contiguous(6, BASIC(MPI_FLOAT))));
	case 4: /* FFT2 */
		return make_contiguous(256,
				       make_resized(make_vector(256, 1, 512, doubles(2)), 0, 16));
	case 5: /* WRF, x halo */
		return weather_halo(44, 3);
	case 6: /* WRF, y halo */
		return weather_halo(3, 23);
	case 7: /* LAMMPS */
		return atoms();
	case 8: /* SPECFEM3D, ocean */
		return scattered(3225, 88881, 1, BASIC(MPI_FLOAT));
	default: /* SPECFEM3D, mantle */
		return mantle();
	}
}

bool make_application_shape(int number, struct made *made)
{
	if (number < 10)
		*made = application_shape(number);
	return number < 10;
}

/* Nothing in it merges: each level is a struct of the one below, twice, and a byte. */
static struct made deep(int levels)
{
	if (levels == 0)
		return BASIC(MPI_BYTE);

	struct made members[] = { deep(levels - 1), BASIC(MPI_BYTE) };
	MPI_Aint low, extent;

	MPI_Type_get_extent(members[0].type, &low, &extent);
	members[0] = make_hvector(2, 1, (levels % 2 ? -1 : 1) * (extent + 1), members[0]);
	MPI_Type_get_extent(members[0].type, &low, &extent);
	return make_struct(2, (const int[]){ 1, 1 }, (const int[]){ 2 - (int)low, 0 }, members);
}

static struct made ragged(int count, int longest)
{
	AUTO_FREE int *places = pick_distinct(count, count, longest + 1);
	AUTO_FREE int *lengths = calloc(count, sizeof(*lengths));

	for (int i = 0; i < count; i++)
		lengths[i] = pick(1, longest);
	return make_hindexed(count, lengths, places, BASIC(MPI_BYTE));
}

/* Blocks of every length that has a loop of its own, and those beside it. */
static const int widths[] = { 1,  2,  3,  4,  5,  7,  8,  9,   12,  15,	 16,  17,   24,	  32,
			      33, 48, 49, 64, 65, 96, 97, 128, 129, 191, 700, 1023, 1024, 5000 };

/* They cover more than a chunk of the heap so closely that some block meets a chunk's end. */
static struct made dense(int width, bool is_listed)
{
	const int count = (MIB + 8192) / (width + 1);
	AUTO_FREE int *places = is_listed ? pick_distinct(count, count, width + 1) : NULL;

	return places ? make_hindexed_block(count, width, places, BASIC(MPI_BYTE)) :
			make_hvector(count, width, width % 3 ? width + 1 : -width - 1,
				     BASIC(MPI_BYTE));
}

bool make_hard_shape(int number, struct made *made)
{
	const int all_widths = ARRAY_SIZE(widths);

	if (number < 2 * all_widths)
		*made = dense(widths[number / 2], number % 2);
	else if (number == 2 * all_widths)
		*made = deep(17);
	else if (number == 2 * all_widths + 1)
		*made = ragged(80000, 20);
	else if (number == 2 * all_widths + 2)
		*made = ragged(4000, 300);
	else
		return false;
	return true;
}
