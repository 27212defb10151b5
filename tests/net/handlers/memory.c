/* Makes the access that the sender asks for, once a segment, and ignores whether it is refused. */
#include <spinet/handler.h>

#include "requests.h"

struct work {
	struct memory_request request;
	struct {
		uint8_t bytes[SPIN_MAX_OBJECT];
	} object;
};
SPIN_MESSAGE_STATE(struct work);

struct outcome {
	uint64_t result;
};
SPIN_ATTACHMENT_STATE(struct outcome);
SPIN_CHANGES_PAYLOAD;

SPIN_HEADER_HANDLER(ctx, header)
{
	spin_header_data(ctx, 0, &spin_message_state(ctx)->request);
	return SPIN_PROCESS_DATA;
}

SPIN_INLINE void move_blocks(const struct spin_context *ctx, const struct spin_payload *payload)
{
	const struct memory_request *request = &spin_message_state(ctx)->request;
	const struct spin_blocks blocks = {
		.offset = request->offset +
			  payload->offset / request->block * (uint64_t)request->stride,
		.stride = request->stride,
		.block = request->block,
		.skip = payload->offset % request->block,
		.length = payload->length,
	};

	if (request->action == SCATTER)
		spin_scatter(ctx, request->region, &blocks);
	else
		spin_gather(ctx, request->region, &blocks);
}

SPIN_INLINE void move_object(const struct spin_context *ctx, uint32_t from, uint64_t from_offset,
			     uint32_t to, uint64_t to_offset)
{
	spin_read(ctx, from, from_offset, &spin_message_state(ctx)->object);
	spin_write(ctx, to, to_offset, &spin_message_state(ctx)->object);
}

SPIN_LOOP_BODY(do_nothing, ctx, index, void *, nothing)
{
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const struct memory_request *request = &spin_message_state(ctx)->request;
	const uint64_t offset = request->offset + payload->offset;
	const uint32_t region = request->region;
	struct outcome *outcome = spin_attachment_state(ctx);

	switch (request->action) {
	case COPY_OUT:
		spin_copy_out(ctx, region, offset, 0, payload->length);
		break;
	case COPY_IN:
		spin_copy_in(ctx, region, offset, 0, payload->length);
		break;
	case COPY_NOTHING:
		spin_copy_out(ctx, region, offset, 0, 0);
		spin_copy_in(ctx, region, offset, 0, 0);
		break;
	case COPY_PAST_SEGMENT:
		spin_copy_out(ctx, region, offset, 1, payload->length);
		break;
	case READ_OBJECT:
		move_object(ctx, region, offset, SPIN_RECEIVE, 0);
		return SPIN_SUCCESS;
	case WRITE_OBJECT:
		move_object(ctx, SPIN_RECEIVE, 0, region, offset);
		break;
	case SCATTER:
	case GATHER:
		move_blocks(ctx, payload);
		break;
	case ATOMIC:
		outcome->result =
			spin_region_atomic(ctx, region, request->offset, &request->atomic);
		break;
	case REGION_SIZE:
		outcome->result = spin_region_size(ctx, region);
		break;
	default:
		spin_loop(ctx, SPIN_MAX_LOOP + 1, do_nothing, NULL);
	}
	spin_deposit(ctx, payload->offset, 0, payload->length);
	return SPIN_SUCCESS;
}
