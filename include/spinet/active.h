/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Active messages, which say what is to be computed on them as they arrive and where the result
 * goes; and functions at the sending end. Another node takes an active message that names anything
 * only from a host that it has granted "call", and fails it with SPINET_NOT_GRANTED otherwise.
 */
#ifndef SPINET_ACTIVE_H
#define SPINET_ACTIVE_H

#include <spinet/endpoint.h>
#include <spinet/function.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Bytes of a node's scratchpad, which all its callers share. With a length of 0 there is none. */
struct spinet_vector {
	uint32_t offset;
	uint32_t length;
};

struct spinet_active_options {
	size_t size;
	const char *function; /* of the node's library; default: the entry's, or else a copy */
	/* That function, opened here; its call parameters travel with the message. */
	const struct spinet_function *parameters;
	uint32_t operation;	/* the sub-operation that its handlers see */
	struct spinet_vector a; /* the input, in place of the message, which must be empty */
	struct spinet_vector b; /* a second input */
	/*
	 * The output goes to `c`; or else where `entry` of the node's directory says; or else, with
	 * `reply`, back to this endpoint with the same tag; or else to a receive there.
	 */
	struct spinet_vector c;
	uint32_t entry;
	bool has_entry;
	bool reply;
	uint8_t padding[6];
};

/*
 * spinet_send() for an active message, which has no other function or header data. With no
 * function, entry or vector it meets the attachment or stage of the peer's endpoint as any message
 * does; but a stage that replies, however far on, knows whom to. DELIVERED comes when the last
 * stage has completed, so post the receive for a reply first, and cancel it if the send fails.
 */
spinet_operation spinet_send_active(struct spinet_endpoint *endpoint, spinet_peer peer,
				    const void *data, uint64_t length,
				    const struct spinet_active_options *active,
				    const struct spinet_send_options *options);

/*
 * Has each later spinet_send() to the peer pass through a function of this node's library, so that
 * the peer gets its output. `function`, `parameters`, `operation` and `b` apply; NULL ends the
 * binding. If the function itself fails a message, the event's `stage` is 0. Messages keep their
 * order while a binding lasts, but one that is sent after its end may pass them.
 */
int spinet_bind_sending(struct spinet_endpoint *endpoint, spinet_peer peer,
			const struct spinet_active_options *active);

#ifdef __cplusplus
}
#endif

#endif
