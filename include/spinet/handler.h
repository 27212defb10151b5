/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The handler API: all that a function needs. A function is one C file with up to three handlers.
 *
 * - Header handlers run in sending order on a connection; but that of a receive's own function runs
 *   when its message has matched. Each runs before any payload handler of its message.
 * - The payload handler runs exactly once for each segment (at most once, if the message fails),
 *   in any order and on any CPU, unless the function declares SPIN_IN_ORDER. The function that
 *   places the bytes does not see those that a receive truncates.
 * - The completion handler runs once, after the last payload handler, also for a failed message.
 *
 * A handler cannot wait and is never run again. It has 256 bytes of stack and no C library, and its
 * floating point is the calls of handler/float.h. Calls return SPIN_SUCCESS or SPIN_VIOLATION. A
 * violation fails the message at both ends whatever the handler returns, so a handler need not
 * check.
 */
#ifndef SPINET_HANDLER_H
#define SPINET_HANDLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <spinet/atomic.h>
#include <spinet/element.h>
#include <spinet/handler/abi.h>
#include <spinet/handler/float.h>
#include <spinet/handler/types.h>

/* Older clangs move a table of 4 to 32 bytes out of the section that their BTF lists it in. */
#if defined(__bpf__) && __clang_major__ < 16
#pragma clang section rodata = ".rodata"
#endif

#ifndef __cplusplus
/* Every function records the API that it was built against. */
const uint32_t spin_declared_api __attribute__((weak)) = SPIN_API_VERSION;
#endif

/* ---- Handlers ---- */

/* Returns an enum spin_verdict. Without one, every message gets SPIN_PROCESS_DATA. */
#define SPIN_HEADER_HANDLER(ctx, header) \
	SPIN_DEFINE_HANDLER(spin_header_handler, ctx, struct spin_header, header)

/*
 * Returns SPIN_SUCCESS, SPIN_DROP or an error; on a flow also SPIN_CONSUME, which keeps the
 * datagram from its socket. Without one, every segment is deposited.
 */
#define SPIN_PAYLOAD_HANDLER(ctx, payload) \
	SPIN_DEFINE_HANDLER(spin_payload_handler, ctx, struct spin_payload, payload)

/* Returns SPIN_SUCCESS, or an error that fails the message. */
#define SPIN_COMPLETION_HANDLER(ctx, completion) \
	SPIN_DEFINE_HANDLER(spin_completion_handler, ctx, struct spin_completion, completion)

/* ---- Declarations ---- */

/* A constant that `spinet attach --set NAME=VALUE` may change: an integer, bool or enum. */
#define SPIN_PARAMETER(type, name, initial)   \
	const char spin_parameter_##name = 0; \
	static const volatile type name __attribute__((used)) = (initial)

/* The same for an array: text if its elements are char, hexadecimal digits if uint8_t. */
#define SPIN_ARRAY_PARAMETER(type, name, count, ...) \
	const char spin_parameter_##name = 0;        \
	static const volatile type name[count] __attribute__((used)) = __VA_ARGS__

/*
 * Parameters that each message may set anew, with no new program: a struct, and its initialiser.
 * Only the header handler may read them, by spin_call_parameters(ctx). They are those of the active
 * message, else of its stage, else the function's own, which `--set FIELD=VALUE` changes. A peer
 * may have chosen any bytes.
 */
#define SPIN_CALL_PARAMETERS(type, ...) SPIN_DEFINE_CALL_PARAMETERS(type, __VA_ARGS__)

/* Fields of such a struct: up to `most` bytes, set in hexadecimal. A secret is never shown. */
#define SPIN_BYTES(most)             \
	struct {                     \
		uint32_t length;     \
		uint8_t bytes[most]; \
	}
#define SPIN_SECRET(most)             \
	struct {                      \
		uint32_t length;      \
		uint8_t secret[most]; \
	}

