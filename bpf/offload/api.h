/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The handler API as a NIC has it. This is read before a function's source, and everything is
 * inlined, so the context and the arguments dissolve into registers. What a NIC cannot do calls an
 * undefined function; if the compiler cannot rule such a call out, the loader reports it by name.
 */
#ifndef SPINET_BPF_OFFLOAD_API_H
#define SPINET_BPF_OFFLOAD_API_H

#include <spinet/handler.h>

#include "../../include/internal/offload.h"
#include "blur.h"

enum spin_nic_phase {
	SPIN_NIC_HEADER,
	SPIN_NIC_PAYLOAD,
	SPIN_NIC_COMPLETION,
};

/* A context's `frame` is one of these. */
struct spin_nic_run {
	struct spin_nic_datagram *datagram;
	struct spin_arguments *arguments;
	uint8_t *payload;
	const uint8_t *frame_end;
	uint64_t unknown; /* to the verifier */
	uint64_t change;
	uint32_t length;
	uint32_t phase;
	uint32_t fate;
	uint32_t status;
	bool may_send;
};

SPIN_INLINE struct spin_nic_run *spin_nic_run_of(struct xdp_md *frame)
{
	return (struct spin_nic_run *)frame;
}

SPIN_INLINE int spin_nic_violation(struct spin_nic_run *run)
{
	if (run->status == SPINET_OK)
		run->status = SPINET_VIOLATION;
	return SPIN_VIOLATION;
}

/* ---- The calls ---- */

#define SPIN_NIC_CALL extern inline __attribute__((gnu_inline, always_inline))

/* The result is unknown, so that the code after the call is compiled and checked too. */
__attribute__((nomerge)) int spin_nic_lacks_regions(void), spin_nic_lacks_peers(void),
	spin_nic_lacks_room(void), spin_nic_lacks_application(void), spin_nic_lacks_clock(void),
	spin_nic_lacks_trace(void), spin_nic_lacks_floats(void), spin_nic_lacks_pipelines(void),
	spin_nic_lacks_work(void);

#define SPIN_NIC_LACKS(what, type, name, ...)            \
	SPIN_NIC_CALL type spin_call_##name(__VA_ARGS__) \
	{                                                \
		return (type)spin_nic_lacks_##what();    \
	}

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"
#pragma clang diagnostic ignored "-Wstatic-in-inline"

SPIN_NIC_LACKS(regions, int, copy_in, struct xdp_md *frame, uint32_t region, uint64_t offset,
	       uint32_t to, uint32_t length)
SPIN_NIC_LACKS(regions, int, accumulate, struct xdp_md *frame, uint32_t region, uint64_t offset,
	       uint32_t from, uint32_t length)
SPIN_NIC_LACKS(regions, int, scatter, struct xdp_md *frame, uint32_t region)
SPIN_NIC_LACKS(regions, int, gather, struct xdp_md *frame, uint32_t region)
SPIN_NIC_LACKS(regions, int, scatter_list, struct xdp_md *frame, uint32_t region)
SPIN_NIC_LACKS(regions, int, gather_list, struct xdp_md *frame, uint32_t region)
SPIN_NIC_LACKS(regions, int, fetch, struct xdp_md *frame, uint32_t region, uint64_t offset,
	       uint32_t to, uint32_t length)
SPIN_NIC_LACKS(regions, int, place, struct xdp_md *frame, uint32_t region, uint64_t offset,
	       uint32_t from, uint32_t length)
SPIN_NIC_LACKS(regions, int, read, struct xdp_md *frame, uint32_t region, uint64_t offset,
	       uint32_t size)
SPIN_NIC_LACKS(regions, int, write, struct xdp_md *frame, uint32_t region, uint64_t offset,
	       uint32_t size)
SPIN_NIC_LACKS(regions, uint64_t, atomic, struct xdp_md *frame, uint32_t region, uint64_t offset)
SPIN_NIC_LACKS(pipelines, int, emit, struct xdp_md *frame, uint32_t source, uint32_t from,
	       uint32_t length)
