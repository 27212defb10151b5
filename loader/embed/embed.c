/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "embed/embed.h"

#include <string.h>

/* Laid out by blobs.S. */
struct blob_table {
	size_t count;
	struct spinet_blob blobs[];
};

extern const struct blob_table spinet_runtime_table;
extern const struct blob_table spinet_function_table;
extern const struct blob_table spinet_shared_object_table;
extern const struct blob_table spinet_source_table;
extern const struct blob_table spinet_header_table;
extern const struct blob_table spinet_offload_table;

static const struct spinet_blob *find_runtime(const char *name)
{
	for (size_t i = 0; i < spinet_runtime_table.count; i++)
		if (strcmp(spinet_runtime_table.blobs[i].name, name) == 0)
			return &spinet_runtime_table.blobs[i];
	return NULL;
}

const struct spinet_blob *spinet_embedded_node(void)
{
	return find_runtime("node");
}

const struct spinet_blob *spinet_embedded_function_runtime(void)
{
	return find_runtime("function");
}

const struct spinet_blob *spinet_embedded_stub(void)
{
	return find_runtime("stub");
}

const struct spinet_blob *spinet_embedded_offload_entry(void)
{
	return find_runtime("offload");
}

const struct spinet_blob *spinet_embedded_functions(size_t *count)
{
	*count = spinet_function_table.count;
	return spinet_function_table.blobs;
}

const struct spinet_blob *spinet_embedded_shared_object(size_t index)
{
	return &spinet_shared_object_table.blobs[index];
}

const struct spinet_blob *spinet_embedded_function_source(size_t index)
{
	return &spinet_source_table.blobs[index];
}

const struct spinet_blob *spinet_embedded_offload_headers(size_t *count)
{
	*count = spinet_offload_table.count;
	return spinet_offload_table.blobs;
}

const struct spinet_blob *spinet_embedded_headers(size_t *count)
{
	*count = spinet_header_table.count;
	return spinet_header_table.blobs;
}
