/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * ChaCha20 (RFC 8439), which hides a message but does not authenticate it. No two messages may have
 * the same key and nonce. Each block has a number of its own, so segments may come in any order.
 */
#include <spinet/handler.h>

#define BLOCK	64
#define COUNTER 12 /* the word of the input that numbers the blocks */

struct choices {
	SPIN_SECRET(32) key;
	SPIN_BYTES(12) nonce;
	uint32_t counter; /* of the first block */
	enum {
		ENCRYPT,
		DECRYPT
	} mode;		   /* both are the same */
	bool tag_in_nonce; /* exclusive-or the tag into its last 8 bytes, as a big-endian number */
};
SPIN_CALL_PARAMETERS(struct choices, { .nonce.length = 12 });

struct input {
	uint32_t words[16];
};
SPIN_MESSAGE_STATE(struct input);
SPIN_CHANGES_PAYLOAD;
SPIN_UNIT(BLOCK);

/* Past that, the counter would come round, and the key stream repeat. */
SPIN_INLINE bool fits(const struct input *input, uint64_t length)
{
	return length <= ((1ULL << 32) - input->words[COUNTER]) * BLOCK;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	const struct choices *given = spin_call_parameters(ctx);
	struct input *input = spin_message_state(ctx);
	const uint64_t tag = given->tag_in_nonce ? __builtin_bswap64(header->tag) : 0;

	if (given->key.length != 32 || given->nonce.length != 12 || given->mode > DECRYPT)
		return spin_fail(ctx, SPINET_BAD_PARAMETER);
	__builtin_memcpy(&input->words[0], "expand 32-byte k", 16);
	__builtin_memcpy(&input->words[4], given->key.secret, 32);
	input->words[COUNTER] = given->counter;
	__builtin_memcpy(&input->words[13], given->nonce.bytes, 12);
	input->words[14] ^= (uint32_t)tag;
	input->words[15] ^= (uint32_t)(tag >> 32);
	if (header->length != SPIN_UNKNOWN_LENGTH && !fits(input, header->length))
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	return SPIN_PROCESS_DATA;
}

/* With `volatile`, the words stay in 64 bytes of the stack. BPF has too few registers for them. */
SPIN_INLINE void quarter_round(volatile uint32_t *x, uint32_t i, uint32_t j, uint32_t k, uint32_t l)
{
	uint32_t a = x[i], b = x[j], c = x[k], d = x[l];

	a += b;
	d = __builtin_rotateleft32(d ^ a, 16);
	c += d;
	b = __builtin_rotateleft32(b ^ c, 12);
	x[i] = a += b;
	x[l] = d = __builtin_rotateleft32(d ^ a, 8);
	x[k] = c += d;
	x[j] = __builtin_rotateleft32(b ^ c, 7);
}

SPIN_LOOP_BODY(crypt_block, ctx, index, uint32_t *, first_block)
{
	const uint32_t *words = spin_message_state(ctx)->words;
	const uint32_t counter = words[COUNTER] + *first_block + index;
	volatile uint32_t x[16];

#pragma unroll
	for (uint32_t i = 0; i < 16; i++)
		x[i] = i == COUNTER ? counter : words[i];
#pragma nounroll
	for (uint32_t round = 0; round < 20; round += 2) {
		for (uint32_t i = 0; i < 4; i++)
			quarter_round(x, i, 4 + i, 8 + i, 12 + i);
		for (uint32_t i = 0; i < 4; i++)
			quarter_round(x, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
	}
#pragma unroll
	for (uint32_t i = 0; i < 16; i++) {
		const uint32_t at = index * BLOCK + 4 * i;

		spin_store32(ctx, at,
			     spin_load32(ctx, at) ^ (x[i] + (i == COUNTER ? counter : words[i])));
	}
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	uint32_t first_block = (uint32_t)(payload->offset / BLOCK);

	if (!fits(spin_message_state(ctx), payload->offset + payload->length))
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	spin_loop(ctx, (payload->length + BLOCK - 1) / BLOCK, crypt_block, &first_block);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