/*
 * State begins as zeros. Each declaration defines its accessor: spin_message_state(ctx),
 * spin_connection_state(ctx), spin_attachment_state(ctx). Handlers on other CPUs share it, so
 * change it with the atomics below.
 */
#define SPIN_MESSAGE_STATE(type)    SPIN_DEFINE_STATE(message, type, SPIN_MAX_MESSAGE_STATE)
#define SPIN_CONNECTION_STATE(type) SPIN_DEFINE_STATE(connection, type, SPIN_MAX_CONNECTION_STATE)
#define SPIN_ATTACHMENT_STATE(type) SPIN_DEFINE_STATE(attachment, type, SPIN_MAX_ATTACHMENT_STATE)

/* One of these gives the payload handler a copy of its segment: see spin_load8(). */
#define SPIN_READS_PAYLOAD   SPIN_DEFINE_PAYLOAD_ACCESS(const uint8_t, SPIN_ACCESS_READ)
#define SPIN_CHANGES_PAYLOAD SPIN_DEFINE_PAYLOAD_ACCESS(uint8_t, SPIN_ACCESS_CHANGE)

/* The payload handlers of a message run one at a time, from its first segment to its last. */
#define SPIN_IN_ORDER const uint32_t spin_declared_order = 1

/* Every segment but a message's last is a multiple of this many bytes. */
#define SPIN_UNIT(bytes)                                                                       \
	_Static_assert((bytes) >= 1 && (bytes) <= SPIN_MAX_UNIT, "a unit is 1 to 1024 bytes"); \
	const uint32_t spin_declared_unit = (bytes)

/*
 * The most sends (forward, reply, send, put, get) and events of one run of each handler, which the
 * runtime reserves beforehand: SPIN_MOST_SENDS(.header = 2, .completion = 1).
 */
#define SPIN_MOST_SENDS(...)  const struct spin_most spin_declared_sends = { __VA_ARGS__ }
#define SPIN_MOST_EVENTS(...) const struct spin_most spin_declared_events = { __VA_ARGS__ }

/*
 * The function's output is what it emits, of any length, and it neither deposits nor forwards. One
 * run emits at most SPIN_EMITS(.per_byte = 2, .extra = 64). This implies SPIN_IN_ORDER.
 */
#define SPIN_EMITS(...) const struct spin_emission spin_declared_emission = { __VA_ARGS__ }

/* ---- The message ---- */

/*
 * Fails the message with SPINET_BAD_PARAMETER, SPINET_BAD_LENGTH, SPINET_BAD_DATA or
 * SPINET_REPEATED.
 */
SPIN_INLINE int spin_fail(const struct spin_context *ctx, enum spinet_status status)
{
	(void)spin_call_fail(ctx->frame, status);
	return SPIN_FAIL;
}

/* The header of the message at hand, in any handler. */
SPIN_INLINE const struct spin_header *spin_header(const struct spin_context *ctx)
{
	return ctx->header;
}

/* Header handler: copies bytes of the header data, from `offset`, into *object. */
#define spin_header_data(ctx, offset, object) \
	__builtin_memcpy((object), spin_header_data_at((ctx), (offset)), SPIN_SIZE_OF(object))

/* Header handler: the reverse. Branches carry the header data as the handler has left it. */
#define spin_set_header_data(ctx, offset, object)                                   \
	__builtin_memcpy((uint8_t *)spin_header_data_at((ctx), (offset)), (object), \
			 SPIN_SIZE_OF(object))

/*
 * Header handler: takes the oldest posted receive that matches `tag`, and says whether there was
 * one. If not, return SPIN_PENDING to wait for one, under this tag. A handler that never calls this
 * gets both steps done for it, with the message's own tag.
 */
SPIN_INLINE bool spin_match(const struct spin_context *ctx, uint64_t tag)
{
	return spin_call_match(ctx->frame, tag) > 0;
}

