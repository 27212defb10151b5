/*
 * Tries DES keys on a known block, and posts an event for each that fits. A message has no payload:
 * its tag numbers the first of 64 keys. examples/keysearch.c drives it.
 */
#include "../../handlers/des.h"

#define KEYS_A_MESSAGE 64

SPIN_PARAMETER(uint64_t, plain, 0);
SPIN_PARAMETER(uint64_t, cipher, 0);
SPIN_MESSAGE_STATE(struct des_schedule);
SPIN_MOST_EVENTS(.header = 1);

/* Each byte of a key has seven bits of its number, above a parity bit that DES ignores. */
SPIN_INLINE uint64_t key_numbered(uint64_t number)
{
	uint64_t key = 0;

	for (uint32_t byte = 0; byte < 8; byte++)
		key |= (number >> 7 * byte & 0x7f) << (8 * byte + 1);
	return key;
}

SPIN_LOOP_BODY(try_key, ctx, index, const uint64_t *, first)
{
	struct des_schedule *schedule = spin_message_state(ctx);

	des_set_key(schedule, key_numbered(*first + index), false);
	if (des_crypt(schedule, plain) != cipher)
		return SPIN_CONTINUE;
	spin_post_event(ctx, 0, *first + index);
	return SPIN_BREAK;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	uint64_t first = header->tag;

	spin_loop(ctx, KEYS_A_MESSAGE, try_key, &first);
	return SPIN_DEPOSIT;
}