SPIN_NIC_LACKS(pipelines, int, has_parameters, struct xdp_md *frame)
SPIN_NIC_LACKS(application, int, count, struct xdp_md *frame, uint32_t counter, uint64_t amount)
SPIN_NIC_LACKS(application, int, event, struct xdp_md *frame, uint64_t tag, uint64_t value)
SPIN_NIC_LACKS(clock, uint64_t, clock, struct xdp_md *frame)
SPIN_NIC_LACKS(trace, int, trace, struct xdp_md *frame)
SPIN_NIC_LACKS(floats, uint64_t, binary32, struct xdp_md *frame, uint32_t operation, uint64_t a,
	       uint64_t b)
SPIN_NIC_LACKS(floats, uint64_t, binary64, struct xdp_md *frame, uint32_t operation, uint64_t a,
	       uint64_t b)

/* The rest do what bpf/api/ does on a flow. */

SPIN_NIC_CALL int spin_call_violation(struct xdp_md *frame)
{
	return spin_nic_violation(spin_nic_run_of(frame));
}

SPIN_NIC_CALL int spin_call_fail(struct xdp_md *frame, uint32_t status)
{
	struct spin_nic_run *run = spin_nic_run_of(frame);

	if (run->status == SPINET_OK)
		run->status = (status >= SPINET_BAD_PARAMETER && status <= SPINET_BAD_DATA) ||
					      status == SPINET_REPEATED ?
				      status :
				      SPINET_HANDLER_FAILED;
	return SPIN_FAIL;
}

SPIN_NIC_CALL int spin_call_match(struct xdp_md *frame, uint64_t tag)
{
	struct spin_nic_run *run = spin_nic_run_of(frame);

	return run->phase == SPIN_NIC_HEADER ? true : spin_nic_violation(run);
}

SPIN_NIC_CALL uint64_t spin_call_region_size(struct xdp_md *frame, uint32_t region)
{
	return 0;
}

/* The datagram goes on to its socket as it is, so a deposit only has to be one that could. */
SPIN_NIC_CALL int spin_call_copy_out(struct xdp_md *frame, uint32_t region, uint64_t offset,
				     uint32_t from, uint32_t length)
{
	struct spin_nic_run *run = spin_nic_run_of(frame);

	if (region != SPIN_RECEIVE)
		return spin_nic_lacks_regions();
	if (run->status != SPINET_OK || run->phase != SPIN_NIC_PAYLOAD || from > run->length ||
	    length > run->length - from || (length && offset != from))
		return spin_nic_violation(run);
	return SPIN_SUCCESS;
}

SPIN_INLINE void spin_nic_keep_reply(struct spin_nic_run *run, uint32_t size)
{
	run->datagram->reply_length = size;
#pragma unroll
	for (uint32_t at = 0; at < SPIN_NIC_MAX_REPLY; at += 8) {
		uint64_t word = 0;

		if (at < size)
			__builtin_memcpy(&word, run->arguments->object_bytes + at, 8);
		if (at < size && size - at < 8)
			word &= (UINT64_C(1) << 8 * (size - at)) - 1;
		run->datagram->reply[at / 8] = word;
	}
}

SPIN_NIC_CALL int spin_call_send(struct xdp_md *frame)
{
	struct spin_nic_run *run = spin_nic_run_of(frame);
	const struct spin_intent *intent = &run->arguments->intent;
	const bool replies = intent->kind == SPIN_INTENT_SEND;

	if (intent->kind == SPIN_INTENT_PUT || intent->kind == SPIN_INTENT_GET)
		return spin_nic_lacks_regions();
	if (intent->kind == SPIN_INTENT_BRANCH || !intent->to_sender)
		return spin_nic_lacks_peers();
	if (intent->kind == SPIN_INTENT_SEND_WORK)
		return spin_nic_lacks_work();
	if (replies && intent->object_size > SPIN_NIC_MAX_REPLY)
		return spin_nic_lacks_room();
	/* A datagram has one frame to be answered with. */
	if (run->status != SPINET_OK || !run->may_send || run->fate != SPIN_NIC_PASSED ||
	    (!replies && run->phase != SPIN_NIC_HEADER))
		return spin_nic_violation(run);
	if (replies)
		spin_nic_keep_reply(run, intent->object_size);
	run->fate = replies ? SPIN_NIC_REPLIED : SPIN_NIC_ANSWERED;
	return SPIN_SUCCESS;
}