/*
 * The payload, by offset in the segment, in the CPU's byte order. Bytes past its length read as
 * anything. What is stored is what later deposits and forwards carry.
 */
#define spin_load8(ctx, offset)		 SPIN_LOAD(uint8_t, ctx, offset)
#define spin_load16(ctx, offset)	 SPIN_LOAD(uint16_t, ctx, offset)
#define spin_load32(ctx, offset)	 SPIN_LOAD(uint32_t, ctx, offset)
#define spin_load64(ctx, offset)	 SPIN_LOAD(uint64_t, ctx, offset)
#define spin_store8(ctx, offset, value)	 SPIN_STORE(uint8_t, ctx, offset, value)
#define spin_store16(ctx, offset, value) SPIN_STORE(uint16_t, ctx, offset, value)
#define spin_store32(ctx, offset, value) SPIN_STORE(uint32_t, ctx, offset, value)
#define spin_store64(ctx, offset, value) SPIN_STORE(uint64_t, ctx, offset, value)

/*
 * A pointer to item `index` of the payload, taken as an array of `type`, whose size is a power of
 * two. That bounds one index for a whole struct of words, where each load or store bounds its own.
 */
#define spin_item(ctx, type, index) SPIN_ITEM(type, ctx, index)

#define spin_load_float(ctx, offset)	      spin_float_from_bits(spin_load32(ctx, offset))
#define spin_load_double(ctx, offset)	      spin_double_from_bits(spin_load64(ctx, offset))
#define spin_store_float(ctx, offset, value)  spin_store32(ctx, offset, spin_float_to_bits(value))
#define spin_store_double(ctx, offset, value) spin_store64(ctx, offset, spin_double_to_bits(value))

/* ---- Regions: SPIN_RECEIVE, SPIN_ARGUMENT, or a number that the application opened ---- */

/* The bytes in a region, or 0 if there is no such region. */
SPIN_INLINE uint64_t spin_region_size(const struct spin_context *ctx, uint32_t region)
{
	return spin_call_region_size(ctx->frame, region);
}

/* Payload handler: copies `length` bytes of the segment, from `from`, to `offset` in a region. */
SPIN_INLINE int spin_copy_out(const struct spin_context *ctx, uint32_t region, uint64_t offset,
			      uint32_t from, uint32_t length)
{
	return spin_call_copy_out(ctx->frame, region, offset, from, length);
}

/*
 * Payload handler: spin_copy_out() to SPIN_RECEIVE. Where the output goes on (to a directory entry,
 * to the receive's own function, through a streaming receive), bytes must keep their place in the
 * message: `offset` is payload->offset + from.
 */
SPIN_INLINE int spin_deposit(const struct spin_context *ctx, uint64_t offset, uint32_t from,
			     uint32_t length)
{
	return spin_copy_out(ctx, SPIN_RECEIVE, offset, from, length);
}

/* Payload handler, with SPIN_CHANGES_PAYLOAD: copies from a region over the segment, at `to`. */
SPIN_INLINE int spin_copy_in(const struct spin_context *ctx, uint32_t region, uint64_t offset,
			     uint32_t to, uint32_t length)
{
	return spin_call_copy_in(ctx->frame, region, offset, to, length);
}

/* Payload handler: spreads bytes of the segment over equal blocks. */
SPIN_INLINE int spin_scatter(const struct spin_context *ctx, uint32_t region,
			     const struct spin_blocks *blocks)
{
	ctx->arguments->blocks = *blocks;
	return spin_call_scatter(ctx->frame, region);
}

/* Payload handler, with SPIN_CHANGES_PAYLOAD: collects equal blocks into the segment. */
SPIN_INLINE int spin_gather(const struct spin_context *ctx, uint32_t region,
			    const struct spin_blocks *blocks)
{
	ctx->arguments->blocks = *blocks;
	return spin_call_gather(ctx->frame, region);
}

