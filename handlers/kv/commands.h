/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The commands that the handlers serve. Each composes its reply in the work area. */
#ifndef SPINET_HANDLERS_KV_COMMANDS_H
#define SPINET_HANDLERS_KV_COMMANDS_H

#include "table.h"

#define MOST_KEYS 1024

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

#endif
