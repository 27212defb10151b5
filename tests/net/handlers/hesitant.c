/* The rendezvous, with time for another CPU to post or cancel a receive just after its search. */
#include <spinet/handler.h>

#define DAWDLE_TURNS 200

SPIN_HEADER_HANDLER(ctx, header)
{
	const bool is_matched = spin_match(ctx, header->tag);

	for (int turn = 0; turn < DAWDLE_TURNS; turn++)
		spin_clock(ctx);
	return is_matched ? SPIN_DEPOSIT : SPIN_PENDING;
}
