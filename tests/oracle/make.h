/* Types that are made twice at once: in MPI, and as spinet's text. */
#ifndef SPINET_TESTS_ORACLE_MAKE_H
#define SPINET_TESTS_ORACLE_MAKE_H

#include <mpi.h>
#include <stdbool.h>

#include "internal/cleanup.h"

/* A constructor takes over its elements. */
struct made {
	MPI_Datatype type;
	char *text;
	bool is_basic;
};

#define BASIC(name) make_basic(name, #name)

struct made make_basic(MPI_Datatype type, const char *name);
struct made make_dup(struct made element);
struct made make_contiguous(int count, struct made element);
struct made make_vector(int count, int length, int stride, struct made element);
struct made make_hvector(int count, int length, MPI_Aint stride, struct made element);
struct made make_indexed(int count, const int *lengths, const int *places, struct made element);
struct made make_hindexed(int count, const int *lengths, const int *places, struct made element);
struct made make_indexed_block(int count, int length, const int *places, struct made element);
struct made make_hindexed_block(int count, int length, const int *places, struct made element);
struct made make_struct(int count, const int *lengths, const int *places, struct made *members);
struct made make_subarray(int count, const int *sizes, const int *subsizes, const int *starts,
			  int order, struct made element);
struct made make_darray(int processes, int rank, int count, const int *sizes, const int *ways,
			const int *arguments, const int *grid, int order, struct made element);
struct made make_resized(struct made element, MPI_Aint lower_bound, MPI_Aint extent);
void made_free(struct made made);

/* From `low` to `high`, both included. */
static inline int pick(long low, long high)
{
	return (int)(low + lrand48() % (high - low + 1));
}

/* `count` distinct numbers below `limit`, unsorted, each times `scale`. The caller frees them. */
int *pick_distinct(int count, int limit, int scale);

/* random.c. The message of a large one takes several segments. */
struct made make_random(bool is_large);

/* shapes.c. Each returns false once `number` is past its last type. */
bool make_application_shape(int number, struct made *made);
bool make_hard_shape(int number, struct made *made);

#endif
