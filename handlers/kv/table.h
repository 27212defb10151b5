/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The handlers' side of the table. They cannot wait, so a change may find that it is not to be. */
#ifndef SPINET_HANDLERS_KV_TABLE_H
#define SPINET_HANDLERS_KV_TABLE_H

#include "text.h"

/* Another CPU's handler is soon done. The process may be the very thing that was interrupted. */
#define MOST_TRIES 64

/* In the work area. A change's reply is short, so its new item is composed behind that. */
#define REPLY_FRAME    ITEM_SIZE /* see fetch_start() */
#define REPLY_TEXT     (REPLY_FRAME + KV_FRAME)
#define PREFIX	       6U /* "VALUE " */
#define LONGEST_LINE   (KV_MAX_KEY + 32U)
#define LONGEST_NUMBER 32U /* with the spaces after it */
#define NEW_TEXT       2048U

/* Of an item, fetched before its length is known: the cache misses overlap, and most need no more.
 */
#define FIRST_FETCH 192U

#define IN_BUCKET(request, field) ((request)->bucket + offsetof(struct kv_bucket, field))
#define IN_CONTROL(field)	  offsetof(struct kv_control, field)

SPIN_INLINE uint64_t change_word(const struct spin_context *ctx, uint64_t offset,
				 uint32_t operation, uint32_t bytes, uint64_t value,
				 uint64_t expected)
{
	return spin_region_atomic(ctx, KV_TABLE, offset,
				  &(struct spinet_atomic){ operation, bytes, value, expected, 0 });
}

/* Keeps the reads before it from passing those after it. */
SPIN_INLINE void fence(const struct spin_context *ctx, struct request *request)
{
	spin_unknown(ctx, spin_swap(&request->fence, 0));
}

SPIN_INLINE uint64_t now_ms(const struct spin_context *ctx)
{
	return spin_clock(ctx) / 1000000;
}

SPIN_INLINE uint32_t lowest_slot(const struct spin_context *ctx, uint32_t slots)
{
	/* Or the compiler sees what this is, and makes it an instruction that BPF lacks. */
	uint64_t below = spin_unknown(ctx, slots - 1) & ~slots;

	below -= below >> 1 & KV_EACH_BYTE(0x55);
	below = (below & KV_EACH_BYTE(0x33)) + (below >> 2 & KV_EACH_BYTE(0x33));
	return (uint32_t)(((below + (below >> 4)) & KV_EACH_BYTE(0x0f)) * KV_EACH_BYTE(1) >> 56);
}

/* ---- Finding ---- */

SPIN_INLINE bool reply_has_room(const struct request *request)
{
	return request->out + PREFIX + kv_text_length(&request->item) + sizeof("END\r\n") - 1 <=
	       request->out_end;
}

/* Fetches `item`, and the start of its text to the pen. The bytes before the pen are put back. */
SPIN_INLINE void fetch_start(const struct spin_context *ctx, struct request *request,
			     uint64_t place, uint32_t length)
{
	const uint32_t to = request->pen - ITEM_SIZE;

	for (uint32_t i = 0; i < ITEM_SIZE / 8; i++)
		request->item_words[i] = spin_work_load64(ctx, to + 8 * i);
	spin_fetch(ctx, KV_TABLE, place, to, length);
	for (uint32_t i = 0; i < ITEM_SIZE / 8; i++) {
		const uint64_t word = spin_work_load64(ctx, to + 8 * i);

		spin_work_store64(ctx, to + 8 * i, request->item_words[i]);
		request->item_words[i] = word;
	}
}

