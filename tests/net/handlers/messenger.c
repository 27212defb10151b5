/* Makes the send that the sender asks for. An object that it sends is the message's header. */
#include <spinet/handler.h>

#include "requests.h"

SPIN_MESSAGE_STATE(struct send_request);
SPIN_MOST_SENDS(.header = 1, .completion = 1);

SPIN_INLINE const struct spin_address *destination(const struct send_request *request)
{
	return request->elsewhere ? &request->to : SPIN_SENDER;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	struct send_request *request = spin_message_state(ctx);

	spin_header_data(ctx, 0, request);
	if (request->action == SEND || request->action == SEND_TWICE)
		spin_send(ctx, destination(request), request->tag, header);
	if (request->action == SEND_TWICE)
		spin_reply(ctx, request->tag, header);
	if (request->action == FORWARD)
		spin_forward(ctx, destination(request), request->tag);
	if (request->action == PUT)
		spin_put(ctx, destination(request), &request->transfer);
	if (request->action == GET)
		spin_get(ctx, destination(request), &request->transfer);
	return SPIN_CONSUME;
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	const struct send_request *request = spin_message_state(ctx);

	if (request->action == SEND_AT_COMPLETION)
		spin_send(ctx, destination(request), request->tag, spin_header(ctx));
	return SPIN_SUCCESS;
}
