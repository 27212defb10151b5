/* Loops whose sums decide something afterwards, which makes the verifier want their exact values.
 */
#include <spinet/handler.h>

struct tally {
	const uint64_t *step;
	uint64_t zeros;
};

SPIN_READS_PAYLOAD;
SPIN_ATTACHMENT_STATE(uint64_t);

SPIN_LOOP_BODY(add_byte, ctx, index, uint32_t *, sum)
{
	*sum += spin_load8(ctx, index);
	return SPIN_CONTINUE;
}

SPIN_LOOP_BODY(count_zero, ctx, index, struct tally *, tally)
{
	if (spin_load8(ctx, index) == 0)
		tally->zeros += *tally->step;
	return SPIN_CONTINUE;
}

SPIN_LOOP_BODY(share_byte, ctx, index, uint64_t *, total)
{
	spin_add(total, spin_load8(ctx, index));
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	static const uint64_t one = 1;
	struct tally tally = { .step = &one, .zeros = spin_unknown(ctx, 0) };
	uint32_t sum = 0;

	spin_loop(ctx, payload->length, add_byte, &sum);
	spin_loop(ctx, payload->length, count_zero, &tally);
	spin_loop(ctx, payload->length, share_byte, spin_attachment_state(ctx));
	return sum == 12345 || tally.zeros > 100 ? SPIN_DROP : SPIN_SUCCESS;
}
