/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A message's CRC-32C (RFC 3720): as four bytes, the highest first, or noted as it passes. */
#include <spinet/handler.h>

struct choices {
	bool pass; /* the output is the message itself */
};
SPIN_CALL_PARAMETERS(struct choices, {});

struct progress {
	uint32_t remainder;
	bool pass;
};
SPIN_MESSAGE_STATE(struct progress);

struct sums {
	uint64_t messages;
	uint32_t last;
};
SPIN_ATTACHMENT_STATE(struct sums);
SPIN_READS_PAYLOAD;
SPIN_EMITS(.per_byte = 1, .extra = 4);

/*
 * remainders[N][byte] is that of the byte with N zero bytes after it. A CRC is linear, so a table
 * is every sum of the remainders of eight bits: x^32, x^33, ... modulo the polynomial.
 */
/* clang-format off */
#define SUMS1(sum, bit)	     sum, (sum) ^ (bit)
#define SUMS2(sum, bit, ...) SUMS1(sum, __VA_ARGS__), SUMS1((sum) ^ (bit), __VA_ARGS__)
#define SUMS3(sum, bit, ...) SUMS2(sum, __VA_ARGS__), SUMS2((sum) ^ (bit), __VA_ARGS__)
#define SUMS4(sum, bit, ...) SUMS3(sum, __VA_ARGS__), SUMS3((sum) ^ (bit), __VA_ARGS__)
#define SUMS5(sum, bit, ...) SUMS4(sum, __VA_ARGS__), SUMS4((sum) ^ (bit), __VA_ARGS__)
#define SUMS6(sum, bit, ...) SUMS5(sum, __VA_ARGS__), SUMS5((sum) ^ (bit), __VA_ARGS__)
#define SUMS7(sum, bit, ...) SUMS6(sum, __VA_ARGS__), SUMS6((sum) ^ (bit), __VA_ARGS__)
#define SUMS8(sum, bit, ...) SUMS7(sum, __VA_ARGS__), SUMS7((sum) ^ (bit), __VA_ARGS__)

static const uint32_t remainders[8][256] = {
	{ SUMS8(0, 0x82f63b78, 0x417b1dbc, 0x20bd8ede, 0x105ec76f,
		   0x8ad958cf, 0xc79a971f, 0xe13b70f7, 0xf26b8303) },
	{ SUMS8(0, 0xfbc3faf9, 0xff17c604, 0x7f8be302, 0x3fc5f181,
		   0x9d14c3b8, 0x4e8a61dc, 0x274530ee, 0x13a29877) },
	{ SUMS8(0, 0x8b277743, 0xc76580d9, 0xe144fb14, 0x70a27d8a,
		   0x38513ec5, 0x9edea41a, 0x4f6f520d, 0xa541927e) },
	{ SUMS8(0, 0x52a0c93f, 0xaba65fe7, 0xd725148b, 0xe964b13d,
		   0xf64463e6, 0x7b2231f3, 0xbf672381, 0xdd45aab8) },
	{ SUMS8(0, 0x6ea2d55c, 0x37516aae, 0x1ba8b557, 0x8f2261d3,
		   0xc5670b91, 0xe045beb0, 0x7022df58, 0x38116fac) },
	{ SUMS8(0, 0x1c08b7d6, 0x0e045beb, 0x85f4168d, 0xc00c303e,
		   0x6006181f, 0xb2f53777, 0xdb8ca0c3, 0xef306b19) },
	{ SUMS8(0, 0xf56e0ef4, 0x7ab7077a, 0x3d5b83bd, 0x9c5bfaa6,
		   0x4e2dfd53, 0xa5e0c5d1, 0xd0065990, 0x68032cc8) },
	{ SUMS8(0, 0x34019664, 0x1a00cb32, 0x0d006599, 0x847609b4,
		   0x423b04da, 0x211d826d, 0x9278fa4e, 0x493c7d27) },
};
/* clang-format on */

SPIN_HEADER_HANDLER(ctx, header)
{
	*spin_message_state(ctx) = (struct progress){ UINT32_MAX, spin_call_parameters(ctx)->pass };
	return SPIN_PROCESS_DATA;
}

SPIN_LOOP_BODY(add_32_bytes, ctx, index, uint32_t *, remainder)
{
#pragma unroll
	for (uint32_t at = 0; at < 32; at += 8) {
		const uint64_t bytes = spin_load64(ctx, 32 * index + at) ^ *remainder;
		uint32_t sum = 0;

#pragma unroll
		for (uint32_t i = 0; i < 8; i++)
			sum ^= remainders[7 - i][bytes >> 8 * i & 0xff];
		*remainder = sum;
	}
	return SPIN_CONTINUE;
}

SPIN_LOOP_BODY(add_byte, ctx, index, uint32_t *, first)
{
	uint32_t *remainder = &spin_message_state(ctx)->remainder;
	const uint64_t byte = (*remainder ^ spin_load32(ctx, *first + index)) & 0xff;

	*remainder = *remainder >> 8 ^ remainders[0][spin_index(byte, 256)];
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct progress *progress = spin_message_state(ctx);
	uint32_t whole = payload->length / 32 * 32;

	spin_loop(ctx, whole / 32, add_32_bytes, &progress->remainder);
	spin_loop(ctx, payload->length % 32, add_byte, &whole);
	return progress->pass ? spin_emit_payload(ctx, 0, payload->length) : SPIN_SUCCESS;
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	const struct progress *progress = spin_message_state(ctx);
	const uint32_t big_endian = __builtin_bswap32(~progress->remainder);

	if (completion->status != SPINET_OK)
		return SPIN_SUCCESS;
	spin_swap(&spin_attachment_state(ctx)->last, ~progress->remainder);
	spin_add(&spin_attachment_state(ctx)->messages, 1);
	return progress->pass ? SPIN_SUCCESS : spin_emit_object(ctx, &big_endian);
}
