/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Datatypes: where the bytes of a message go in a buffer, with MPI's constructors and rules.
 *
 *	spinet_datatype_parse("vector(1024, 2, 8, double)", &type);
 *	spinet_datatype_commit(endpoint, type, 0, &committed);
 *	spinet_receive_typed(endpoint, buffer, size, committed, NULL);
 *
 * A type never changes and does not refer to those that it was made from, so they may be freed.
 */
#ifndef SPINET_DATATYPE_H
#define SPINET_DATATYPE_H

#include <spinet/base.h>
#include <spinet/endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spinet_datatype;

/* A datatype that is ready for the receives of one endpoint. */
struct spinet_committed_type;

/* ---- Making types. -EOVERFLOW: beyond 63 bits. -E2BIG: over 16 levels after merging. ---- */

/* By its C or MPI name, in any letter case: "double", "MPI_UINT32_T", "byte". */
int spinet_datatype_basic(const char *name, struct spinet_datatype **type);

int spinet_datatype_contiguous(uint64_t count, const struct spinet_datatype *element,
			       struct spinet_datatype **type);

/* `count` blocks of `length` elements, whose starts are `stride` elements apart. */
int spinet_datatype_vector(uint64_t count, uint64_t length, int64_t stride,
			   const struct spinet_datatype *element, struct spinet_datatype **type);

/* The same, with the stride in bytes. */
int spinet_datatype_hvector(uint64_t count, uint64_t length, int64_t stride,
			    const struct spinet_datatype *element, struct spinet_datatype **type);

/*
 * From text such as "hvector(4, 1, 4096, contiguous(3, float))". An error gives line, column and
 * cause. -ENOTSUP: one of MPI's constructors that is not supported.
 */
int spinet_datatype_parse(const char *text, struct spinet_datatype **type);

void spinet_datatype_free(struct spinet_datatype *type);

/* ---- Measures, in bytes. All are 0 for a type with no data. ---- */

/* Of its data, and so of its message. */
uint64_t spinet_datatype_size(const struct spinet_datatype *type);

/* The lowest displacement that it touches: below 0 if a stride is negative. */
int64_t spinet_datatype_lower_bound(const struct spinet_datatype *type);

/* From the lowest byte that it touches to the end of the highest: MPI's true extent. */
uint64_t spinet_datatype_span(const struct spinet_datatype *type);

/* From one element to the next in an array: the span, rounded up to the basic type's alignment. */
uint64_t spinet_datatype_extent(const struct spinet_datatype *type);

/* ---- Receiving. `origin` is the offset in the buffer of the type's displacement 0. ---- */

/*
 * Says whether a message can be received with this type. -ERANGE: it begins before the buffer, or
 * ends beyond the largest heap. -EINVAL: two bytes of the message would go to the same place.
 */
int spinet_datatype_check(const struct spinet_datatype *type, uint64_t origin);

/* Checks the type and puts its layout, under 1 KiB, in the endpoint's heap. */
int spinet_datatype_commit(struct spinet_endpoint *endpoint, const struct spinet_datatype *type,
			   uint64_t origin, struct spinet_committed_type **committed);

/* Call it after the receives that use the type have ended, and before the endpoint is closed. */
void spinet_datatype_release(struct spinet_committed_type *committed);

/*
 * spinet_receive() for a message of exactly the type's size, which `unpack` places as it arrives.
 * Gaps are left as they are. Of the options, `tag`, `ignore`, `from`, `context` and `counter` may
 * be set. -ERANGE: the type ends beyond the buffer.
 */
spinet_operation spinet_receive_typed(struct spinet_endpoint *endpoint, void *buffer, uint64_t size,
				      const struct spinet_committed_type *committed,
				      const struct spinet_receive_options *options);

#ifdef __cplusplus
}
#endif

#endif
