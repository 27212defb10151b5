/* Sends the first word of region 0 back, by way of the work area. */
#include <spinet/handler.h>

SPIN_MOST_SENDS(.completion = 1);

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	spin_fetch(ctx, 0, 0, 0, sizeof(uint64_t));
	return spin_send_work(ctx, SPIN_SENDER, spin_header(ctx)->tag, 0, sizeof(uint64_t));
}
