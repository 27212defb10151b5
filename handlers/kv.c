/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The handlers of `spinet kv`: memcached's get, set, add, delete, incr and decr, where the request
 * and its reply each fit a packet. They decline anything else, with nothing changed: a datagram
 * then goes on to the process's socket, and a message is sent again for the process to receive.
 */
#include "kv/commands.h"

SPIN_MOST_SENDS(.payload = 1);

/* Of a datagram's frame, as it is loaded: the request's id, and the number of its datagrams. */
#define FRAME_ID     0xffffULL
#define FRAME_COUNT  0xffff00000000ULL
#define FRAME_SINGLE 0x010000000000ULL

SPIN_INLINE bool is_on_flow(const struct spin_context *ctx)
{
	return spin_header(ctx)->source.endpoint[0] == '\0';
}

SPIN_LOOP_BODY(try_network, ctx, index, struct request *, request)
{
	const uint64_t list = request->settings.networks % 2;
	struct kv_network network;
	uint64_t host[2];

	spin_read(ctx, KV_TABLE,
		  IN_CONTROL(networks) + (list * KV_NETWORKS + index) * sizeof(network), &network);
	__builtin_memcpy(host, spin_header(ctx)->source.host, sizeof(host));
	request->is_admitted = kv_network_has(&network, host);
	return request->is_admitted ? SPIN_BREAK : SPIN_CONTINUE;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	struct request *request = spin_message_state(ctx);

	if (is_on_flow(ctx) || spin_region_size(ctx, KV_TABLE))
		spin_read(ctx, KV_TABLE, 0, &request->settings);
	if (!request->settings.log_size)
		return SPIN_DEPOSIT;
	spin_loop(ctx, (uint32_t)(request->settings.networks / 2), try_network, request);
	if (!request->is_admitted) {
		COUNT(ctx, refusals, 1);
		return SPIN_DROP;
	}
	if (is_on_flow(ctx))
		return SPIN_PROCESS_DATA;
	return header->tag & KV_FOR_HANDLERS ? SPIN_CONSUME : SPIN_DEPOSIT;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct request *request = spin_message_state(ctx);
	const bool on_flow = is_on_flow(ctx);
	const uint64_t frame = spin_load64(ctx, 0);

	if (payload->offset || (on_flow && (frame & FRAME_COUNT) != FRAME_SINGLE))
		return SPIN_SUCCESS;
	request->at = on_flow ? KV_FRAME : 0;
	request->end = payload->length;
	request->out = REPLY_TEXT;
	request->out_end = REPLY_FRAME + (on_flow ? (uint32_t)request->settings.longest_datagram :
						    KV_LONGEST_MESSAGE);
	spin_work_store64(ctx, REPLY_FRAME, (frame & FRAME_ID) | FRAME_SINGLE);
	if (!serve(ctx, request))
		return is_on_flow(ctx) ? SPIN_SUCCESS :
					 spin_reply_work(ctx, spin_header(ctx)->tag, 0, 0);
	if (request->is_quiet)
		return is_on_flow(ctx) ? SPIN_CONSUME : SPIN_SUCCESS;

	const uint32_t from = is_on_flow(ctx) ? REPLY_FRAME : REPLY_TEXT;

	return spin_reply_work(ctx, spin_header(ctx)->tag, from, request->pen - from);
}
