/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes the messages or datagrams that meet every test, and refuses the others whole. */
#include <spinet/handler.h>

struct verdicts {
	uint64_t passed;
	uint64_t dropped;
};
SPIN_ATTACHMENT_STATE(struct verdicts);
SPIN_READS_PAYLOAD;

/* The first segment decides, so no other may be placed before it. */
SPIN_IN_ORDER;

SPIN_PARAMETER(uint64_t, shortest, 0);
SPIN_PARAMETER(uint64_t, longest, UINT64_MAX);
SPIN_PARAMETER(uint64_t, tag, 0);
SPIN_PARAMETER(uint64_t, tag_mask, 0);

/* A big-endian field of 1 to 8 bytes in the first segment. */
SPIN_PARAMETER(uint16_t, offset, 0);
SPIN_PARAMETER(uint8_t, width, 1);
SPIN_PARAMETER(uint64_t, value, 0);
SPIN_PARAMETER(uint64_t, mask, 0);

/* Refuse what meets every test, and pass the rest. */
SPIN_PARAMETER(bool, invert, false);

/* With no mask, all bits are compared, and a wanted value of 0 means that there is no test. */
SPIN_INLINE bool bits_match(uint64_t found, uint64_t wanted, uint64_t bits)
{
	return bits ? ((found ^ wanted) & bits) == 0 : wanted == 0 || found == wanted;
}

SPIN_INLINE bool field_matches(const struct spin_context *ctx, uint32_t length)
{
	if (width < 1 || width > 8 || (uint32_t)offset + width > length)
		return false;
	return bits_match(__builtin_bswap64(spin_load64(ctx, offset)) >> (64 - 8 * width), value,
			  mask);
}

/* Counts the verdict, and says whether the message passes. */
SPIN_INLINE bool decide(const struct spin_context *ctx, bool matches)
{
	struct verdicts *verdicts = spin_attachment_state(ctx);
	const bool passes = matches != invert;

	spin_add(passes ? &verdicts->passed : &verdicts->dropped, 1);
	return passes;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	bool matches = header->length >= shortest && header->length <= longest &&
		       bits_match(header->tag, tag, tag_mask);

	if (matches && (value || mask)) {
		if (header->length > offset)
			return SPIN_PROCESS_DATA;
		matches = false;
	}
	return decide(ctx, matches) ? SPIN_DEPOSIT : SPIN_DROP;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const bool on_flow = spin_header(ctx)->source.endpoint[0] == '\0';

	/* SPIN_DROP loses one segment, which is all of a datagram but not of a message. */
	if (payload->offset == 0 && !decide(ctx, field_matches(ctx, payload->length)))
		return on_flow ? SPIN_DROP : SPIN_FAIL;
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
