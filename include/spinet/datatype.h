/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Datatypes: where the bytes of a message lie in a buffer, with MPI's constructors and rules.
 *
 *	spinet_datatype_parse("vector(1024, 2, 8, double)", &type);
 *	spinet_datatype_commit(endpoint, type, 0, &committed);
 *	spinet_receive_typed(endpoint, buffer, size, 1, committed, NULL);
 *
 * A type never changes, so threads may share it. Those that it was made from may be freed.
 */
#ifndef SPINET_DATATYPE_H
#define SPINET_DATATYPE_H

#include <spinet/base.h>
#include <spinet/endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spinet_datatype;

/* A datatype that is ready for the sends and receives of one endpoint. */
struct spinet_committed_type;

/*
 * ---- Making types ----
 * -EOVERFLOW: a size, bound or extent is beyond 63 bits. -E2BIG: it nests too deep. Strides and
 * displacements count extents of the element, or bytes where the name begins with h.
 */

/* By its C or MPI name, in any letter case: "double", "MPI_UINT32_T", "byte". */
int spinet_datatype_basic(const char *name, struct spinet_datatype **type);

int spinet_datatype_dup(const struct spinet_datatype *original, struct spinet_datatype **type);

int spinet_datatype_contiguous(uint64_t count, const struct spinet_datatype *element,
			       struct spinet_datatype **type);

/* `count` blocks of `length` elements, whose starts are `stride` apart. */
int spinet_datatype_vector(uint64_t count, uint64_t length, int64_t stride,
			   const struct spinet_datatype *element, struct spinet_datatype **type);
int spinet_datatype_hvector(uint64_t count, uint64_t length, int64_t stride,
			    const struct spinet_datatype *element, struct spinet_datatype **type);

/* `count` blocks, each with a length and a displacement of its own. */
int spinet_datatype_indexed(size_t count, const uint64_t *lengths, const int64_t *displacements,
			    const struct spinet_datatype *element, struct spinet_datatype **type);
int spinet_datatype_hindexed(size_t count, const uint64_t *lengths, const int64_t *displacements,
			     const struct spinet_datatype *element, struct spinet_datatype **type);

/* The same, with one length for all. */
int spinet_datatype_indexed_block(size_t count, uint64_t length, const int64_t *displacements,
				  const struct spinet_datatype *element,
				  struct spinet_datatype **type);
int spinet_datatype_hindexed_block(size_t count, uint64_t length, const int64_t *displacements,
				   const struct spinet_datatype *element,
				   struct spinet_datatype **type);

/* Each block has a type of its own too. Displacements are in bytes. */
int spinet_datatype_struct(size_t count, const uint64_t *lengths, const int64_t *displacements,
			   const struct spinet_datatype *const *elements,
			   struct spinet_datatype **type);

enum spinet_order {
	SPINET_ORDER_C = 0,	  /* the last dimension's elements are neighbours */
	SPINET_ORDER_FORTRAN = 1, /* the first's are */
};

/* A box within an array. Its bounds are those of the whole array. */
int spinet_datatype_subarray(size_t dimensions, const uint64_t *sizes, const uint64_t *subsizes,
			     const uint64_t *starts, enum spinet_order order,
			     const struct spinet_datatype *element, struct spinet_datatype **type);

enum spinet_distribution {
	SPINET_DISTRIBUTE_NONE = 0,
	SPINET_DISTRIBUTE_BLOCK = 1,
	SPINET_DISTRIBUTE_CYCLIC = 2,
};

/* As a distribution's argument: one block for each process, or cycles of one element. */
#define SPINET_DISTRIBUTE_DEFAULT UINT64_MAX

/* One process's share of an array that is dealt out to a `grid` of them, numbered in C's order. */
int spinet_datatype_darray(uint64_t processes, uint64_t rank, size_t dimensions,
			   const uint64_t *sizes, const enum spinet_distribution *distributions,
			   const uint64_t *arguments, const uint64_t *grid, enum spinet_order order,
			   const struct spinet_datatype *element, struct spinet_datatype **type);

