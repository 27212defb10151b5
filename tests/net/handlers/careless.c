/* Makes the mistakes of a first function. */
#include <spinet/handler.h>

enum mistake {
	VERDICT,
	EARLY_DEPOSIT,
	FIRST_MIB_ONLY,
};
SPIN_PARAMETER(enum mistake, mistake, VERDICT);

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_trace(ctx, "length %llu, %zx%%", header->length, header->length);
	return mistake == EARLY_DEPOSIT ? spin_deposit(ctx, 0, 0, 1) : SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	if (mistake == VERDICT)
		return SPIN_DEPOSIT;
	if (payload->offset >= 1 << 20)
		return SPIN_SUCCESS;
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
