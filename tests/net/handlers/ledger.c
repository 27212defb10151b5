/*
 * Checks the order of its own handlers, with state of all three scopes. Each sender tags its
 * messages 0, 1, 2 and so on.
 */
#include <spinet/handler.h>

struct message {
	uint64_t headers;
	uint64_t bytes;
};
SPIN_MESSAGE_STATE(struct message);

struct connection {
	uint64_t messages;
	uint64_t bytes;
};
SPIN_CONNECTION_STATE(struct connection);

struct ledger {
	uint64_t completions;
	uint64_t bytes;
	uint64_t out_of_turn;
	uint64_t stale_state;
	uint64_t early_payloads;
	uint64_t wrong_sums;
};
SPIN_ATTACHMENT_STATE(struct ledger);

SPIN_HEADER_HANDLER(ctx, header)
{
	struct ledger *ledger = spin_attachment_state(ctx);
	struct message *message = spin_message_state(ctx);

	if (spin_add(&spin_connection_state(ctx)->messages, 1) != header->tag)
		spin_add(&ledger->out_of_turn, 1);
	if (spin_add(&message->headers, 1) != 0 || message->bytes != 0)
		spin_add(&ledger->stale_state, 1);
	return SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct message *message = spin_message_state(ctx);

	if (message->headers != 1)
		spin_add(&spin_attachment_state(ctx)->early_payloads, 1);
	spin_add(&message->bytes, payload->length);
	spin_add(&spin_connection_state(ctx)->bytes, payload->length);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct ledger *ledger = spin_attachment_state(ctx);
	const uint64_t bytes = spin_message_state(ctx)->bytes;

	if (bytes != spin_header(ctx)->length)
		spin_add(&ledger->wrong_sums, 1);
	spin_add(&ledger->bytes, bytes);
	spin_add(&ledger->completions, 1);
	return SPIN_SUCCESS;
}
