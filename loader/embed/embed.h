/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The files that are built into the library, so that an installed spinet needs no others. */
#ifndef SPINET_EMBED_EMBED_H
#define SPINET_EMBED_EMBED_H

#include <stddef.h>

/* The data is aligned to 8 bytes and followed by a NUL that `size` does not count. */
struct spinet_blob {
	const char *name;
	const void *data;
	size_t size;
};

/* The objects of bpf/node.bpf.c, bpf/function.bpf.c and bpf/stub.bpf.c. */
const struct spinet_blob *spinet_embedded_node(void);
const struct spinet_blob *spinet_embedded_function_runtime(void);
const struct spinet_blob *spinet_embedded_stub(void);

/* An array of the shipped functions' objects, sorted by name: "echo" for handlers/echo.c. */
const struct spinet_blob *spinet_embedded_functions(size_t *count);

/* The shared object, and the source, of that array's element `index`. */
const struct spinet_blob *spinet_embedded_shared_object(size_t index);
const struct spinet_blob *spinet_embedded_function_source(size_t index);

/* An array of the headers that a handler may include, named like "spinet/handler.h". */
const struct spinet_blob *spinet_embedded_headers(size_t *count);

/* The object of bpf/offload.bpf.c, and the headers of a function for a NIC, by path in the tree. */
const struct spinet_blob *spinet_embedded_offload_entry(void);
const struct spinet_blob *spinet_embedded_offload_headers(size_t *count);

#endif