#pragma clang diagnostic pop

/* ---- The payload is the frame itself: a NIC has no room for a copy. ---- */

SPIN_INLINE uint8_t *spin_nic_payload_at(const struct spin_nic_run *run, uint64_t offset)
{
	uint8_t *bytes = run->payload;

	bytes += __builtin_constant_p(offset) ? offset & (SPIN_MAX_SEGMENT - 1) :
						spin_payload_offset(offset);
	/* Each access must start from the very pointer that was compared with the frame's end. */
	SPIN_OPAQUE(bytes);
	return bytes;
}

SPIN_INLINE uint64_t spin_nic_word(const uint8_t *bytes, const uint32_t size)
{
	if (size == 1)
		return *bytes;
	if (size == 2)
		return *(const uint16_t SPIN_PAYLOAD_WORD *)bytes;
	if (size == 4)
		return *(const uint32_t SPIN_PAYLOAD_WORD *)bytes;
	return *(const uint64_t SPIN_PAYLOAD_WORD *)bytes;
}

/* A word may reach past the frame's end, and its first bytes must be right all the same. */
SPIN_INLINE uint64_t spin_nic_load(const struct spin_nic_run *run, uint64_t offset,
				   const uint32_t size)
{
	const uint8_t *bytes = spin_nic_payload_at(run, offset);
	uint64_t word = 0;

	if (bytes + size <= run->frame_end)
		return spin_nic_word(bytes, size);
#pragma unroll
	for (uint32_t i = 0; i + 1 < size; i++) {
		if (bytes + i + 1 > run->frame_end)
			break;
		word |= (uint64_t)bytes[i] << 8 * i;
	}
	return word;
}

/* Each way to load gives other bounds, so a loop that sums would be verified along all of them. */
SPIN_INLINE uint64_t spin_nic_load_blurred(const struct spin_nic_run *run, uint64_t offset,
					   const uint32_t size)
{
	return spin_nic_blur(spin_nic_load(run, offset, size), run->unknown);
}

