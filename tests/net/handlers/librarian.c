/* Takes bytes of one region through the work area, to another region and back to the sender. */
#include <spinet/handler.h>

#include "librarian.h"

SPIN_READS_PAYLOAD;
SPIN_MOST_SENDS(.payload = 1);

#define FIELD(name) spin_load32(ctx, offsetof(struct loan, name))

SPIN_HEADER_HANDLER(ctx, header)
{
	return SPIN_CONSUME;
}

/* The reply has its first byte inverted, after it has been ordered. */
SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_fetch(ctx, SHELF, FIELD(source), FIELD(at), FIELD(length));
	spin_place(ctx, FIELD(is_defaced) ? SHELF : DESK, FIELD(target), FIELD(at), FIELD(length));
	spin_count(ctx, LENDING, FIELD(length));
	spin_reply_work(ctx, 0, FIELD(at), FIELD(length));
	spin_work_store8(ctx, FIELD(at), (uint8_t)~spin_work_load8(ctx, FIELD(at)));
	return SPIN_SUCCESS;
}
