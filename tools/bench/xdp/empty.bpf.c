/* The function that benchmarks call `empty`. It has every handler, and none does anything. */
#include <spinet/handler.h>

SPIN_HEADER_HANDLER(ctx, header)
{
	return SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	return SPIN_SUCCESS;
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	return SPIN_SUCCESS;
}
