/* Uses every call and macro of handler.h, with values that the verifier cannot know. */
#include <spinet/handler.h>

enum mode {
	GENTLE,
	FIERCE
};

struct progress {
	uint64_t sum;
	uint32_t flags;
	uint8_t rest[SPIN_MAX_MESSAGE_STATE - 12];
};

struct history {
	uint64_t last_seen;
	uint32_t lengths[(SPIN_MAX_CONNECTION_STATE - 8) / 4];
};

struct totals {
	uint64_t bins[SPIN_MAX_ATTACHMENT_STATE / 8];
};

SPIN_MESSAGE_STATE(struct progress);
SPIN_CONNECTION_STATE(struct history);
SPIN_ATTACHMENT_STATE(struct totals);
SPIN_CHANGES_PAYLOAD;
SPIN_IN_ORDER;
SPIN_UNIT(8);
SPIN_MOST_SENDS(.header = SPIN_MAX_SENDS, .payload = 2, .completion = 2);
SPIN_MOST_EVENTS(.header = 1, .payload = 1, .completion = SPIN_MAX_EVENTS);
SPIN_PARAMETER(uint32_t, region, 3);
SPIN_PARAMETER(enum mode, mode, FIERCE);
SPIN_ARRAY_PARAMETER(uint8_t, key, 4, { 1, 2, 3, 4 });
SPIN_ARRAY_PARAMETER(char, label, 8, "all");

static const uint16_t weights[] = { 2, 3, 5, 7, 11, 13, 17, 19, 23 };

SPIN_HEADER_HANDLER(ctx, header)
{
	const struct spin_branch branch = { .first = 1, .hosts = header->hops, .data_length = 8 };
	struct spin_address next;

	spin_header_data(ctx, header->data_length - sizeof(next), &next);
	spin_forward(ctx, &next, header->tag);
	spin_forward(ctx, SPIN_SENDER, header->tag);
	spin_forward_branch(ctx, &header->source, &branch);
	spin_post_event(ctx, header->tag, (uint64_t)label[spin_index(header->tag, sizeof(label))]);
	spin_trace(ctx, "header");
	if (mode == GENTLE || header->length == 0)
		return SPIN_CONSUME;
	return spin_match(ctx, header->tag) ? SPIN_PROCESS_DATA : SPIN_PENDING;
}

SPIN_LOOP_BODY(weigh_byte, ctx, index, uint64_t *, sum)
{
	const uint8_t byte = spin_load8(ctx, index);

	spin_store8(ctx, index, byte ^ key[index % sizeof(key)]);
	*sum += weights[spin_index(byte, sizeof(weights) / sizeof(weights[0]))];
	return byte == 0 ? SPIN_BREAK : SPIN_CONTINUE;
}

SPIN_INLINE void change_payload(const struct spin_context *ctx, uint32_t at)
{
	spin_store16(ctx, at, spin_load16(ctx, at + 2));
	spin_store32(ctx, at, spin_load32(ctx, at + 4));
	spin_store64(ctx, at, spin_load64(ctx, at + 8));
}

SPIN_INLINE void move_payload(const struct spin_context *ctx, const struct spin_payload *payload)
{
	const struct spin_blocks blocks = {
		.offset = payload->offset,
		.stride = (int64_t)spin_load64(ctx, 0),
		.block = spin_load16(ctx, 8),
		.skip = spin_load8(ctx, 10),
		.length = payload->length,
	};

	spin_copy_out(ctx, region, payload->offset, spin_load16(ctx, 12), payload->length);
	spin_copy_in(ctx, SPIN_ARGUMENT, payload->offset, spin_load16(ctx, 14), payload->length);
	spin_scatter(ctx, region, &blocks);
	spin_gather(ctx, region, &blocks);

	const struct spin_list list = { .table = spin_load16(ctx, 16),
					.block = spin_load16(ctx, 18),
					.length = payload->length };

	spin_scatter_list(ctx, region, &list);
	spin_gather_list(ctx, region, &list);
}

SPIN_INLINE uint64_t change_state(const struct spin_context *ctx, uint64_t value)
{
	struct progress *progress = spin_message_state(ctx);
	struct totals *totals = spin_attachment_state(ctx);
	uint64_t *bin = &totals->bins[spin_index(value, SPIN_MAX_ATTACHMENT_STATE / 8)];

	return spin_add(bin, 1) + spin_add(&progress->flags, 1) + spin_and(bin, value) +
	       spin_or(&progress->flags, 4) + spin_xor(&progress->sum, value) +
	       spin_swap(&progress->sum, value) + spin_compare_swap(bin, value, 0);
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	uint64_t sum = 0;

	spin_loop(ctx, payload->length, weigh_byte, &sum);
	change_payload(ctx, payload->length / 2);
	move_payload(ctx, payload);
	sum = change_state(ctx, sum);
	spin_reply(ctx, spin_header(ctx)->tag, &sum);
	spin_send(ctx, &spin_header(ctx)->source, 7, payload);
	spin_post_event(ctx, payload->offset, sum);
	spin_trace(ctx, "%u bytes at %u: %x %d", payload->length, payload->offset, sum, -1);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct history *history = spin_connection_state(ctx);
	struct spin_transfer transfer;
	struct spinet_atomic atomic;

	spin_read(ctx, region, completion->dropped, &transfer);
	spin_read(ctx, region, spin_region_size(ctx, region) - sizeof(atomic), &atomic);
	history->last_seen = spin_clock(ctx) + spin_region_atomic(ctx, region, 8, &atomic);
	history->lengths[spin_index(transfer.length, 1022)] = completion->flow_controlled;
	spin_write(ctx, SPIN_RECEIVE, spin_region_add(ctx, region, 0, 8), &history->last_seen);
	spin_put(ctx, SPIN_SENDER, &transfer);
	spin_get(ctx, &spin_header(ctx)->source, &transfer);
	spin_count(ctx, transfer.counter, 1);
	spin_post_event(ctx, 0, completion->status);
	return completion->status == SPINET_OK ? SPIN_SUCCESS : SPIN_FAIL;
}
