/* MPI's datatypes, and the program's buffers that they describe. */
#ifndef SPINET_MPI_LIBRARY_DATATYPE_H
#define SPINET_MPI_LIBRARY_DATATYPE_H

#include "mpi/library/handles.h"
#include "mpi/library/native.h"

/* Neighbouring bytes of an element, at a distance from its displacement 0. */
struct run {
	int64_t offset;
	uint64_t length;
};

struct datatype {
	struct handle key;
	MPI_Datatype handle;
	MPI_Count size;
	MPI_Count extent;
	MPI_Count true_lower_bound;
	MPI_Count true_extent;
	bool is_dense; /* an element's bytes are neighbours, and in their order */

	/* These are datatype.c's. */
	uint32_t users;
	bool is_freed; /* by the program; MPI is told when the last user has gone */
	bool is_translated;
	struct spinet_datatype *translation;
	struct spinet_committed_type *layout;
	struct run *runs;
	size_t run_count;
};

/* The handle stays valid until the drop, even if the program frees it. */
struct datatype *datatype_hold(MPI_Datatype handle);
void datatype_drop(struct datatype *type);

/* For handlers, with the lowest byte at the buffer's start. NULL if they cannot have it. */
struct spinet_committed_type *datatype_layout(struct datatype *type);

/* An element's runs, in the order of its bytes. */
const struct run *datatype_runs(struct datatype *type, size_t *count);

/* translate.c. NULL if spinet has no such type. */
struct spinet_datatype *datatype_translate(MPI_Datatype handle);

/* The predefined type of its first byte. */
MPI_Datatype datatype_basic(MPI_Datatype handle);

/* What handlers call a predefined operation on a predefined type. False if they lack it. */
bool datatype_combination(MPI_Datatype handle, MPI_Op operation,
			  struct spinet_combination *combination);

/* ---- buffer.c ---- */

struct buffer {
	void *base;
	MPI_Count count;
	struct datatype *type; /* NULL for no buffer */
};

/* MPI_SUCCESS, or the class of what is wrong with these arguments. */
int elements_check(MPI_Count count, MPI_Datatype type);
int buffer_check(const void *base, MPI_Count count, MPI_Datatype type);

struct buffer buffer_hold(const void *base, MPI_Count count, MPI_Datatype type);
void buffer_drop(struct buffer *buffer);

static inline uint64_t buffer_length(const struct buffer *buffer)
{
	return buffer->type ? (uint64_t)buffer->count * (uint64_t)buffer->type->size : 0;
}

/* Its `start` is NULL if they are not in one piece. */
struct bytes buffer_bytes(const struct buffer *buffer);

/* The same, unless they are in the heap and handlers can walk them. */
struct bytes buffer_bytes_or_layout(const struct buffer *buffer);

void buffer_pack(const struct buffer *buffer, uint8_t *packed);

/* `length` may end within an element. */
void buffer_unpack(const struct buffer *buffer, const uint8_t *packed, uint64_t length);

#endif
