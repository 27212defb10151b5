/* Random types of every constructor. Most keep their blocks apart; the rest may interleave. */
#include <sys/param.h>

#include "oracle/make.h"

#define MOST_BLOCKS	400
#define MOST_MEMBERS	6
#define MOST_DIMENSIONS 3
#define LARGEST_SPAN	(3 << 20)

/* A type that is about to be wrapped. */
struct inner {
	struct made made;
	int size;
	int extent;
	int width; /* it and its next element fit in this many bytes each */
	int most;  /* copies of it that keep the type within its limits */
	bool is_loose;
};

static struct made make_any(int depth, int most_size);

static bool one_in(int cases)
{
	return pick(1, cases) == 1;
}

static struct made any_basic(void)
{
	const struct made basics[] = {
		{ MPI_BYTE, "byte", true },
		{ MPI_CHAR, "MPI_CHAR", true },
		{ MPI_SHORT, "short", true },
		{ MPI_INT, "int", true },
		{ MPI_FLOAT, "float", true },
		{ MPI_DOUBLE, "double", true },
		{ MPI_UINT64_T, "uint64_t", true },
		{ MPI_C_DOUBLE_COMPLEX, "c_double_complex", true },
		{ MPI_C_LONG_DOUBLE_COMPLEX, "c_long_double_complex", true },
		{ MPI_DOUBLE_INT, "double_int", true },
		{ MPI_SHORT_INT, "short_int", true },
		{ MPI_2INT, "MPI_2INT", true },
	};
	const struct made *basic = &basics[pick(0, ARRAY_SIZE(basics) - 1)];

	return make_basic(basic->type, basic->text);
}

static struct inner measure(struct made made, int most_size)
{
	struct inner inner = { .made = made, .is_loose = one_in(4) };
	MPI_Aint low, extent, span;

	MPI_Type_size(made.type, &inner.size);
	MPI_Type_get_extent(made.type, &low, &extent);
	MPI_Type_get_true_extent(made.type, &low, &span);
	inner.extent = (int)extent;
	inner.width = (int)MAX(MAX(labs(extent), inner.size ? span : 0), 1);
	inner.most = MAX(1, MIN(most_size / MAX(inner.size, 1), LARGEST_SPAN / 4 / inner.width));
	return inner;
}

/* Mostly a few, sometimes as many as may be, and rarely none. */
static int any_count(int most)
{
	const int limit = one_in(3) ? most : MIN(most, 5);

	return one_in(60) ? 0 : pick(1, MAX(1, limit));
}

static int any_sign(void)
{
	return one_in(4) ? -1 : 1;
}

/* Open MPI takes a step of -1 byte to mean the element's extent. */
static int unlike_minus_one(int step, int unit)
{
	return step * unit == -1 ? 2 * step : step;
}

static int any_stride(const struct inner *inner, int length, int unit)
{
	if (inner->is_loose)
		return pick(-3 * unit, 3 * unit);
	return any_sign() * (length * unit + pick(0, 2 * unit));
}

static struct made wrap_in_vector(const struct inner *inner)
{
	const int length = any_count(MIN(inner->most, 150));
	const int count = any_count(inner->most / MAX(length, 1));

	if (one_in(2))
		return make_vector(count, length,
				   unlike_minus_one(any_stride(inner, length, 1), inner->extent),
				   inner->made);
	return make_hvector(count, length,
			    unlike_minus_one(any_stride(inner, length, inner->width), 1),
			    inner->made);
}

static struct made wrap_in_list(const struct inner *inner)
{
	const bool in_bytes = one_in(2);
	const int longest = any_count(MIN(inner->most, 40)) ?: 1;
	const int count = any_count(MIN(inner->most / longest, MOST_BLOCKS));
	const int unit = in_bytes ? inner->width : 1;
	const int slot = inner->is_loose ? pick(1, longest * unit) : longest * unit + pick(0, 1);
	AUTO_FREE int *places = pick_distinct(count, count + pick(0, count), slot);
	const int below = one_in(3) ? pick(0, count * slot) : 0;
	int lengths[MOST_BLOCKS];

	for (int i = 0; i < count; i++) {
		lengths[i] = pick(!one_in(8), longest);
		places[i] -= below;
	}
	if (one_in(2))
		return (in_bytes ? make_hindexed : make_indexed)(count, lengths, places,
								 inner->made);
	return (in_bytes ? make_hindexed_block : make_indexed_block)(
		count, one_in(60) ? 0 : longest, places, inner->made);
}

