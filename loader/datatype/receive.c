/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Typed receives: ordinary receives that name `unpack`, and give it a layout. */
#include <inttypes.h>

#include "base/options.h"
#include "datatype/commit.h"

static int check_apart(struct spinet_committed_type *committed, uint64_t count)
{
	if (count <= committed->apart)
		return 0;

	const int error = spinet_datatype_check(committed->type, committed->origin, count);

	if (!error)
		committed->apart = count;
	return error;
}

static int check_receive_options(const struct spinet_receive_options *how, uint64_t length)
{
	if (how->stream || how->discard || how->append || how->function || how->argument)
		return spinet_fail(
			EINVAL,
			"a typed receive has no stream, discard, append, function or argument");
	if (how->longest > length || how->shortest > length)
		return spinet_fail(EINVAL,
				   "the elements have %" PRIu64 " bytes, and cannot take more",
				   length);
	return 0;
}

spinet_operation spinet_receive_typed(struct spinet_endpoint *endpoint, void *buffer, uint64_t size,
				      uint64_t count, struct spinet_committed_type *committed,
				      const struct spinet_receive_options *options)
{
	struct spinet_receive_options how;
	struct window window;
	int error = options_copy(&how, options);

	if (!error)
		error = committed_window(endpoint, size, count, committed, &window);
	if (!error)
		error = check_receive_options(&how, window.length);
	if (!error && !window.is_plain)
		error = check_apart(committed, count);
	if (error)
		return error;

	how.size = sizeof(how);
	how.longest = how.longest ? how.longest : window.length;
	if (!window.is_plain) {
		how.function = "unpack";
		how.argument = committed->layout;
		how.argument_length = committed->layout_size;
	}
	return spinet_receive(endpoint, window.begin ? (uint8_t *)buffer + window.begin : buffer,
			      window.end - window.begin, &how);
}
