/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RC6-32/20 in ECB mode. UNFIT FOR SECURITY: equal blocks stay equal. */
#include <spinet/handler.h>

#define BLOCK	     16
#define ROUNDS	     20
#define SUBKEYS	     (2 * ROUNDS + 4)
#define SHORTEST_KEY 8
#define LONGEST_KEY  128

struct choices {
	SPIN_SECRET(LONGEST_KEY) key;
	enum {
		ENCRYPT,
		DECRYPT
	} mode;
};
SPIN_CALL_PARAMETERS(struct choices, {});

struct cipher {
	uint32_t subkeys[SUBKEYS];
	bool decrypt;

	/* For making the subkeys. */
	uint32_t key[LONGEST_KEY / 4];
	uint32_t key_words;
	uint32_t a, b;
};
SPIN_MESSAGE_STATE(struct cipher);
SPIN_CHANGES_PAYLOAD;
SPIN_UNIT(BLOCK);

#define left  __builtin_rotateleft32
#define right __builtin_rotateright32

SPIN_LOOP_BODY(stir, ctx, index, struct cipher *, cipher)
{
	uint32_t *subkey = &cipher->subkeys[spin_index(index % SUBKEYS, SUBKEYS)];
	uint32_t *word = &cipher->key[spin_index(index % cipher->key_words, LONGEST_KEY / 4)];

	cipher->a = *subkey = left(*subkey + cipher->a + cipher->b, 3);
	cipher->b = *word = left(*word + cipher->a + cipher->b, cipher->a + cipher->b);
	return SPIN_CONTINUE;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	const struct choices *given = spin_call_parameters(ctx);
	struct cipher *cipher = spin_message_state(ctx);
	const uint32_t length = given->key.length;

	if (length < SHORTEST_KEY || length > LONGEST_KEY || given->mode > DECRYPT)
		return spin_fail(ctx, SPINET_BAD_PARAMETER);
	if (header->length != SPIN_UNKNOWN_LENGTH && header->length % BLOCK)
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	cipher->decrypt = given->mode == DECRYPT;
	cipher->key_words = (length + 3) / 4;
	__builtin_memcpy(cipher->key, given->key.secret, LONGEST_KEY);
	cipher->key[spin_index(cipher->key_words - 1, LONGEST_KEY / 4)] &=
		UINT32_MAX >> -length % 4 * 8;
	/* The fractions of e and of the golden ratio. */
	for (uint32_t i = 0; i < SUBKEYS; i++)
		cipher->subkeys[i] = 0xb7e15163 + i * 0x9e3779b9;
	spin_loop(ctx, 3 * SUBKEYS, stir, cipher);
	return SPIN_PROCESS_DATA;
}

SPIN_INLINE uint32_t scramble(uint32_t word)
{
	return left(word * (2 * word + 1), 5);
}

/* The words A to D move down one place in each round. */
SPIN_INLINE void encrypt(uint32_t w[4], const uint32_t *subkeys)
{
	w[1] += subkeys[0];
	w[3] += subkeys[1];
#pragma unroll
	for (uint32_t i = 0; i < ROUNDS; i++) {
		const uint32_t t = scramble(w[(i + 1) % 4]), u = scramble(w[(i + 3) % 4]);

		w[i % 4] = left(w[i % 4] ^ t, u) + subkeys[2 * i + 2];
		w[(i + 2) % 4] = left(w[(i + 2) % 4] ^ u, t) + subkeys[2 * i + 3];
	}
	w[0] += subkeys[SUBKEYS - 2];
	w[2] += subkeys[SUBKEYS - 1];
}

SPIN_INLINE void decrypt(uint32_t w[4], const uint32_t *subkeys)
{
	w[0] -= subkeys[SUBKEYS - 2];
	w[2] -= subkeys[SUBKEYS - 1];
#pragma unroll
	for (uint32_t i = ROUNDS; i-- > 0;) {
		const uint32_t t = scramble(w[(i + 1) % 4]), u = scramble(w[(i + 3) % 4]);

		w[i % 4] = right(w[i % 4] - subkeys[2 * i + 2], u) ^ t;
		w[(i + 2) % 4] = right(w[(i + 2) % 4] - subkeys[2 * i + 3], t) ^ u;
	}
	w[1] -= subkeys[0];
	w[3] -= subkeys[1];
}

SPIN_LOOP_BODY(crypt_block, ctx, index, const struct cipher *, cipher)
{
	uint32_t words[4];

	for (uint32_t i = 0; i < 4; i++)
		words[i] = spin_load32(ctx, index * BLOCK + 4 * i);
	if (cipher->decrypt)
		decrypt(words, cipher->subkeys);
	else
		encrypt(words, cipher->subkeys);
	for (uint32_t i = 0; i < 4; i++)
		spin_store32(ctx, index * BLOCK + 4 * i, words[i]);
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	if (payload->length % BLOCK)
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	spin_loop(ctx, payload->length / BLOCK, crypt_block, spin_message_state(ctx));
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