/* The same two for blocks that a table lists. Those before a bad entry have been moved. */
SPIN_INLINE int spin_scatter_list(const struct spin_context *ctx, uint32_t region,
				  const struct spin_list *list)
{
	ctx->arguments->list = *list;
	return spin_call_scatter_list(ctx->frame, region);
}

SPIN_INLINE int spin_gather_list(const struct spin_context *ctx, uint32_t region,
				 const struct spin_list *list)
{
	ctx->arguments->list = *list;
	return spin_call_gather_list(ctx->frame, region);
}

/*
 * Payload handler: combines `length` bytes of the segment, from `from`, into those at `offset` in a
 * region that it may read and write. Each element changes in one step, as other accumulates and
 * the atomics on regions see it. The target must be aligned to the element's size, or the message
 * fails with SPINET_MISALIGNED. A refused call changes nothing.
 */
SPIN_INLINE int spin_accumulate(const struct spin_context *ctx, uint32_t region, uint64_t offset,
				uint32_t from, uint32_t length, enum spinet_operator operation,
				enum spinet_element element)
{
	ctx->arguments->combination = (struct spinet_combination){ operation, element };
	return spin_call_accumulate(ctx->frame, region, offset, from, length);
}

/* Copies one object of up to SPIN_MAX_OBJECT bytes. After a violation *object is zeros. */
#define spin_read(ctx, region, offset, object)                                                  \
	({                                                                                      \
		const int spin_result =                                                         \
			spin_call_read((ctx)->frame, (region), (offset), SPIN_SIZE_OF(object)); \
		__builtin_memcpy((object), (ctx)->arguments->object_bytes, sizeof(*(object)));  \
		spin_result;                                                                    \
	})
#define spin_write(ctx, region, offset, object) \
	spin_call_write((ctx)->frame, (region), (offset), SPIN_PASS_OBJECT(ctx, object))

/*
 * ---- The work area ----
 * SPIN_WORK_SIZE bytes that are a handler's own while it runs, for what its stack cannot hold. At
 * first they are anything, even another message's: send or place only what you have put there.
 */

#define spin_work_load8(ctx, offset)	      SPIN_WORK_LOAD(uint8_t, ctx, offset)
#define spin_work_load16(ctx, offset)	      SPIN_WORK_LOAD(uint16_t, ctx, offset)
#define spin_work_load32(ctx, offset)	      SPIN_WORK_LOAD(uint32_t, ctx, offset)
#define spin_work_load64(ctx, offset)	      SPIN_WORK_LOAD(uint64_t, ctx, offset)
#define spin_work_store8(ctx, offset, value)  SPIN_WORK_STORE(uint8_t, ctx, offset, value)
#define spin_work_store16(ctx, offset, value) SPIN_WORK_STORE(uint16_t, ctx, offset, value)
#define spin_work_store32(ctx, offset, value) SPIN_WORK_STORE(uint32_t, ctx, offset, value)
#define spin_work_store64(ctx, offset, value) SPIN_WORK_STORE(uint64_t, ctx, offset, value)

#define spin_work_item(ctx, type, index) ((type *)spin_work_at((ctx), SPIN_ITEM_AT(type, index)))

/* Copies `length` bytes from `offset` in a region to the work area, at `to`. */
SPIN_INLINE int spin_fetch(const struct spin_context *ctx, uint32_t region, uint64_t offset,
			   uint32_t to, uint32_t length)
{
	return spin_call_fetch(ctx->frame, region, offset, to, length);
}

/* Copies `length` bytes of the work area, from `from`, to `offset` in a region. */
SPIN_INLINE int spin_place(const struct spin_context *ctx, uint32_t region, uint64_t offset,
			   uint32_t from, uint32_t length)
{
	return spin_call_place(ctx->frame, region, offset, from, length);
}

/*
 * ---- Emitting: in the payload and completion handlers of a function with SPIN_EMITS ----
 * Each call appends to the output: bytes of the work area, bytes of the segment, or an object.
 */

