/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A function for receives, with which groups reduce. Its argument is the tag that the message must
 * have, or 0 for any. If a struct spinet_combination follows, each segment is combined into the
 * buffer as it arrives; otherwise it is stored.
 */
#include <spinet/handler.h>

SPIN_MESSAGE_STATE(struct spinet_combination);
SPIN_UNIT(SPINET_LARGEST_ELEMENT);

SPIN_HEADER_HANDLER(ctx, header)
{
	const uint64_t size = spin_region_size(ctx, SPIN_ARGUMENT);
	struct spinet_combination how;
	uint64_t tag = 0;

	if (size)
		spin_read(ctx, SPIN_ARGUMENT, 0, &tag);
	if (tag && tag != header->tag)
		return SPIN_DROP;
	if (size <= sizeof(tag))
		return SPIN_DEPOSIT;
	spin_read(ctx, SPIN_ARGUMENT, sizeof(tag), &how);
	if (!spinet_element_has(how.element, how.operation) ||
	    header->length % spinet_element_size(how.element))
		return SPIN_DROP;
	*spin_message_state(ctx) = how;
	return SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct spinet_combination *how = spin_message_state(ctx);

	return spin_accumulate(ctx, SPIN_RECEIVE, payload->offset, 0, payload->length,
			       how->operation, how->element);
}
