/* Keeps the driver's rules, but the verifier refuses line 6. */
#include <spinet/handler.h>

SPIN_HEADER_HANDLER(ctx, header)
{
	return *(const volatile int *)header->length;
}
