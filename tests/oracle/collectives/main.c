/* Usage: mpirun PROGRAM LONGEST. Each rank writes its results, one after another, to "rank.N". */
#include <mpi.h>

#include "internal/cleanup.h"
#include "oracle/collectives/cases.h"

static void call_mpi(const struct call *call, const void *input, void *output)
{
	MPI_Datatype types[] = { MPI_UINT8_T,  MPI_UINT16_T,	    MPI_UINT32_T,
				 MPI_UINT64_T, MPI_INT8_T,	    MPI_INT16_T,
				 MPI_INT32_T,  MPI_INT64_T,	    MPI_FLOAT,
				 MPI_DOUBLE,   MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX };
	MPI_Op operations[] = { MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR };
	MPI_Datatype type = types[call->how.element];
	MPI_Op operation = operations[call->how.operation];
	const int count = (int)(call->length / spinet_element_size(call->how.element));
	const int root = (int)call->root;

	switch (call->kind) {
	case CALL_BROADCAST:
		memcpy(output, input, call->length);
		MPI_Bcast(output, count, type, root, MPI_COMM_WORLD);
		break;
	case CALL_REDUCE:
		MPI_Reduce(input, output, count, type, operation, root, MPI_COMM_WORLD);
		break;
	case CALL_ALLREDUCE:
		MPI_Allreduce(input, output, count, type, operation, MPI_COMM_WORLD);
		break;
	case CALL_GATHER:
		MPI_Gather(input, count, type, output, count, type, root, MPI_COMM_WORLD);
		break;
	case CALL_SCATTER:
		MPI_Scatter(input, count, type, output, count, type, root, MPI_COMM_WORLD);
		break;
	case CALL_ALLGATHER:
		MPI_Allgather(input, count, type, output, count, type, MPI_COMM_WORLD);
		break;
	default:
		MPI_Barrier(MPI_COMM_WORLD);
	}
}

static bool answer(const struct cases *cases, uint32_t index, uint32_t size, uint32_t rank,
		   FILE *file)
{
	const struct call *call = &cases->calls[index];
	const uint64_t in = case_input_length(call, size);
	const uint64_t out = case_output_length(call, size, rank);
	AUTO_FREE uint8_t *input = malloc(in + 1);
	AUTO_FREE uint8_t *output = calloc(1, out + 1);

	if (!input || !output)
		return false;
	case_fill(call, index, rank, input, in);
	call_mpi(call, input, output);
	case_drop_signs_of_zeros(call, output, out);
	return fwrite(output, 1, out, file) == out;
}

int main(int argc, char **argv)
{
	static struct cases cases;
	char path[32];
	int rank;
	int size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	snprintf(path, sizeof(path), "rank.%d", rank);

	AUTO_FCLOSE FILE *file = argc == 2 ? fopen(path, "we") : NULL;

	if (!file)
		return EXIT_FAILURE;
	cases_make(&cases, (uint32_t)size, strtoull(argv[1], NULL, 10));
	for (uint32_t i = 0; i < cases.count; i++) {
		if (!answer(&cases, i, (uint32_t)size, (uint32_t)rank, file))
			return EXIT_FAILURE;
	}
	MPI_Finalize();
	return fflush(file) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
