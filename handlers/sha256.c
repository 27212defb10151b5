/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The 32 bytes of a message's SHA-256 digest (FIPS 180-4). */
#include <spinet/handler.h>

#define BLOCK 64

struct sha {
	union {
		uint8_t bytes[BLOCK];
		uint32_t words[16];
		uint64_t longs[8];
	} block; /* between handlers, the bytes after the last whole block */
	uint32_t hash[8];
	uint64_t length;
};
SPIN_MESSAGE_STATE(struct sha);
SPIN_READS_PAYLOAD;
SPIN_UNIT(BLOCK);
SPIN_EMITS(.extra = 32);

/* The fractions of the square roots, and of the cube roots, of the first primes. */
static const uint32_t first_hash[8] = {
	0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
	0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};

static const uint32_t roots[64] = {
	0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4,
	0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe,
	0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f,
	0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7,
	0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc,
	0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
	0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116,
	0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
	0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
	0xc67178f2,
};

/* BPF cannot rotate. But in two copies of a word, side by side, a shift does. */
SPIN_INLINE uint32_t rotations(uint64_t word, uint32_t first, uint32_t second, uint32_t third)
{
	const uint64_t twice = word << 32 | word;

	return (uint32_t)(twice >> first ^ twice >> second ^ (third ? twice >> third : 0));
}

/* The schedule needs only its last 16 words, so it takes the place of the block. */
SPIN_INLINE void advance_schedule(volatile uint32_t *words)
{
#pragma unroll
	for (uint32_t i = 0; i < 16; i++) {
		const uint32_t old = words[(i + 1) % 16];
		const uint32_t new = words[(i + 14) % 16];

		words[i] += (rotations(old, 7, 18, 0) ^ old >> 3) + words[(i + 9) % 16] +
			    (rotations(new, 17, 19, 0) ^ new >> 10);
	}
}

static __attribute__((noinline)) void absorb(struct sha *sha)
{
	uint32_t *words = sha->block.words;
	uint32_t v[8]; /* a to h, which move down one place in each round */

	__builtin_memcpy(v, sha->hash, sizeof(v));
#pragma unroll
	for (uint32_t i = 0; i < 16; i++)
		words[i] = __builtin_bswap32(words[i]);
#pragma nounroll
	for (uint32_t round = 0; round < 64; round += 16) {
		if (round)
			advance_schedule(words);
#pragma unroll
		for (uint32_t i = 0; i < 16; i++) {
			const uint32_t a = v[-i % 8], b = v[(1 - i) % 8], c = v[(2 - i) % 8];
			const uint32_t e = v[(4 - i) % 8], f = v[(5 - i) % 8], g = v[(6 - i) % 8];
			const uint32_t sum = v[(7 - i) % 8] + rotations(e, 6, 11, 25) +
					     (g ^ (e & (f ^ g))) + roots[round + i] + words[i];

			v[(3 - i) % 8] += sum;
			v[(7 - i) % 8] = sum + rotations(a, 2, 13, 22) + (b ^ ((a ^ b) & (b ^ c)));
		}
	}
	for (uint32_t i = 0; i < 8; i++)
		sha->hash[i] += v[i];
}

SPIN_HEADER_HANDLER(ctx, header)
{
	__builtin_memcpy(spin_message_state(ctx)->hash, first_hash, sizeof(first_hash));
	return SPIN_PROCESS_DATA;
}

SPIN_LOOP_BODY(add_block, ctx, index, uint32_t *, whole)
{
	struct sha *sha = spin_message_state(ctx);

#pragma unroll
	for (uint32_t i = 0; i < BLOCK / 8; i++)
		sha->block.longs[i] = spin_load64(ctx, index * BLOCK + 8 * i);
	if (index < *whole)
		absorb(sha);
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	uint32_t whole = payload->length / BLOCK;

	spin_message_state(ctx)->length += payload->length;
	return spin_loop(ctx, (payload->length + BLOCK - 1) / BLOCK, add_block, &whole);
}

SPIN_LOOP_BODY(pad_byte, ctx, index, struct sha *, sha)
{
	sha->block.bytes[(sha->length + index) % BLOCK] = index ? 0 : 0x80;
	return SPIN_CONTINUE;
}

/* The padding is a one, zeros, and the length in bits, which may need a block of its own. */
SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct sha *sha = spin_message_state(ctx);
	const uint32_t room = BLOCK - sha->length % BLOCK;

	if (completion->status != SPINET_OK)
		return SPIN_SUCCESS;
	spin_loop(ctx, room, pad_byte, sha);
	if (room <= 8) {
		absorb(sha);
		__builtin_memset(&sha->block, 0, BLOCK);
	}
	sha->block.longs[7] = __builtin_bswap64(sha->length * 8);
	absorb(sha);
	for (uint32_t i = 0; i < 8; i++)
		sha->hash[i] = __builtin_bswap32(sha->hash[i]);
	return spin_emit_object(ctx, &sha->hash);
}