SPIN_INLINE void spin_nic_store(struct spin_nic_run *run, uint64_t offset, const uint32_t size,
				uint64_t word)
{
	uint8_t *bytes = spin_nic_payload_at(run, offset);
	const uint64_t at = offset & (SPIN_MAX_SEGMENT - 1);

#pragma unroll
	for (uint32_t i = 0; i < size; i++) {
		const uint8_t byte = (uint8_t)(word >> 8 * i);
		const uint32_t shift = 8 * ((at + i) & 1);

		if (run->phase != SPIN_NIC_PAYLOAD || at + i >= run->length ||
		    bytes + i + 1 > run->frame_end)
			break;
		run->change +=
			((uint32_t)byte << shift) + (UINT16_MAX - ((uint32_t)bytes[i] << shift));
		bytes[i] = byte;
	}
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

#undef SPIN_LOAD
#define SPIN_LOAD(type, ctx, offset) \
	((type)spin_nic_load_blurred(spin_nic_run_of((ctx)->frame), (offset), sizeof(type)))

#undef SPIN_STORE
#define SPIN_STORE(type, ctx, offset, value) \
	spin_nic_store(spin_nic_run_of((ctx)->frame), (offset), sizeof(type), (type)(value))

#undef SPIN_WORK_LOAD
#define SPIN_WORK_LOAD(type, ctx, offset) ((void)(ctx), (void)(offset), (type)spin_nic_lacks_work())

#undef SPIN_WORK_STORE
#define SPIN_WORK_STORE(type, ctx, offset, value) \
	((void)(ctx), (void)(offset), (void)(value), (void)spin_nic_lacks_work())

/* A datagram has none. */
#undef spin_header_data
#define spin_header_data(ctx, offset, object) \
	((void)(ctx), (void)(offset), __builtin_memset((object), 0, sizeof(*(object))))

/* ---- Parameters: a NIC has no global data, so the loader defines each value. ---- */

#undef SPIN_PARAMETER
#define SPIN_PARAMETER(type, name, initial) static const type name = (type)SPIN_NIC_VALUE_##name

#undef SPIN_ARRAY_PARAMETER
#define SPIN_ARRAY_PARAMETER(type, name, count, ...) \
	static const type name[count] = { SPIN_NIC_VALUE_##name }

/* ---- Atomics. Message state is on the stack, which is nobody else's and takes none. ---- */

#define SPIN_NIC_ATOMIC(field, value, result, atomic)                                        \
	({                                                                                   \
		__auto_type const spin_field = (field);                                      \
		const __typeof__(*spin_field) spin_value = (__typeof__(*spin_field))(value); \
		__typeof__(*spin_field) spin_old;                                            \
		if (__builtin_object_size(spin_field, 0) != SIZE_MAX) {                      \
			spin_old = *spin_field;                                              \
			*spin_field = (result);                                              \
		} else {                                                                     \
			spin_old = (atomic);                                                 \
		}                                                                            \
		spin_old;                                                                    \
	})

/* Only if it is relaxed does every clang leave out the fetch of a value that is not used. */
#define SPIN_NIC_COMBINE(field, value, operator, name)              \
	SPIN_NIC_ATOMIC(field, value, spin_old operator spin_value, \
			__atomic_fetch_##name(spin_field, spin_value, __ATOMIC_RELAXED))

#undef spin_add
#undef spin_and
#undef spin_or
#undef spin_xor
#undef spin_swap
#undef spin_compare_swap
#define spin_add(field, value) SPIN_NIC_COMBINE(field, value, +, add)
#define spin_and(field, value) SPIN_NIC_COMBINE(field, value, &, and)
#define spin_or(field, value)  SPIN_NIC_COMBINE(field, value, |, or)
#define spin_xor(field, value) SPIN_NIC_COMBINE(field, value, ^, xor)
#define spin_swap(field, value) \
	SPIN_NIC_ATOMIC(field, value, spin_value, __sync_lock_test_and_set(spin_field, spin_value))
#define spin_compare_swap(field, expected, value)                                     \
	SPIN_NIC_ATOMIC(field, value, spin_old == (expected) ? spin_value : spin_old, \
			__sync_val_compare_and_swap(spin_field, (expected), spin_value))

/* ---- Loops: with no bpf_loop, the verifier follows every turn. ---- */

SPIN_INLINE uint64_t spin_nic_unknown(uint64_t value)
{
	SPIN_OPAQUE(value);
	return value;
}

#define spin_unknown(ctx, value) ((void)(ctx), spin_nic_unknown(value))

#undef spin_loop
#define spin_loop(ctx, count, body, data)                                                \
	({                                                                               \
		const uint32_t spin_turns = (uint32_t)(count);                           \
		__auto_type const spin_data = (data);                                    \
		int spin_result = SPIN_SUCCESS;                                          \
		if (spin_turns > SPIN_MAX_LOOP)                                          \
			spin_result = spin_call_violation((ctx)->frame);                 \
		for (uint32_t spin_turn = 0; !spin_result && spin_turn < spin_turns &&   \
					     !body((ctx), spin_turn, (void *)spin_data); \
		     spin_turn++)                                                        \
			;                                                                \
		spin_result;                                                             \
	})

#undef SPIN_DEFINE_HANDLER
#define SPIN_DEFINE_HANDLER(symbol, ctx, type, argument)                            \
	SPIN_INLINE int symbol##_on_nic(const struct spin_context *ctx SPIN_UNUSED, \
					const type *argument SPIN_UNUSED)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
