/*
 * Emits each byte `times` times, and at the end how many it has seen. With the sub-operation 1 it
 * fails there instead, and with 2 it leaves the count out.
 */
#include <spinet/handler.h>

#define BATCH (SPIN_WORK_SIZE / SPIN_MAX_EMITTED_PER_BYTE - 1)

struct choices {
	uint32_t times;
};
SPIN_CALL_PARAMETERS(struct choices, { .times = 3 });

struct stretching {
	uint64_t seen;
	uint32_t times;
	uint32_t from; /* in the segment: where the batch at hand begins */
};
SPIN_MESSAGE_STATE(struct stretching);
SPIN_READS_PAYLOAD;
SPIN_EMITS(.per_byte = SPIN_MAX_EMITTED_PER_BYTE, .extra = sizeof(uint64_t));

SPIN_HEADER_HANDLER(ctx, header)
{
	const uint32_t times = spin_call_parameters(ctx)->times;

	spin_message_state(ctx)->times = times;
	return times > SPIN_MAX_EMITTED_PER_BYTE ? spin_fail(ctx, SPINET_BAD_PARAMETER) :
						   SPIN_PENDING;
}

SPIN_LOOP_BODY(stretch_byte, ctx, index, const struct spin_payload *, payload)
{
	struct stretching *state = spin_message_state(ctx);
	const uint32_t done = index - state->from + 1;

	spin_work_store64(ctx, (uint64_t)(done - 1) * state->times,
			  spin_load8(ctx, index) * 0x0101010101010101ULL);
	if (done < BATCH && index + 1 < payload->length)
		return SPIN_CONTINUE;
	state->from = index + 1;
	return spin_emit(ctx, 0, done * state->times);
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct stretching *state = spin_message_state(ctx);

	if (payload->offset != state->seen)
		return SPIN_FAIL;
	state->seen += payload->length;
	state->from = 0;
	if (state->times == 1)
		return spin_emit_payload(ctx, 0, payload->length);
	return spin_loop(ctx, payload->length, stretch_byte, (void *)payload);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	const struct spin_header *header = spin_header(ctx);
	const uint64_t seen = spin_message_state(ctx)->seen;

	if (completion->status || header->operation == 2)
		return SPIN_SUCCESS;
	if (header->operation == 1 || header->length != seen)
		return spin_fail(ctx, SPINET_BAD_DATA);
	return spin_emit_object(ctx, &seen);
}
