/* Tries one way into the application, which the message's tag chooses. */
#include <spinet/handler.h>

#include "prowler.h"

SPIN_MOST_SENDS(.completion = 1);
SPIN_MOST_EVENTS(.completion = 1);
SPIN_PARAMETER(uint64_t, mark, 1);

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	const struct spin_transfer transfer = { .length = sizeof(uint64_t) };
	uint64_t word = mark;

	switch (spin_header(ctx)->tag) {
	case PROWL_READ:
		return spin_read(ctx, 0, 0, &word);
	case PROWL_WRITE:
		return spin_write(ctx, 0, 0, &word);
	case PROWL_READ_RECEIVE:
		return spin_read(ctx, SPIN_RECEIVE, 0, &word);
	case PROWL_COUNT:
		return spin_count(ctx, 1, 1);
	case PROWL_EVENT:
		return spin_post_event(ctx, 0, word);
	default:
		return spin_put(ctx, SPIN_SENDER, &transfer);
	}
}
