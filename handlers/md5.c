/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The 16 bytes of a message's MD5 digest (RFC 1321). UNFIT FOR SECURITY: collisions are easy. */
#include <spinet/handler.h>

#define BLOCK 64

struct md5 {
	union {
		uint8_t bytes[BLOCK];
		uint32_t words[16];
		uint64_t longs[8];
	} block; /* between handlers, the bytes after the last whole block */
	uint32_t hash[4];
	uint64_t length;
};
SPIN_MESSAGE_STATE(struct md5);
SPIN_READS_PAYLOAD;
SPIN_UNIT(BLOCK);
SPIN_EMITS(.extra = 16);

static const uint32_t first_hash[4] = { 0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476 };

/* 2^32 |sin(i + 1)| */
static const uint32_t sines[64] = {
	0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613,
	0xfd469501, 0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193,
	0xa679438e, 0x49b40821, 0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d,
	0x02441453, 0xd8a1e681, 0xe7d3fbc8, 0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed,
	0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a, 0xfffa3942, 0x8771f681, 0x6d9d6122,
	0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70, 0x289b7ec6, 0xeaa127fa,
	0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665, 0xf4292244,
	0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
	0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb,
	0xeb86d391,
};

static const uint8_t shifts[4][4] = {
	{ 7, 12, 17, 22 }, { 5, 9, 14, 20 }, { 4, 11, 16, 23 }, { 6, 10, 15, 21 }
};

/* With `volatile`, each word is loaded where it is needed, and not kept on the stack. */
SPIN_INLINE uint32_t mix(uint32_t i, uint32_t b, uint32_t c, uint32_t d,
			 const volatile uint32_t *words)
{
	if (i < 16)
		return words[i] + (d ^ (b & (c ^ d)));
	if (i < 32)
		return words[(5 * i + 1) % 16] + (c ^ (d & (b ^ c)));
	if (i < 48)
		return words[(3 * i + 5) % 16] + (b ^ c ^ d);
	return words[7 * i % 16] + (c ^ (b | ~d));
}

static __attribute__((noinline)) void absorb(struct md5 *md5)
{
	uint32_t a = md5->hash[0], b = md5->hash[1], c = md5->hash[2], d = md5->hash[3];

#pragma unroll
	for (uint32_t i = 0; i < 64; i++) {
		const uint32_t sum = a + sines[i] + mix(i, b, c, d, md5->block.words);

		a = d;
		d = c;
		c = b;
		b += __builtin_rotateleft32(sum, shifts[i / 16][i % 4]);
	}
	md5->hash[0] += a;
	md5->hash[1] += b;
	md5->hash[2] += c;
	md5->hash[3] += d;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	__builtin_memcpy(spin_message_state(ctx)->hash, first_hash, sizeof(first_hash));
	return SPIN_PROCESS_DATA;
}

SPIN_LOOP_BODY(add_block, ctx, index, uint32_t *, whole)
{
	struct md5 *md5 = spin_message_state(ctx);

#pragma unroll
	for (uint32_t i = 0; i < BLOCK / 8; i++)
		md5->block.longs[i] = spin_load64(ctx, index * BLOCK + 8 * i);
	if (index < *whole)
		absorb(md5);
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	uint32_t whole = payload->length / BLOCK;

	spin_message_state(ctx)->length += payload->length;
	return spin_loop(ctx, (payload->length + BLOCK - 1) / BLOCK, add_block, &whole);
}

SPIN_LOOP_BODY(pad_byte, ctx, index, struct md5 *, md5)
{
	md5->block.bytes[(md5->length + index) % BLOCK] = index ? 0 : 0x80;
	return SPIN_CONTINUE;
}

/* The padding is a one, zeros, and the length in bits, which may need a block of its own. */
SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct md5 *md5 = spin_message_state(ctx);
	const uint32_t room = BLOCK - md5->length % BLOCK;

	if (completion->status != SPINET_OK)
		return SPIN_SUCCESS;
	spin_loop(ctx, room, pad_byte, md5);
	if (room <= 8) {
		absorb(md5);
		__builtin_memset(&md5->block, 0, BLOCK);
	}
	md5->block.longs[7] = md5->length * 8;
	absorb(md5);
	return spin_emit_object(ctx, &md5->hash);
}
