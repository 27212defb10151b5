/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Typed sends: ordinary sends that name `pack` as their filler, and give it a layout. */
#include "base/options.h"
#include "datatype/commit.h"

/* An ordinary send that does what a typed one asks. */
struct typed_send {
	const void *data;
	uint64_t length;
	struct spinet_send_options how;
};

static int prepare_send(const struct spinet_endpoint *endpoint, const void *buffer, uint64_t size,
			uint64_t count, const struct spinet_committed_type *committed,
			const struct spinet_send_options *options, struct typed_send *send)
{
	struct spinet_send_options *how = &send->how;
	struct window window;
	int error = options_copy(how, options);

	if (!error)
		error = committed_window(endpoint, size, count, committed, &window);
	if (error)
		return error;
	if (how->ring || how->filler || how->source_size || how->argument)
		return spinet_fail(EINVAL, "a typed send has no ring, filler or argument");

	how->size = sizeof(*how);
	send->data = window.begin ? (const uint8_t *)buffer + window.begin : buffer;
	send->length = window.length;
	if (!window.is_plain) {
		how->filler = "pack";
		how->source_size = window.end;
		how->argument = committed->layout;
		how->argument_length = committed->layout_size;
	}
	return 0;
}

spinet_operation spinet_send_typed(struct spinet_endpoint *endpoint, spinet_peer peer,
				   const void *buffer, uint64_t size, uint64_t count,
				   const struct spinet_committed_type *committed,
				   const struct spinet_send_options *options)
{
	struct typed_send send;
	const int error = prepare_send(endpoint, buffer, size, count, committed, options, &send);

	return error ? error : spinet_send(endpoint, peer, send.data, send.length, &send.how);
}

spinet_operation spinet_broadcast_typed(struct spinet_endpoint *endpoint, const spinet_peer *peers,
					size_t peer_count, const void *buffer, uint64_t size,
					uint64_t count,
					const struct spinet_committed_type *committed,
					const struct spinet_send_options *options,
					uint32_t *statuses)
{
	struct typed_send send;
	const int error = prepare_send(endpoint, buffer, size, count, committed, options, &send);

	return error ? error :
		       spinet_broadcast(endpoint, peers, peer_count, send.data, send.length,
					&send.how, statuses);
}
