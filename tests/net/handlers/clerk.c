/* Does what its receive's argument asks, if there is one, and counts all that it sees. */
#include <spinet/handler.h>

#include "clerk.h"

struct totals {
	uint64_t headers;
	uint64_t segments;
	uint64_t bytes;
	uint64_t early_segments;
	uint64_t completions;
	uint64_t failures;
	uint64_t dropped;
	uint64_t flow_controlled;
};

struct visit {
	struct clerk_request request;
	uint64_t is_greeted;
};

SPIN_ATTACHMENT_STATE(struct totals);
SPIN_MESSAGE_STATE(struct visit);
SPIN_MOST_SENDS(.header = 1);
SPIN_MOST_EVENTS(.header = 1, .completion = 1);
SPIN_PARAMETER(bool, announces, false); /* posts each header's tag */
SPIN_PARAMETER(bool, tells, false);	/* posts each completion's tag and `flow_controlled` */

SPIN_HEADER_HANDLER(ctx, header)
{
	struct visit *visit = spin_message_state(ctx);
	const uint64_t length = header->length;

	spin_add(&spin_attachment_state(ctx)->headers, 1);
	visit->is_greeted = true;
	if (spin_region_size(ctx, SPIN_ARGUMENT))
		spin_read(ctx, SPIN_ARGUMENT, 0, &visit->request);
	if (announces)
		spin_post_event(ctx, header->tag, 0);
	if (visit->request.replies)
		spin_reply(ctx, header->tag, &length);
	if (visit->request.forwards)
		spin_forward(ctx, SPIN_SENDER, header->tag);
	return visit->request.verdict;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct visit *visit = spin_message_state(ctx);
	struct totals *totals = spin_attachment_state(ctx);

	spin_add(&totals->segments, 1);
	spin_add(&totals->bytes, payload->length);
	spin_add(&totals->early_segments, !visit->is_greeted);
	return spin_deposit(ctx, payload->offset + visit->request.shift, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct totals *totals = spin_attachment_state(ctx);

	spin_add(&totals->completions, 1);
	spin_add(&totals->failures, completion->status != SPINET_OK);
	spin_add(&totals->dropped, completion->dropped);
	spin_add(&totals->flow_controlled, completion->flow_controlled);
	return tells ? spin_post_event(ctx, spin_header(ctx)->tag, completion->flow_controlled) :
		       SPIN_SUCCESS;
}
