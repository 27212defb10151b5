/* Between the program's buffers and packed bytes. */
#include <limits.h>
#include <string.h>

#include "mpi/library/datatype.h"

#define GIB (1 << 30)

int elements_check(MPI_Count count, MPI_Datatype type)
{
	if (count < 0)
		return MPI_ERR_COUNT;
	return type == MPI_DATATYPE_NULL || type == (MPI_Datatype)0 ? MPI_ERR_TYPE : MPI_SUCCESS;
}

/* A base of NULL is MPI_BOTTOM, which suits only a type whose displacements are addresses. */
int buffer_check(const void *base, MPI_Count count, MPI_Datatype type)
{
	const int error = elements_check(count, type);
	MPI_Count lower_bound = 0;
	MPI_Count span = 0;

	if (error || count == 0)
		return error;
	if (!base)
		PMPI_Type_get_true_extent_x(type, &lower_bound, &span);
	return base == MPI_IN_PLACE || (lower_bound == 0 && span != 0) ? MPI_ERR_BUFFER :
									 MPI_SUCCESS;
}

struct buffer buffer_hold(const void *base, MPI_Count count, MPI_Datatype type)
{
	return (struct buffer){ (void *)base, count, datatype_hold(type) };
}

void buffer_drop(struct buffer *buffer)
{
	if (buffer->type)
		datatype_drop(take_pointer(&buffer->type));
}

/* The base may be MPI_BOTTOM, which is NULL. */
static uint8_t *lowest_byte(const struct buffer *buffer)
{
	const uintptr_t address =
		(uintptr_t)buffer->base + (uintptr_t)buffer->type->true_lower_bound;

	return (uint8_t *)address;
}

struct bytes buffer_bytes(const struct buffer *buffer)
{
	const struct datatype *type = buffer->type;
	const uint64_t length = buffer_length(buffer);
	const bool is_whole = type->is_dense && (buffer->count == 1 || type->extent == type->size);

	return (struct bytes){ .start = is_whole && length ? lowest_byte(buffer) : NULL,
			       .size = length,
			       .length = length };
}

struct bytes buffer_bytes_or_layout(const struct buffer *buffer)
{
	const struct datatype *type = buffer->type;
	struct bytes bytes = buffer_bytes(buffer);

	if (bytes.start || !bytes.length || type->extent < 0)
		return bytes;

	const uint64_t span = (uint64_t)(type->true_extent + (buffer->count - 1) * type->extent);

	if (heap_has(lowest_byte(buffer), span) && (bytes.layout = datatype_layout(buffer->type))) {
		bytes.start = lowest_byte(buffer);
		bytes.size = span;
		bytes.count = (uint64_t)buffer->count;
	}
	return bytes;
}

/* One type for any number of elements, as counts are ints. */
static MPI_Datatype type_of_many(MPI_Datatype element, MPI_Count extent, MPI_Count count)
{
	const int lengths[] = { (int)(count / GIB), (int)(count % GIB) };
	const MPI_Aint starts[] = { 0, (count - count % GIB) * extent };
	MPI_Datatype parts[] = { element, element };
	MPI_Datatype many;

	if (count < GIB) {
		PMPI_Type_contiguous((int)count, element, &many);
	} else {
		PMPI_Type_contiguous(GIB, element, &parts[0]);
		PMPI_Type_create_struct(2, lengths, starts, parts, &many);
		NATIVE(Type_free)(&parts[0]);
	}
	PMPI_Type_commit(&many);
	return many;
}

/* A message to itself can do what MPI_Pack() and MPI_Unpack() cannot. */
static void copy_by_message(const struct buffer *buffer, uint8_t *packed, uint64_t length,
			    bool packs)
{
	MPI_Datatype elements =
		type_of_many(buffer->type->handle, buffer->type->extent, buffer->count);
	MPI_Datatype bytes = type_of_many(MPI_BYTE, 1, (MPI_Count)length);
	const int tag = native_own_tag();

	NATIVE(Sendrecv)
	(packs ? buffer->base : packed, 1, packs ? elements : bytes, 0, tag,
	 packs ? packed : buffer->base, 1, packs ? bytes : elements, 0, tag, job.self,
	 MPI_STATUS_IGNORE);
	NATIVE(Type_free)(&elements);
	NATIVE(Type_free)(&bytes);
}

static bool suits_mpi_pack(const struct buffer *buffer, uint64_t length)
{
	return buffer->base != MPI_BOTTOM && length <= INT_MAX &&
	       length % (uint64_t)buffer->type->size == 0;
}

void buffer_pack(const struct buffer *buffer, uint8_t *packed)
{
	const struct bytes bytes = buffer_bytes(buffer);
	int position = 0;

	if (bytes.start)
		memcpy(packed, bytes.start, bytes.length);
	else if (bytes.length && suits_mpi_pack(buffer, bytes.length))
		PMPI_Pack(buffer->base, (int)buffer->count, buffer->type->handle, packed,
			  (int)bytes.length, &position, job.self);
	else if (bytes.length)
		copy_by_message(buffer, packed, bytes.length, true);
}

void buffer_unpack(const struct buffer *buffer, const uint8_t *packed, uint64_t length)
{
	const struct bytes bytes = buffer_bytes(buffer);
	int position = 0;

	if (bytes.start)
		memcpy(bytes.start, packed, length);
	else if (length && suits_mpi_pack(buffer, length))
		PMPI_Unpack(packed, (int)length, &position, buffer->base,
			    (int)(length / (uint64_t)buffer->type->size), buffer->type->handle,
			    job.self);
	else if (length)
		copy_by_message(buffer, (uint8_t *)packed, length, false);
}