SPIN_INLINE int spin_emit(const struct spin_context *ctx, uint32_t from, uint32_t length)
{
	return spin_call_emit(ctx->frame, SPIN_FROM_WORK, from, length);
}

#define spin_emit_payload(ctx, from, length) \
	spin_call_emit((ctx)->frame, SPIN_FROM_PAYLOAD, (from), (length))
#define spin_emit_object(ctx, object) \
	spin_call_emit((ctx)->frame, SPIN_FROM_OBJECT, 0, SPIN_PASS_OBJECT(ctx, object))

/* ---- Atomics. Each returns the old value, and orders the accesses around it. ---- */

/* On a 32- or 64-bit field of state. */
#define spin_add(field, value)	__sync_fetch_and_add((field), (value))
#define spin_and(field, value)	__sync_fetch_and_and((field), (value))
#define spin_or(field, value)	__sync_fetch_and_or((field), (value))
#define spin_xor(field, value)	__sync_fetch_and_xor((field), (value))
#define spin_swap(field, value) __sync_lock_test_and_set((field), (value))
#define spin_compare_swap(field, expected, value) \
	__sync_val_compare_and_swap((field), (expected), (value))

/* On an aligned word of a region. After a violation the result is 0. */
SPIN_INLINE uint64_t spin_region_atomic(const struct spin_context *ctx, uint32_t region,
					uint64_t offset, const struct spinet_atomic *atomic)
{
	ctx->arguments->atomic = *atomic;
	return spin_call_atomic(ctx->frame, region, offset);
}

/* The common case: adds to a 64-bit word of a region. */
SPIN_INLINE uint64_t spin_region_add(const struct spin_context *ctx, uint32_t region,
				     uint64_t offset, uint64_t value)
{
	const struct spinet_atomic add = { .operation = SPINET_ATOMIC_ADD,
					   .bytes = 8,
					   .value = value };

	return spin_region_atomic(ctx, region, offset, &add);
}

/*
 * ---- Sending ----
 * `to` is an address or SPIN_SENDER. Messages leave when the handler has returned, as reliably as
 * an application's; the node connects where it must. Declare them with SPIN_MOST_SENDS.
 */

/*
 * Header handler: passes the whole message on, each segment as soon as this function's payload
 * handler has seen it. A dropped segment goes as zeros. The origin hears "delivered" only when the
 * copy is delivered too. On a flow, SPIN_SENDER answers with the datagram.
 */
SPIN_INLINE int spin_forward(const struct spin_context *ctx, const struct spin_address *to,
			     uint64_t tag)
{
	spin_begin_intent(ctx, SPIN_INTENT_FORWARD, to)->tag = tag;
	return spin_call_send(ctx->frame);
}

/*
 * Header handler: spin_forward() to the head of a subtree. The copy keeps the message's tag, names
 * the function that the message named, and carries a part of the header data.
 */
SPIN_INLINE int spin_forward_branch(const struct spin_context *ctx, const struct spin_address *to,
				    const struct spin_branch *branch)
{
	spin_begin_intent(ctx, SPIN_INTENT_BRANCH, to)->branch = *branch;
	return spin_call_send(ctx->frame);
}

/* Sends *object, of up to SPIN_MAX_OBJECT bytes, as a message. On a flow, a reply is a datagram. */
#define spin_send(ctx, to, tag, object) \
	spin_send_object((ctx), (to), (tag), SPIN_PASS_OBJECT(ctx, object))
#define spin_reply(ctx, tag, object) spin_send((ctx), SPIN_SENDER, (tag), (object))