static struct made wrap_in_struct(const struct inner *first, int depth, int most_size)
{
	const int count = pick(1, MOST_MEMBERS), way = any_sign();
	int lengths[MOST_MEMBERS], places[MOST_MEMBERS], next = one_in(4) ? pick(-40, 40) : 0;
	struct made members[MOST_MEMBERS];

	for (int i = 0; i < count; i++) {
		const struct inner member =
			i ? measure(make_any(pick(0, MIN(depth, 2)), most_size / count),
				    most_size) :
			    *first;
		MPI_Aint low, span;

		MPI_Type_get_true_extent(member.made.type, &low, &span);
		members[i] = member.made;
		lengths[i] = one_in(2) ? 1 : any_count(MIN(member.most / count, 40));

		const int width = first->is_loose ? pick(0, 24) : lengths[i] * member.width;

		places[i] = next - (member.size ? (int)low : 0) - (way < 0 ? width : 0);
		next += way * (width + (one_in(2) ? pick(0, 9) : 0));
	}
	return make_struct(count, lengths, places, members);
}

static int any_sizes(const struct inner *inner, int *sizes)
{
	const int dimensions = pick(1, MOST_DIMENSIONS);

	for (int i = 0, most = inner->most; i < dimensions; most /= sizes[i++])
		sizes[i] = pick(1, MIN(most, 30));
	return dimensions;
}

static int any_order(void)
{
	return one_in(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
}

static struct made wrap_in_subarray(const struct inner *inner)
{
	int sizes[MOST_DIMENSIONS], subsizes[MOST_DIMENSIONS], starts[MOST_DIMENSIONS];
	const int dimensions = any_sizes(inner, sizes);

	for (int i = 0; i < dimensions; i++) {
		subsizes[i] = pick(1, sizes[i]);
		starts[i] = pick(0, sizes[i] - subsizes[i]);
	}
	return make_subarray(dimensions, sizes, subsizes, starts, any_order(), inner->made);
}

static struct made wrap_in_darray(const struct inner *inner)
{
	static const int all[] = { MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC,
				   MPI_DISTRIBUTE_CYCLIC };
	int sizes[MOST_DIMENSIONS], ways[MOST_DIMENSIONS], arguments[MOST_DIMENSIONS];
	int grid[MOST_DIMENSIONS], processes = 1;
	const int dimensions = any_sizes(inner, sizes);

	for (int i = 0; i < dimensions; i++) {
		ways[i] = all[pick(0, ARRAY_SIZE(all) - 1)];
		grid[i] = ways[i] == MPI_DISTRIBUTE_NONE ? 1 : pick(1, 3);
		processes *= grid[i];
		arguments[i] = ways[i] == MPI_DISTRIBUTE_BLOCK ? howmany(sizes[i], grid[i]) : 1;
		arguments[i] = one_in(2) ? MPI_DISTRIBUTE_DFLT_DARG : arguments[i] + pick(0, 3);
	}
	return make_darray(processes, pick(0, processes - 1), dimensions, sizes, ways, arguments,
			   grid, any_order(), inner->made);
}

static struct made wrap_in_resized(const struct inner *inner)
{
	const int extent =
		inner->is_loose ? pick(0, MIN(inner->width, 32)) : inner->width + pick(0, 16);

	return make_resized(inner->made, one_in(2) ? pick(-20, 20) : 0,
			    unlike_minus_one(any_sign() * extent, 1));
}

static struct made wrap(const struct inner *inner, int depth, int most_size)
{
	const int way = pick(0, 15);

	/* Open MPI makes no arrays of nothing. */
	if (way < 4 || (inner->size == 0 && (way == 11 || way == 12)))
		return wrap_in_vector(inner);
	if (way < 8)
		return wrap_in_list(inner);
	if (way < 11)
		return wrap_in_struct(inner, depth, most_size);
	if (way == 11)
		return wrap_in_subarray(inner);
	if (way == 12)
		return wrap_in_darray(inner);
	if (way == 13)
		return wrap_in_resized(inner);
	return way == 14 || !one_in(3) ? make_contiguous(any_count(inner->most), inner->made) :
					 make_dup(inner->made);
}

static struct made make_any(int depth, int most_size)
{
	if (depth == 0)
		return any_basic();

	const struct inner inner = measure(make_any(depth - 1, most_size * 2 / 3), most_size);

	return wrap(&inner, depth - 1, most_size);
}

struct made make_random(bool is_large)
{
	for (;;) {
		const struct made made =
			make_any(one_in(12) ? pick(16, 20) : pick(1, 5), is_large ? 60000 : 3000);
		const struct inner whole = measure(made, 0);

		if (whole.width <= LARGEST_SPAN && (!is_large || whole.size > 1500))
			return made;
		made_free(made);
	}
}
