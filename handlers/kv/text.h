/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reading requests and writing replies. Only the plain form of a command is read here. Whatever
 * else memcached takes, or has an error for, is the process's business.
 */
#ifndef SPINET_HANDLERS_KV_TEXT_H
#define SPINET_HANDLERS_KV_TEXT_H

#include "request.h"

#define MOST_DIGITS 20
#define KEY_WORDS   (KV_MAX_KEY / 8 + 1)

/* Eight bytes of a literal, from `at`, as a load would give them. */
#define BYTE_OF(text, at) \
	((at) < sizeof(text) ? (uint64_t)(uint8_t)(text)[(at) % sizeof(text)] << (at) % 8 * 8 : 0)
#define WORD_OF(text, at)                                                              \
	(BYTE_OF(text, at) | BYTE_OF(text, (at) + 1) | BYTE_OF(text, (at) + 2) |       \
	 BYTE_OF(text, (at) + 3) | BYTE_OF(text, (at) + 4) | BYTE_OF(text, (at) + 5) | \
	 BYTE_OF(text, (at) + 6) | BYTE_OF(text, (at) + 7))

/* Steps over a literal of up to 8 bytes, if it comes next. */
#define TAKE(ctx, request, text) take((ctx), (request), WORD_OF(text, 0), sizeof(text) - 1)

/* Writes a literal of up to 16 bytes at the pen, and anything in the 7 after it. */
#define PUT(ctx, request, text) \
	put((ctx), (request), WORD_OF(text, 0), WORD_OF(text, 8), sizeof(text) - 1)

SPIN_INLINE uint64_t first_bytes(uint64_t word, uint32_t count)
{
	return count >= 8 ? word : word & ((1ULL << 8 * count) - 1);
}

SPIN_INLINE bool take(const struct spin_context *ctx, struct request *request, uint64_t word,
		      uint32_t length)
{
	if (first_bytes(spin_load64(ctx, request->at), length) != word)
		return false;
	request->at += length;
	return true;
}

SPIN_INLINE void put(const struct spin_context *ctx, struct request *request, uint64_t first,
		     uint64_t second, uint32_t length)
{
	spin_work_store64(ctx, request->pen, first);
	if (length > 8)
		spin_work_store64(ctx, request->pen + 8, second);
	request->pen += length;
}

/* ---- Keys ---- */

SPIN_LOOP_BODY(scan_key_word, ctx, index, struct request *, request)
{
	const uint64_t word = spin_load64(ctx, request->key + request->key_length);
	const uint64_t ends = kv_bytes_equal(word, ' ') | kv_bytes_equal(word, '\r') |
			      kv_bytes_equal(word, '\n') | kv_bytes_equal(word, 0);
	const uint64_t before = ((ends & -ends) >> 7) - 1;

	request->hash = kv_mix(request->hash, word & before);
	request->key_length += (uint32_t)((before & KV_EACH_BYTE(1)) * KV_EACH_BYTE(1) >> 56);
	return ends ? SPIN_BREAK : SPIN_CONTINUE;
}

SPIN_INLINE bool take_key(const struct spin_context *ctx, struct request *request)
{
	request->key = request->at;
	request->key_length = 0;
	request->hash = request->settings.seed;
	spin_loop(ctx, KEY_WORDS, scan_key_word, request);
	request->at += request->key_length;
	return request->key_length - 1 < KV_MAX_KEY && request->at < request->end;
}

SPIN_LOOP_BODY(compare_key_word, ctx, index, struct request *, request)
{
	const uint64_t differences = spin_load64(ctx, request->key + 8 * index) ^
				     spin_work_load64(ctx, request->pen + 8 * index);

	request->is_found = !first_bytes(differences, request->key_length - 8 * index);
	return request->is_found ? SPIN_CONTINUE : SPIN_BREAK;
}

SPIN_LOOP_BODY(put_key_word, ctx, index, struct request *, request)
{
	spin_work_store64(ctx, request->pen + 8 * index,
			  spin_load64(ctx, request->key + 8 * index));
	return SPIN_CONTINUE;
}

SPIN_INLINE void put_key(const struct spin_context *ctx, struct request *request)
{
	spin_loop(ctx, (request->key_length + 7) / 8, put_key_word, request);
	request->pen += request->key_length;
}

/* ---- Numbers. One that is too large ends before a digit, where no caller expects one. ---- */