/* Copies the item at `position` behind the reply: all of it for a get that has room. */
SPIN_INLINE bool copy_item(const struct spin_context *ctx, struct request *request)
{
	const uint64_t offset = request->position % request->settings.log_size;
	const uint64_t place = kv_log_offset(&request->settings) + offset;
	const uint64_t left = request->settings.log_size - offset;
	const uint32_t first = left < FIRST_FETCH ? (uint32_t)left : FIRST_FETCH;

	request->pen = request->out + PREFIX;
	fetch_start(ctx, request, place, first);

	uint64_t length = kv_text_length(&request->item);

	/* If the log has come round, this is anything. */
	if (request->item.key_length != request->key_length ||
	    request->item.line_length <= request->key_length ||
	    request->item.line_length > LONGEST_LINE || ITEM_SIZE + length > left)
		return false;
	if (length > LONGEST_LINE + LONGEST_NUMBER + 2 &&
	    (request->verb != GET || !reply_has_room(request)))
		length = LONGEST_LINE + LONGEST_NUMBER + 2;
	if (ITEM_SIZE + length > first)
		spin_fetch(ctx, KV_TABLE, place + first, request->pen + first - ITEM_SIZE,
			   ITEM_SIZE + (uint32_t)length - first);
	fence(ctx, request);
	spin_read(ctx, KV_TABLE, IN_CONTROL(head), &request->head);
	return kv_is_whole(&request->settings, request->position, request->head);
}

SPIN_LOOP_BODY(try_candidate, ctx, index, struct request *, request)
{
	if (!request->candidates)
		return SPIN_BREAK;
	request->slot = lowest_slot(ctx, request->candidates);
	request->candidates &= request->candidates - 1;
	spin_read(ctx, KV_TABLE, IN_BUCKET(request, positions) + 8ULL * request->slot,
		  &request->position);
	if (copy_item(ctx, request))
		spin_loop(ctx, (request->key_length + 7) / 8, compare_key_word, request);
	return request->is_found ? SPIN_BREAK : SPIN_CONTINUE;
}

SPIN_INLINE void choose_bucket(struct request *request)
{
	request->bucket = kv_bucket_offset(kv_bucket_of(&request->settings, request->hash));
}

/* Says whether the key has a live item. Its text is then at the pen. */
SPIN_INLINE bool find(const struct spin_context *ctx, struct request *request)
{
	spin_read(ctx, KV_TABLE, request->bucket, &request->summary);
	fence(ctx, request);
	request->candidates = kv_slots_with(&request->summary, kv_tag_of(request->hash));
	request->is_found = false;
	spin_loop(ctx, KV_SLOTS, try_candidate, request);
	return request->is_found &&
	       (request->item.expires == KV_NEVER || request->item.expires > now_ms(ctx));
}

SPIN_INLINE void mark_used(const struct spin_context *ctx, const struct request *request,
			   bool is_used)
{
	const uint32_t bit = 1U << request->slot % KV_SLOTS;

	if (!(request->summary.used & bit) == is_used)
		change_word(ctx, IN_BUCKET(request, summary.used),
			    is_used ? SPINET_ATOMIC_OR : SPINET_ATOMIC_AND, 4, is_used ? bit : ~bit,
			    0);
}

/* ---- Changing ---- */

SPIN_LOOP_BODY(try_lock, ctx, index, struct request *, request)
{
	request->is_done =
		!change_word(ctx, IN_BUCKET(request, summary.lock), SPINET_ATOMIC_SWAP, 4, 1, 0);
	return request->is_done ? SPIN_BREAK : SPIN_CONTINUE;
}

SPIN_INLINE bool lock(const struct spin_context *ctx, struct request *request)
{
	spin_loop(ctx, MOST_TRIES, try_lock, request);
	return request->is_done;
}

SPIN_INLINE void unlock(const struct spin_context *ctx, const struct request *request)
{
	change_word(ctx, IN_BUCKET(request, summary.lock), SPINET_ATOMIC_SWAP, 4, 0, 0);
}

SPIN_INLINE void set_tag(const struct spin_context *ctx, const struct request *request, uint8_t tag)
{
	spin_write(ctx, KV_TABLE, IN_BUCKET(request, summary.tags) + request->slot, &tag);
}

/* The part of the log that the new item ends in. A handler's item lies in two at most. */
SPIN_INLINE uint64_t last_part(const struct request *request)
{
	return (request->position + kv_grains(&request->item) * KV_GRAIN - 1) /
	       kv_part_size(&request->settings);
}

SPIN_INLINE uint64_t finished_of(uint64_t part)
{
	return IN_CONTROL(finished) + part % KV_PARTS * 8;
}

