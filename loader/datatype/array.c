/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Subarrays and distributed arrays, made of the other constructors, a dimension at a time. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/error.h"
#include "datatype/type.h"

/* What is taken of one dimension, in elements: whole runs, `period` apart, then a shorter one. */
struct cut {
	uint64_t size;
	uint64_t start;
	uint64_t runs;
	uint64_t length;
	uint64_t period;
	uint64_t rest;
};

/* Replaces the type by one that has the cut of an array of it, and the whole array's bounds. */
static int apply_cut(const struct cut *cut, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *element = take_pointer(type);
	AUTO(spinet_datatype_free) struct spinet_datatype *runs = NULL;
	AUTO(spinet_datatype_free) struct spinet_datatype *taken = NULL;
	const int64_t extent = spinet_datatype_extent(element);
	int64_t whole;
	int error;

	if (cut->size > INT64_MAX || __builtin_mul_overflow(extent, cut->size, &whole) ||
	    whole == INT64_MIN)
		return datatype_overflow();
	error = spinet_datatype_vector(cut->runs, cut->length, (int64_t)cut->period, element,
				       &runs);
	if (error)
		return error;

	const uint64_t rest_start = cut->rest ? cut->start + cut->runs * cut->period : 0;
	const uint64_t lengths[] = { 1, cut->rest };
	const int64_t places[] = { (int64_t)cut->start * extent, (int64_t)rest_start * extent };
	const struct spinet_datatype *const members[] = { runs, element };

	error = spinet_datatype_struct(2, lengths, places, members, &taken);
	return error ? error : spinet_datatype_resized(taken, 0, whole, type);
}

static int cut_array(const struct cut *cuts, size_t dimensions, enum spinet_order order,
		     const struct spinet_datatype *element, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *made = NULL;
	int error;

	if (dimensions == 0)
		return spinet_fail(EINVAL, "an array needs at least one dimension");
	if (order != SPINET_ORDER_C && order != SPINET_ORDER_FORTRAN)
		return spinet_fail(EINVAL, "an array's order is C's or Fortran's, not %d", order);
	error = spinet_datatype_dup(element, &made);
	for (size_t i = 0; !error && i < dimensions; i++)
		error = apply_cut(&cuts[order == SPINET_ORDER_C ? dimensions - 1 - i : i], &made);
	if (!error)
		*type = take_pointer(&made);
	return error;
}

static int no_memory(size_t dimensions)
{
	return spinet_fail(ENOMEM, "no memory for an array of %zu dimensions", dimensions);
}

int spinet_datatype_subarray(size_t dimensions, const uint64_t *sizes, const uint64_t *subsizes,
			     const uint64_t *starts, enum spinet_order order,
			     const struct spinet_datatype *element, struct spinet_datatype **type)
{
	AUTO_FREE struct cut *cuts = calloc(MAX(dimensions, 1), sizeof(*cuts));

	if (!cuts)
		return no_memory(dimensions);
	for (size_t i = 0; i < dimensions; i++) {
		if (subsizes[i] > sizes[i] || starts[i] > sizes[i] - subsizes[i])
			return spinet_fail(EINVAL,
					   "in dimension %zu, %" PRIu64 " elements from %" PRIu64
					   " on do not fit in the array's %" PRIu64,
					   i + 1, subsizes[i], starts[i], sizes[i]);
		cuts[i] = (struct cut){ sizes[i], starts[i], .runs = 1, .length = subsizes[i] };
	}
	return cut_array(cuts, dimensions, order, element, type);
}

/* Every distribution deals out runs of some length in turn. Returns that length, or an error. */
static int64_t run_length(uint64_t size, enum spinet_distribution distribution, uint64_t argument,
			  uint64_t processes)
{
	const bool is_default = argument == SPINET_DISTRIBUTE_DEFAULT;
	const uint64_t share = size / processes + (size % processes > 0);

	if (size > INT64_MAX)
		return datatype_overflow();
	if (distribution == SPINET_DISTRIBUTE_NONE && processes != 1)
		return spinet_fail(
			EINVAL, "what is not distributed has 1 process in the grid, not %" PRIu64,
			processes);
	if (distribution == SPINET_DISTRIBUTE_NONE)
		return (int64_t)size;
	if (distribution != SPINET_DISTRIBUTE_BLOCK && distribution != SPINET_DISTRIBUTE_CYCLIC)
		return spinet_fail(EINVAL, "there is no distribution %d", distribution);
	if (is_default)
		return distribution == SPINET_DISTRIBUTE_BLOCK ? (int64_t)share : 1;
	if (argument == 0)
		return spinet_fail(EINVAL, "a distribution's argument cannot be 0");
	if (distribution == SPINET_DISTRIBUTE_BLOCK && argument < share)
		return spinet_fail(EINVAL,
				   "%" PRIu64 " blocks of %" PRIu64 " do not cover %" PRIu64
				   " elements",
				   processes, argument, size);
	return (int64_t)MIN(argument, size);
}

static struct cut deal(uint64_t size, uint64_t length, uint64_t processes, uint64_t position)
{
	const uint64_t whole_runs = length ? size / length : 0;

	if (length == 0 || position > whole_runs)
		return (struct cut){ .size = size };
	return (struct cut){
		.size = size,
		.start = position * length,
		.runs = whole_runs / processes + (position < whole_runs % processes),
		.length = length,
		.period = processes <= whole_runs ? processes * length : 0,
		.rest = position == whole_runs % processes ? size % length : 0,
	};
}

static int check_grid(uint64_t processes, uint64_t rank, size_t dimensions, const uint64_t *grid)
{
	uint64_t product = 1;
	bool overflows = false;

	for (size_t i = 0; i < dimensions; i++)
		overflows |= __builtin_mul_overflow(product, grid[i], &product);
	if (rank >= processes)
		return spinet_fail(EINVAL, "%" PRIu64 " processes have no rank %" PRIu64, processes,
				   rank);
	if (dimensions > 0 && (overflows || product != processes))
		return spinet_fail(EINVAL,
				   "the sides of the grid do not multiply to %" PRIu64 " processes",
				   processes);
	return 0;
}

int spinet_datatype_darray(uint64_t processes, uint64_t rank, size_t dimensions,
			   const uint64_t *sizes, const enum spinet_distribution *distributions,
			   const uint64_t *arguments, const uint64_t *grid, enum spinet_order order,
			   const struct spinet_datatype *element, struct spinet_datatype **type)
{
	AUTO_FREE struct cut *cuts = calloc(MAX(dimensions, 1), sizeof(*cuts));
	const int error = check_grid(processes, rank, dimensions, grid);

	if (error)
		return error;
	if (!cuts)
		return no_memory(dimensions);
	for (size_t i = dimensions; i-- > 0; rank /= grid[i]) {
		const int64_t length =
			run_length(sizes[i], distributions[i], arguments[i], grid[i]);

		if (length < 0)
			return spinet_fail((int)length, "in dimension %zu, %s", i + 1,
					   spinet_error());
		cuts[i] = deal(sizes[i], (uint64_t)length, grid[i], rank % grid[i]);
	}
	return cut_array(cuts, dimensions, order, element, type);
}
