/* Turns ASCII letters into capitals as they arrive. With `answer`, they go back to the sender. */
#include <spinet/handler.h>

SPIN_CHANGES_PAYLOAD;
SPIN_MOST_SENDS(.header = 1);
SPIN_PARAMETER(bool, answer, false);

SPIN_HEADER_HANDLER(ctx, header)
{
	if (!answer)
		return SPIN_PROCESS_DATA;
	spin_forward(ctx, SPIN_SENDER, header->tag);
	return SPIN_CONSUME;
}

SPIN_LOOP_BODY(raise_letter, ctx, index, void *, nothing)
{
	const uint8_t byte = spin_load8(ctx, index);

	if (byte >= 'a' && byte <= 'z')
		spin_store8(ctx, index, (uint8_t)(byte - 'a' + 'A'));
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_loop(ctx, payload->length, raise_letter, NULL);
	return answer ? SPIN_SUCCESS : spin_deposit(ctx, payload->offset, 0, payload->length);
}