SPIN_INLINE int add_digit(struct request *request, uint8_t character)
{
	const uint64_t digit = (uint64_t)character - '0';

	if (digit > 9 || request->number > UINT64_MAX / 10 || request->number * 10 + digit < digit)
		return SPIN_BREAK;
	request->number = request->number * 10 + digit;
	request->digits++;
	return SPIN_CONTINUE;
}

SPIN_LOOP_BODY(scan_digit, ctx, index, struct request *, request)
{
	return add_digit(request, spin_load8(ctx, request->at + request->digits));
}

SPIN_LOOP_BODY(scan_stored_digit, ctx, index, struct request *, request)
{
	return add_digit(request, spin_work_load8(ctx, request->pen + request->digits));
}

SPIN_INLINE bool take_number(const struct spin_context *ctx, struct request *request, uint64_t most)
{
	request->number = request->digits = 0;
	spin_loop(ctx, MOST_DIGITS, scan_digit, request);
	request->at += request->digits;
	return request->digits && request->number <= most;
}

/* Reads the number that the value at the pen is. */
SPIN_INLINE bool read_stored_number(const struct spin_context *ctx, struct request *request)
{
	request->number = request->digits = 0;
	spin_loop(ctx, MOST_DIGITS, scan_stored_digit, request);

	const uint8_t next = spin_work_load8(ctx, request->pen + request->digits);

	return request->digits - 1 < request->item.length && (next == ' ' || next == '\r');
}

#define SCRAP_END (SPIN_WORK_SIZE - 32)

SPIN_LOOP_BODY(spell_digit, ctx, index, struct request *, request)
{
	spin_work_store8(ctx, SCRAP_END - ++request->digits, (uint8_t)('0' + request->number % 10));
	request->number /= 10;
	return request->number ? SPIN_CONTINUE : SPIN_BREAK;
}

/* Writes a number at the pen, and anything in the 24 bytes from there that it does not need. */
SPIN_INLINE void put_number(const struct spin_context *ctx, struct request *request,
			    uint64_t number)
{
	request->number = number;
	request->digits = 0;
	spin_loop(ctx, MOST_DIGITS, spell_digit, request);
	for (uint32_t at = 0; at < MOST_DIGITS; at += 8)
		spin_work_store64(ctx, request->pen + at,
				  spin_work_load64(ctx, SCRAP_END - request->digits + at));
	request->pen += request->digits;
}

/* ---- Commands ---- */

SPIN_INLINE bool take_verb(const struct spin_context *ctx, struct request *request)
{
	if (TAKE(ctx, request, "get "))
		request->verb = GET;
	else if (TAKE(ctx, request, "set "))
		request->verb = SET;
	else if (TAKE(ctx, request, "add "))
		request->verb = ADD;
	else if (TAKE(ctx, request, "delete "))
		request->verb = DELETE;
	else if (TAKE(ctx, request, "incr "))
		request->verb = INCR;
	else if (TAKE(ctx, request, "decr "))
		request->verb = DECR;
	else
		return false;
	return true;
}

/* " FLAGS EXPTIME LENGTH" */
SPIN_INLINE bool take_storage(const struct spin_context *ctx, struct request *request)
{
	if (!TAKE(ctx, request, " ") || !take_number(ctx, request, UINT32_MAX) ||
	    !TAKE(ctx, request, " "))
		return false;
	request->flags = (uint32_t)request->number;
	request->time = TAKE(ctx, request, "-") ? -1 : 1;
	if (!take_number(ctx, request, INT32_MAX) || !TAKE(ctx, request, " "))
		return false;
	request->time *= (int32_t)request->number;
	if (!take_number(ctx, request, SPIN_MAX_SEGMENT))
		return false;
	request->length = (uint32_t)request->number;
	return true;
}

/* All that follows the key, but for a get. It leaves `at` at a storage command's data. */
SPIN_INLINE bool take_arguments(const struct spin_context *ctx, struct request *request)
{
	if (request->verb <= ADD && !take_storage(ctx, request))
		return false;
	if (request->verb >= INCR &&
	    (!TAKE(ctx, request, " ") || !take_number(ctx, request, UINT64_MAX)))
		return false;
	request->amount = request->number;
	request->is_quiet = TAKE(ctx, request, " noreply");
	TAKE(ctx, request, " ");
	return TAKE(ctx, request, "\r\n") &&
	       request->at + (request->verb <= ADD ? request->length + 2 : 0) == request->end;
}

#endif