/* Sends `length` bytes of the work area, from `from`, as the handler leaves them. */
SPIN_INLINE int spin_send_work(const struct spin_context *ctx, const struct spin_address *to,
			       uint64_t tag, uint32_t from, uint32_t length)
{
	struct spin_intent *intent = spin_begin_intent(ctx, SPIN_INTENT_SEND_WORK, to);

	intent->tag = tag;
	intent->work.from = from;
	intent->work.length = length;
	return spin_call_send(ctx->frame);
}
#define spin_reply_work(ctx, tag, from, length) \
	spin_send_work((ctx), SPIN_SENDER, (tag), (from), (length))

/* Writes from a region of this endpoint into a peer's, which must allow SPINET_REMOTE_WRITE. */
SPIN_INLINE int spin_put(const struct spin_context *ctx, const struct spin_address *to,
			 const struct spin_transfer *transfer)
{
	spin_begin_intent(ctx, SPIN_INTENT_PUT, to)->transfer = *transfer;
	return spin_call_send(ctx->frame);
}

/*
 * Reads from a peer's region, which must allow SPINET_REMOTE_READ, into one of this endpoint that
 * allows SPINET_WRITE.
 */
SPIN_INLINE int spin_get(const struct spin_context *ctx, const struct spin_address *from,
			 const struct spin_transfer *transfer)
{
	spin_begin_intent(ctx, SPIN_INTENT_GET, from)->transfer = *transfer;
	return spin_call_send(ctx->frame);
}

/* ---- Telling the application. Both do nothing while the endpoint has none. ---- */

/* Adds to one of the endpoint's counters, 1 to 255. */
SPIN_INLINE int spin_count(const struct spin_context *ctx, uint32_t counter, uint64_t amount)
{
	return spin_call_count(ctx->frame, counter, amount);
}

/* Posts a SPINET_EVENT_HANDLER event. Declare it with SPIN_MOST_EVENTS. */
SPIN_INLINE int spin_post_event(const struct spin_context *ctx, uint64_t tag, uint64_t value)
{
	return spin_call_event(ctx->frame, tag, value);
}

/* ---- Loops, time and tracing ---- */

/*
 * A `for` loop needs a small constant bound. Any other loop is a body, which returns SPIN_CONTINUE
 * or SPIN_BREAK, and a call that runs it for index 0 to count - 1 (SPIN_MAX_LOOP at most):
 *
 *	SPIN_LOOP_BODY(add_byte, ctx, index, uint64_t *, sum) { ... }
 *	spin_loop(ctx, payload->length, add_byte, &sum);
 */
#define SPIN_LOOP_BODY(name, ctx, index, data_type, data) \
	SPIN_DEFINE_LOOP_BODY(name, ctx, index, data_type, data)
#define spin_loop(ctx, count, body, data)          \
	spin_run_loop((ctx), (count), body##_step, \
		      spin_loop_data((ctx), (data), SPIN_INTEGER_SIZE(data)))

/*
 * `value`, as one that the verifier knows nothing about. If a loop's data is a struct or an array,
 * start each sum or counter in it from this, or the verifier follows it turn by turn and gives up.
 */
SPIN_INLINE uint64_t spin_unknown(const struct spin_context *ctx, uint64_t value)
{
	return spin_through_map(ctx, value);
}

/* `index` if it is below `count`, else count - 1: an array index that the verifier accepts. */
SPIN_INLINE uint64_t spin_index(uint64_t index, uint64_t count)
{
	SPIN_OPAQUE(index);
	if (index >= count)
		index = count - 1;
	SPIN_OPAQUE(index);
	return index;
}

/* Nanoseconds on this host's CLOCK_MONOTONIC. */
SPIN_INLINE uint64_t spin_clock(const struct spin_context *ctx)
{
	return spin_call_clock(ctx->frame);
}

/*
 * Keeps a line for `spinet trace`. The format is a string literal of up to 63 bytes, in which %u,
 * %d and %x stand for up to four integers of any width.
 */
#define spin_trace(ctx, ...) SPIN_TRACE(ctx, __VA_ARGS__, 0, 0, 0, 0, 0)

#endif
