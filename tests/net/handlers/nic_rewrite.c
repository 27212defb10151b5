/* Stores of every width, at odd places and over the end. With `returns`, the datagram goes back. */
#include <spinet/handler.h>

SPIN_CHANGES_PAYLOAD;
SPIN_MOST_SENDS(.header = 1);
SPIN_PARAMETER(bool, returns, false);

SPIN_HEADER_HANDLER(ctx, header)
{
	if (returns)
		spin_forward(ctx, SPIN_SENDER, 0);
	return SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_store64(ctx, 3, ~spin_load64(ctx, 3));
	spin_store16(ctx, 12, spin_load16(ctx, 12) ^ 0x1234);
	spin_store32(ctx, payload->length / 2, payload->length);
	spin_store8(ctx, payload->length - 1, spin_load8(ctx, 0) + 1);
	return SPIN_SUCCESS;
}