/* The same data with other bounds. */
int spinet_datatype_resized(const struct spinet_datatype *element, int64_t lower_bound,
			    int64_t extent, struct spinet_datatype **type);

/* From text such as "indexed([2, 1], [0, 5], int)". An error gives line, column and cause. */
int spinet_datatype_parse(const char *text, struct spinet_datatype **type);

void spinet_datatype_free(struct spinet_datatype *type);

/* ---- Measures, in bytes ---- */

/* Of its data, and so of its message. */
uint64_t spinet_datatype_size(const struct spinet_datatype *type);

/* As MPI_Type_get_extent() gives them. The elements of an array are one extent apart. */
int64_t spinet_datatype_lower_bound(const struct spinet_datatype *type);
int64_t spinet_datatype_extent(const struct spinet_datatype *type);

/*
 * As MPI_Type_get_true_extent() gives them: the lowest byte that it touches, and from there to the
 * end of the highest. Both are 0 for a type with no data.
 */
int64_t spinet_datatype_true_lower_bound(const struct spinet_datatype *type);
uint64_t spinet_datatype_true_extent(const struct spinet_datatype *type);

/* How many runs of neighbouring bytes its message is cut into. */
uint64_t spinet_datatype_blocks(const struct spinet_datatype *type);

/* The most bytes that a commit takes in the heap, or an error. */
int64_t spinet_datatype_layout_size(const struct spinet_datatype *type);

/* The measures and how the type is compiled, as a JSON object that the caller frees. */
int spinet_datatype_describe(const struct spinet_datatype *type, char **json);

/*
 * ---- Sending and receiving ----
 * `origin` is the offset in the buffer of the type's displacement 0, which may lie outside it.
 */

/*
 * Says whether `count` elements can be received. -ERANGE: they begin before the buffer, or end
 * beyond the largest heap. -EINVAL: two bytes of the message would go to the same place. -E2BIG:
 * they interleave in too many ways to tell.
 */
int spinet_datatype_check(const struct spinet_datatype *type, int64_t origin, uint64_t count);

/* Compiles the type into the endpoint's heap. The type may be freed afterwards. */
int spinet_datatype_commit(struct spinet_endpoint *endpoint, const struct spinet_datatype *type,
			   int64_t origin, struct spinet_committed_type **committed);

/* Call it after the operations that use the type have ended, and before the endpoint is closed. */
void spinet_datatype_release(struct spinet_committed_type *committed);

/*
 * spinet_receive() for up to `count` elements, which are placed as they arrive. Gaps, and the
 * places of what a shorter message lacks, are left as they are. It fails as spinet_datatype_check()
 * does, and with -ERANGE if the elements end beyond the buffer. The options have no stream,
 * discard, append, function or argument.
 */
spinet_operation spinet_receive_typed(struct spinet_endpoint *endpoint, void *buffer, uint64_t size,
				      uint64_t count, struct spinet_committed_type *committed,
				      const struct spinet_receive_options *options);

/*
 * spinet_send() and spinet_broadcast() for `count` elements, which may overlap. Each segment is
 * gathered as it leaves. -ERANGE: they are not within the buffer. The options have no ring, filler
 * or argument.
 */
spinet_operation spinet_send_typed(struct spinet_endpoint *endpoint, spinet_peer peer,
				   const void *buffer, uint64_t size, uint64_t count,
				   const struct spinet_committed_type *committed,
				   const struct spinet_send_options *options);
spinet_operation spinet_broadcast_typed(struct spinet_endpoint *endpoint, const spinet_peer *peers,
					size_t peer_count, const void *buffer, uint64_t size,
					uint64_t count,
					const struct spinet_committed_type *committed,
					const struct spinet_send_options *options,
					uint32_t *statuses);

#ifdef __cplusplus
}
#endif

#endif
