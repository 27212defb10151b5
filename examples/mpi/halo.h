/* Heat on a plate that is cut into strips, one for each rank. The strips form a ring. */
#ifndef HALO_H
#define HALO_H

#include <mpi.h>
#include <stddef.h>

#define COLUMNS 32768 /* so a row is 256 KiB */
#define ROWS	64    /* of a strip. Rows 0 and ROWS + 1 are copies of its neighbours' edges. */

struct strip {
	double (*now)[COLUMNS];
	double (*next)[COLUMNS];
	int above;
	int below;
	double starting; /* seconds so far in MPI_Irecv() and MPI_Isend(), */
	double waiting;	 /* and in MPI_Waitall() */
};

static inline struct strip strip_make(void)
{
	const MPI_Aint size = sizeof(double[ROWS + 2][COLUMNS]);
	struct strip strip = { 0 };
	int ranks;
	int rank;

	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	strip.above = (rank + ranks - 1) % ranks;
	strip.below = (rank + 1) % ranks;
	MPI_Alloc_mem(size, MPI_INFO_NULL, &strip.now);
	MPI_Alloc_mem(size, MPI_INFO_NULL, &strip.next);
	for (int row = 0; row < ROWS + 2; row++)
		for (int column = 0; column < COLUMNS; column++)
			strip.now[row][column] = strip.next[row][column] = rank + column % 7;
	return strip;
}

static inline void strip_free(struct strip *strip)
{
	MPI_Free_mem(strip->now);
	MPI_Free_mem(strip->next);
}

static inline void relax(struct strip *strip, int row)
{
	double(*now)[COLUMNS] = strip->now;

	for (int column = 1; column < COLUMNS - 1; column++)
		strip->next[row][column] = (now[row - 1][column] + now[row + 1][column] +
					    now[row][column - 1] + now[row][column + 1]) /
					   4;
}

/* The edges travel while the inner rows are worked on, if MPI lets them. */
static inline void strip_step(struct strip *strip)
{
	double(*now)[COLUMNS] = strip->now;
	MPI_Request requests[4];
	MPI_Status statuses[4];

	strip->starting -= MPI_Wtime();
	MPI_Irecv(now[0], COLUMNS, MPI_DOUBLE, strip->above, 0, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(now[ROWS + 1], COLUMNS, MPI_DOUBLE, strip->below, 1, MPI_COMM_WORLD,
		  &requests[1]);
	MPI_Isend(now[ROWS], COLUMNS, MPI_DOUBLE, strip->below, 0, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(now[1], COLUMNS, MPI_DOUBLE, strip->above, 1, MPI_COMM_WORLD, &requests[3]);
	strip->starting += MPI_Wtime();
	for (int row = 2; row < ROWS; row++)
		relax(strip, row);
	strip->waiting -= MPI_Wtime();
	MPI_Waitall(4, requests, statuses);
	strip->waiting += MPI_Wtime();
	relax(strip, 1);
	relax(strip, ROWS);
	strip->now = strip->next;
	strip->next = now;
}

#endif
