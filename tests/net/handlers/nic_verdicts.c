/* Every verdict of every handler, by the datagram's length, and counts of what then runs. */
#include <spinet/handler.h>

struct seen {
	uint64_t payloads;
	uint64_t dropped;
	uint64_t carried;
	uint32_t completions;
	uint32_t statuses;
};
SPIN_ATTACHMENT_STATE(struct seen);
SPIN_MESSAGE_STATE(uint64_t);

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_add(spin_message_state(ctx), header->length + spin_match(ctx, 0));
	return (int)(header->length & 7) - 2;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const uint32_t choice = payload->length >> 3 & 7;

	spin_add(&spin_attachment_state(ctx)->payloads, 1);
	spin_add(spin_message_state(ctx), 1000);
	if (choice == 4)
		spin_deposit(ctx, 1, 0, 1);
	if (choice == 5)
		spin_deposit(ctx, 0, 0, payload->length + 1);
	if (choice == 6)
		spin_match(ctx, 0);
	return choice < 4 ? (int)choice - 1 : SPIN_SUCCESS;
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct seen *seen = spin_attachment_state(ctx);

	spin_add(&seen->completions, 1);
	spin_add(&seen->statuses, completion->status);
	spin_add(&seen->dropped, completion->dropped);
	spin_add(&seen->carried, *spin_message_state(ctx));
	return (int)(spin_header(ctx)->length >> 6 & 3) == 1 ?
		       SPIN_FAIL :
		       (spin_header(ctx)->length >> 6 & 3) == 2;
}
