/*
 * A halo exchange in plain MPI, which says where its time goes.
 *
 *	mpicc -O2 halo.c -o halo
 *	mpirun ./halo [STEPS]
 *	mpirun spinet mpi ./halo [STEPS]
 */
#include <stdio.h>
#include <stdlib.h>

#include "halo.h"

int main(int count, char **words)
{
	MPI_Init(&count, &words);

	const long steps = count > 1 ? strtol(words[1], NULL, 10) : 100;
	struct strip strip = strip_make();
	int rank;

	MPI_Barrier(MPI_COMM_WORLD);

	const double start = MPI_Wtime();

	for (long step = 0; step < steps; step++)
		strip_step(&strip);

	double figures[] = { strip.now[1][COLUMNS / 2], MPI_Wtime() - start, strip.starting,
			     strip.waiting };

	MPI_Allreduce(MPI_IN_PLACE, figures, 4, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0)
		printf("heat %.17g\nfinished in %.3f s: %.3f s starting messages, %.3f s waiting\n",
		       figures[0], figures[1], figures[2], figures[3]);
	fflush(stdout);
	strip_free(&strip);
	return MPI_Finalize();
}
