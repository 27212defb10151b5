/* Gives the verdicts that the sender asks for, and notes what its completion handler learns. */
#include <spinet/handler.h>

#include "requests.h"

struct notes {
	uint64_t payloads;
	uint64_t completions;
	uint64_t dropped;
	uint32_t status;
	uint32_t flow_controlled;
};
SPIN_ATTACHMENT_STATE(struct notes);
SPIN_MESSAGE_STATE(struct verdict_request);

SPIN_HEADER_HANDLER(ctx, header)
{
	struct verdict_request *request = spin_message_state(ctx);

	if (header->data_length == sizeof(*request))
		spin_header_data(ctx, 0, request);
	if (request->matches && spin_match(ctx, request->tag))
		return SPIN_PROCESS_DATA;
	return request->header;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct verdict_request *request = spin_message_state(ctx);

	spin_add(&spin_attachment_state(ctx)->payloads, 1);
	if (request->payload != SPIN_SUCCESS && payload->offset == request->offset)
		return request->payload;
	if (request->header == SPIN_CONSUME)
		return SPIN_SUCCESS;
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct notes *notes = spin_attachment_state(ctx);

	notes->dropped = completion->dropped;
	notes->status = completion->status;
	notes->flow_controlled = completion->flow_controlled;
	spin_add(&notes->completions, 1);
	return spin_message_state(ctx)->completion;
}