SPIN_LOOP_BODY(try_reserve, ctx, index, struct request *, request)
{
	const uint64_t size = kv_grains(&request->item) * KV_GRAIN;

	request->is_done = false;
	spin_read(ctx, KV_TABLE, IN_CONTROL(head), &request->head);
	request->position = kv_place(&request->settings, request->head, size);

	const uint64_t part = last_part(request);

	if (part * kv_part_size(&request->settings) >= request->head &&
	    !kv_may_enter(&request->settings, part,
			  spin_region_add(ctx, KV_TABLE, finished_of(part), 0)))
		return SPIN_CONTINUE;
	request->is_done = change_word(ctx, IN_CONTROL(head), SPINET_ATOMIC_COMPARE_SWAP, 8,
				       request->position + size, request->head) == request->head;
	return request->is_done ? SPIN_BREAK : SPIN_CONTINUE;
}

SPIN_INLINE void finish(const struct spin_context *ctx, const struct request *request)
{
	const uint64_t part = last_part(request);
	const uint64_t start = part * kv_part_size(&request->settings);
	uint64_t from = request->head;

	if (start >= from) {
		spin_region_add(ctx, KV_TABLE, finished_of(part - 1), start - from);
		spin_count(ctx, KV_PARTS_COUNTER, 1);
		from = start;
	}
	spin_region_add(ctx, KV_TABLE, finished_of(part),
			request->position + kv_grains(&request->item) * KV_GRAIN - from);
}

SPIN_LOOP_BODY(consider_slot, ctx, index, struct request *, request)
{
	spin_read(ctx, KV_TABLE, IN_BUCKET(request, positions) + 8ULL * index, &request->head);
	if (request->head < request->number) {
		request->number = request->head;
		request->slot = index;
	}
	return SPIN_CONTINUE;
}

/* For a key that has none: a free one, or else that of the bucket's oldest item. */
SPIN_INLINE void choose_slot(const struct spin_context *ctx, struct request *request)
{
	const uint32_t free = kv_slots_with(&request->summary, 0);

	request->slot = lowest_slot(ctx, free);
	if (free)
		return;
	request->number = UINT64_MAX;
	spin_loop(ctx, KV_SLOTS, consider_slot, request);
	COUNT(ctx, evictions, 1);
}

/* Begins a new item's text, with its `flags` and `length`. Its data go at the pen. */
SPIN_INLINE void put_line(const struct spin_context *ctx, struct request *request)
{
	request->pen = NEW_TEXT;
	put_key(ctx, request);
	PUT(ctx, request, " ");
	put_number(ctx, request, request->item.flags);
	PUT(ctx, request, " ");
	put_number(ctx, request, request->item.length);
	PUT(ctx, request, "\r\n");
	request->item.key_length = (uint16_t)request->key_length;
	request->item.line_length = request->pen - NEW_TEXT;
}

/*
 * Makes `item` the key's, under the lock. The data of a set or an add are in the request; a
 * number's are at REPLY_TEXT in the work area.
 */
SPIN_INLINE bool store(const struct spin_context *ctx, struct request *request)
{
	struct kv_item *item = &request->item;

	put_line(ctx, request);
	spin_loop(ctx, MOST_TRIES, try_reserve, request);
	if (!request->is_done)
		return false;

	uint64_t offset =
		kv_log_offset(&request->settings) + request->position % request->settings.log_size;

	item->unique = kv_unique_at(request->position);
	spin_write(ctx, KV_TABLE, offset, item);
	offset += sizeof(*item);
	spin_place(ctx, KV_TABLE, offset, NEW_TEXT, item->line_length);
	offset += item->line_length;
	if (request->verb <= ADD)
		spin_copy_out(ctx, KV_TABLE, offset, request->at, item->length + 2);
	else
		spin_place(ctx, KV_TABLE, offset, REPLY_TEXT, item->length + 2);
	finish(ctx, request);

	if (!request->is_found)
		choose_slot(ctx, request);
	mark_used(ctx, request, false);

	const uint16_t grains = (uint16_t)kv_grains(item);

	spin_write(ctx, KV_TABLE, IN_BUCKET(request, grains) + 2ULL * request->slot, &grains);
	change_word(ctx, IN_BUCKET(request, positions) + 8ULL * request->slot, SPINET_ATOMIC_SWAP,
		    8, request->position, 0);
	if (!request->is_found)
		set_tag(ctx, request, kv_tag_of(request->hash));
	return true;
}

#endif
