/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Typed receives: ordinary receives that name `unpack`, and give it a layout. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "datatype/type.h"

struct spinet_committed_type {
	struct spinet_endpoint *endpoint;
	struct spinet_layout *layout; /* in that endpoint's heap */
	uint64_t size;
	uint64_t end;
};

int spinet_datatype_commit(struct spinet_endpoint *endpoint, const struct spinet_datatype *type,
			   uint64_t origin, struct spinet_committed_type **committed)
{
	AUTO_FREE struct spinet_committed_type *made = malloc(sizeof(*made));
	const int error = spinet_datatype_check(type, origin);

	if (error)
		return error;
	if (!made)
		return spinet_fail(ENOMEM, "no memory for a datatype");
	*made = (struct spinet_committed_type){
		.endpoint = endpoint,
		.layout = spinet_alloc(endpoint, sizeof(*made->layout)),
		.size = type->size,
		.end = datatype_end(type, origin),
	};
	if (!made->layout)
		return spinet_fail(ENOMEM, "cannot commit the type: %s", spinet_error());
	datatype_write_layout(type, origin, made->layout);
	*committed = take_pointer(&made);
	return 0;
}

void spinet_datatype_release(struct spinet_committed_type *committed)
{
	if (committed)
		spinet_free(committed->endpoint, committed->layout);
	free(committed);
}

spinet_operation spinet_receive_typed(struct spinet_endpoint *endpoint, void *buffer, uint64_t size,
				      const struct spinet_committed_type *committed,
				      const struct spinet_receive_options *options)
{
	struct spinet_receive_options typed = {};

	if (options)
		memcpy(&typed, options,
		       options->size < sizeof(typed) ? options->size : sizeof(typed));
	if (typed.stream || typed.discard || typed.shortest || typed.longest || typed.function ||
	    typed.argument)
		return spinet_fail(EINVAL, "a typed receive takes no options but tag, ignore, "
					   "from, context and counter");
	if (committed->endpoint != endpoint)
		return spinet_fail(EINVAL, "the type was committed to another endpoint");
	if (committed->end > size)
		return spinet_fail(ERANGE,
				   "the type needs a buffer of %" PRIu64
				   " bytes, and this one has %" PRIu64,
				   committed->end, size);

	typed.size = sizeof(typed);
	typed.shortest = typed.longest = committed->size;
	typed.function = "unpack";
	typed.argument = committed->layout;
	typed.argument_length = sizeof(*committed->layout);
	/* For an empty type `longest` is 0, which means the buffer's size: so that is 0 as well. */
	return spinet_receive(endpoint, buffer, committed->end, &typed);
}
