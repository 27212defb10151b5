/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* DES in ECB mode. UNFIT FOR SECURITY: the key is short, and equal blocks stay equal. */
#include "des.h"

struct choices {
	SPIN_SECRET(8) key;
	enum {
		ENCRYPT,
		DECRYPT
	} mode;
};
SPIN_CALL_PARAMETERS(struct choices, {});
SPIN_MESSAGE_STATE(struct des_schedule);
SPIN_CHANGES_PAYLOAD;
SPIN_UNIT(DES_BLOCK);

SPIN_HEADER_HANDLER(ctx, header)
{
	const struct choices *given = spin_call_parameters(ctx);
	uint64_t key;

	if (given->key.length != sizeof(key) || given->mode > DECRYPT)
		return spin_fail(ctx, SPINET_BAD_PARAMETER);
	if (header->length != SPIN_UNKNOWN_LENGTH && header->length % DES_BLOCK)
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	__builtin_memcpy(&key, given->key.secret, sizeof(key));
	des_set_key(spin_message_state(ctx), __builtin_bswap64(key), given->mode == DECRYPT);
	return SPIN_PROCESS_DATA;
}

SPIN_LOOP_BODY(crypt_block, ctx, index, const struct des_schedule *, schedule)
{
	const uint64_t block = __builtin_bswap64(spin_load64(ctx, index * DES_BLOCK));

	spin_store64(ctx, index * DES_BLOCK, __builtin_bswap64(des_crypt(schedule, block)));
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	if (payload->length % DES_BLOCK)
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	spin_loop(ctx, payload->length / DES_BLOCK, crypt_block, spin_message_state(ctx));
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
