/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Combines a message with what is already in its place, as its SPINET_ACCUMULATE_TAG() says. */
#include <spinet/handler.h>

SPIN_UNIT(SPINET_LARGEST_ELEMENT);

SPIN_INLINE enum spinet_operator operator_of(const struct spin_header *header)
{
	return (enum spinet_operator)(header->tag >> 32);
}

SPIN_INLINE enum spinet_element element_of(const struct spin_header *header)
{
	return (enum spinet_element)(uint32_t)header->tag;
}

/* Only the last segment would show a ragged length, when the others have changed their bytes. */
SPIN_INLINE bool makes_sense(const struct spin_header *header)
{
	return spinet_element_has(element_of(header), operator_of(header)) &&
	       header->length % spinet_element_size(element_of(header)) == 0;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	return makes_sense(header) ? SPIN_PROCESS_DATA : SPIN_DROP;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct spin_header *header = spin_header(ctx);

	/* The header handler does not run where a receive names the function. */
	if (!makes_sense(header))
		return SPIN_FAIL;
	return spin_accumulate(ctx, SPIN_RECEIVE, payload->offset, 0, payload->length,
			       operator_of(header), element_of(header));
}
