/* Replies that are longer and shorter than the request, made from its bytes and its source. */
#include <spinet/handler.h>

SPIN_READS_PAYLOAD;
SPIN_MOST_SENDS(.header = 1, .payload = 1);

SPIN_LOOP_BODY(add_byte, ctx, index, uint32_t *, sum)
{
	*sum += spin_load8(ctx, index);
	return SPIN_CONTINUE;
}

SPIN_HEADER_HANDLER(ctx, header)
{
	if (header->length % 4 == 0)
		spin_reply(ctx, 0, &header->source);
	return SPIN_CONSUME;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	uint32_t sum = 0;

	spin_loop(ctx, (uint32_t)spin_index(payload->length, 25), add_byte, &sum);

	const uint8_t three[3] = { (uint8_t)sum, (uint8_t)(sum >> 8), 0xff };
	const uint64_t most[8] = { sum, 1, 2, 3, 4, 5, 6, UINT64_MAX };

	/* A length of 8 has been answered already, and so fails here. */
	if (payload->length % 4 == 1 || payload->length == 8)
		return spin_reply(ctx, 0, &three);
	return payload->length % 4 == 2 ? spin_reply(ctx, 0, &most) : SPIN_SUCCESS;
}
