/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Combines a message with what is already in its place, as its header data says. */
#include <spinet/handler.h>

struct task {
	struct spinet_combination how;
	bool combines; /* a message that does not say how is deposited */
};

SPIN_MESSAGE_STATE(struct task);
SPIN_UNIT(SPINET_LARGEST_ELEMENT);

SPIN_HEADER_HANDLER(ctx, header)
{
	struct spinet_combination how;

	if (!header->data_length)
		return SPIN_DEPOSIT;
	spin_header_data(ctx, 0, &how);
	if (header->data_length != sizeof(how) || !spinet_element_has(how.element, how.operation))
		return SPIN_DROP;
	/* Left to the last segment, this would show when the others had changed their bytes. */
	if (header->length % spinet_element_size(how.element))
		return SPIN_DROP;
	*spin_message_state(ctx) = (struct task){ how, true };
	return SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct task *task = spin_message_state(ctx);

	if (!task->combines)
		return spin_deposit(ctx, payload->offset, 0, payload->length);
	return spin_accumulate(ctx, SPIN_RECEIVE, payload->offset, 0, payload->length,
			       task->how.operation, task->how.element);
}
