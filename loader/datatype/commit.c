/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Committing: a type's layout goes to an endpoint's heap. */
#include "datatype/commit.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

DEFINE_CLEANUP(struct spinet_committed_type *, spinet_datatype_release)

static int place_layout(struct spinet_committed_type *committed)
{
	AUTO(program) struct program program = {};
	const int error = datatype_compile(committed->type, committed->origin, &program);

	if (error || program.size == 0)
		return error;
	committed->layout = spinet_alloc(committed->endpoint, program.size);
	if (!committed->layout)
		return spinet_fail(ENOMEM, "cannot commit the type: %s", spinet_error());
	committed->layout_size = program.size;
	memcpy(committed->layout, program.bytes, program.size);
	return 0;
}

int spinet_datatype_commit(struct spinet_endpoint *endpoint, const struct spinet_datatype *type,
			   int64_t origin, struct spinet_committed_type **committed)
{
	AUTO(spinet_datatype_release) struct spinet_committed_type *made = calloc(1, sizeof(*made));
	int error;

	if (!made)
		return spinet_fail(ENOMEM, "no memory for a datatype");
	made->endpoint = endpoint;
	made->origin = origin;
	error = spinet_datatype_dup(type, &made->type);
	if (!error)
		error = place_layout(made);
	if (!error)
		*committed = take_pointer(&made);
	return error;
}

void spinet_datatype_release(struct spinet_committed_type *committed)
{
	if (!committed)
		return;
	if (committed->layout)
		spinet_free(committed->endpoint, committed->layout);
	spinet_datatype_free(committed->type);
	free(committed);
}

int committed_window(const struct spinet_endpoint *endpoint, uint64_t size, uint64_t count,
		     const struct spinet_committed_type *committed, struct window *window)
{
	const struct spinet_datatype *type = committed->type;
	const struct part *data = &type->data;
	const int error = datatype_find_end(type, committed->origin, count, &window->end);

	if (committed->endpoint != endpoint)
		return spinet_fail(EINVAL, "the type was committed to another endpoint");
	if (error)
		return error;
	if (window->end > size)
		return spinet_fail(ERANGE,
				   "the type needs a buffer of %" PRIu64
				   " bytes, and this one has %" PRIu64,
				   window->end, size);
	if (__builtin_mul_overflow(count, data->size, &window->length))
		return datatype_overflow();
	window->is_plain = window->length == 0 ||
			   (!data->shape &&
			    (count == 1 || spinet_datatype_extent(type) == (int64_t)data->size));
	window->begin = window->is_plain ? window->end - window->length : 0;
	return 0;
}
