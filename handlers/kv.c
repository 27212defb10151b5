/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The handlers of `spinet kv`: memcached's get, set, add, delete, incr and decr, where the request
 * and its reply each fit a packet. They decline anything else, with nothing changed: a datagram
 * then goes on to the process's socket, and a message is sent again for the process to receive.
 */
#include "kv/table.h"

SPIN_MOST_SENDS(.payload = 1);

#define MOST_KEYS	1024
#define LONGEST_MESSAGE 3072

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

SPIN_LOOP_BODY(get_key, ctx, index, struct request *, request)
{
	if (!take_key(ctx, request))
		return SPIN_BREAK;
	choose_bucket(request);
	spin_work_store64(ctx, request->out, WORD_OF("VALUE ", 0));
	if (find(ctx, request)) {
		if (!reply_has_room(request))
			return SPIN_BREAK;
		request->out += PREFIX + (uint32_t)kv_text_length(&request->item);
		request->hits++;
		mark_used(ctx, request, true);
	} else {
		request->misses++;
	}
	TAKE(ctx, request, " ");
	request->is_served = request->at + 2 == request->end;
	return request->is_served ? SPIN_BREAK : SPIN_CONTINUE;
}

/* These leave the pen at the reply's end, or decline. */
SPIN_INLINE bool get(const struct spin_context *ctx, struct request *request)
{
	spin_loop(ctx, MOST_KEYS, get_key, request);
	if (!request->is_served)
		return false;
	if (request->hits)
		COUNT(ctx, get_hits, request->hits);
	if (request->misses)
		COUNT(ctx, get_misses, request->misses);
	request->pen = request->out;
	PUT(ctx, request, "END\r\n");
	return true;
}

/* As in memcached, a number that shrinks gets spaces, and one that grows loses its marks. */
SPIN_INLINE bool prepare_number(const struct spin_context *ctx, struct request *request)
{
	request->pen += request->item.line_length;
	if (request->item.length > LONGEST_NUMBER || !read_stored_number(ctx, request))
		return false;
	request->pen = REPLY_TEXT;
	put_number(ctx, request, kv_step(request->number, request->amount, request->verb == INCR));
	request->out = request->pen;
	for (uint32_t at = 0; at < LONGEST_NUMBER; at += 8)
		spin_work_store64(ctx, request->pen + at, KV_EACH_BYTE(' '));
	if (request->item.length < request->digits) {
		request->item.length = request->digits;
		request->item.marks = 0;
	}
	request->pen = REPLY_TEXT + request->item.length;
	PUT(ctx, request, "\r\n");
	return true;
}

SPIN_INLINE void prepare_value(const struct spin_context *ctx, struct request *request)
{
	request->item.marks = 0;
	request->item.flags = request->flags;
	request->item.length = request->length;
	request->item.expires = request->time ?
					kv_expiry(&request->settings, request->time, now_ms(ctx)) :
					KV_NEVER;
}

SPIN_INLINE void say_missing(const struct spin_context *ctx, struct request *request)
{
	PUT(ctx, request, "NOT_FOUND\r\n");
	if (request->verb == DELETE)
		COUNT(ctx, delete_misses, 1);
	else if (request->verb == INCR)
		COUNT(ctx, incr_misses, 1);
	else
		COUNT(ctx, decr_misses, 1);
}

SPIN_INLINE void say_stored(const struct spin_context *ctx, struct request *request)
{
	request->pen = request->out;
	if (request->verb <= ADD) {
		PUT(ctx, request, "STORED\r\n");
		COUNT(ctx, cmd_set, 1);
		COUNT(ctx, total_items, 1);
		return;
	}
	PUT(ctx, request, "\r\n");
	if (request->verb == INCR)
		COUNT(ctx, incr_hits, 1);
	else
		COUNT(ctx, decr_hits, 1);
}

SPIN_INLINE bool change_locked(const struct spin_context *ctx, struct request *request)
{
	const bool is_live = find(ctx, request);

	if (is_live && request->verb >= INCR) {
		if (!prepare_number(ctx, request))
			return false;
	} else if (request->verb == SET || (request->verb == ADD && !is_live)) {
		prepare_value(ctx, request);
	} else {
		request->pen = request->out;
		if (!is_live) {
			say_missing(ctx, request);
		} else if (request->verb == ADD) {
			PUT(ctx, request, "NOT_STORED\r\n");
			COUNT(ctx, cmd_set, 1);
		} else {
			set_tag(ctx, request, 0);
			PUT(ctx, request, "DELETED\r\n");
			COUNT(ctx, delete_hits, 1);
		}
		return true;
	}
	if (!store(ctx, request))
		return false;
	say_stored(ctx, request);
	return true;
}

SPIN_INLINE bool change(const struct spin_context *ctx, struct request *request)
{
	if (!take_key(ctx, request) || !take_arguments(ctx, request))
		return false;
	choose_bucket(request);
	if (!lock(ctx, request))
		return false;

	const bool is_changed = change_locked(ctx, request);

	unlock(ctx, request);
	return is_changed;
}

SPIN_INLINE bool serve(const struct spin_context *ctx, struct request *request)
{
	if (request->end != spin_header(ctx)->length || request->end < request->at + 2 ||
	    spin_load16(ctx, request->end - 2) != WORD_OF("\r\n", 0) || !take_verb(ctx, request))
		return false;
	if (!(request->verb == GET ? get(ctx, request) : change(ctx, request)))
		return false;
	COUNT(ctx, requests, 1);
	return true;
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
						    LONGEST_MESSAGE);
	spin_work_store64(ctx, REPLY_FRAME, (frame & FRAME_ID) | FRAME_SINGLE);
	if (!serve(ctx, request))
		return is_on_flow(ctx) ? SPIN_SUCCESS :
					 spin_reply_work(ctx, spin_header(ctx)->tag, 0, 0);
	if (request->is_quiet)
		return is_on_flow(ctx) ? SPIN_CONSUME : SPIN_SUCCESS;

	const uint32_t from = is_on_flow(ctx) ? REPLY_FRAME : REPLY_TEXT;

	return spin_reply_work(ctx, spin_header(ctx)->tag, from, request->pen - from);
}
