#include "mpi/library/memory.h"

#include <stdatomic.h>

#include "mpi/library/native.h"

static atomic_size_t lent_blocks;

bool memory_is_lent(void)
{
	return lent_blocks > 0;
}

/* MPI 4 lets a program demand an alignment, which may be more than the heap's. */
static bool asks_for_alignment(MPI_Info info)
{
	int is_set = 0;
	int length;

	if (info != MPI_INFO_NULL)
		PMPI_Info_get_valuelen(info, "mpi_minimum_memory_alignment", &length, &is_set);
	return is_set;
}

CALL(Alloc_mem, MPI_Aint size, MPI_Info info, void *place)
{
	void *memory = job.is_offloaded && size > 0 && place && !asks_for_alignment(info) ?
			       heap_take((uint64_t)size) :
			       NULL;

	if (!memory)
		return NATIVE(Alloc_mem)(size, info, place);
	lent_blocks++;
	*(void **)place = memory;
	return MPI_SUCCESS;
}

CALL(Free_mem, void *memory)
{
	if (!memory_is_lent() || !heap_has(memory, 0))
		return NATIVE(Free_mem)(memory);
	memory_give(memory);
	lent_blocks--;
	return MPI_SUCCESS;
}
