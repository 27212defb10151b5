/*
 * Counts each run of its handlers where the application can see it. They dawdle, so that other CPUs
 * find them half-way.
 */
#include <spinet/handler.h>

#include "witness.h"

#define DAWDLE_TURNS 40

SPIN_UNIT(WITNESS_UNIT);
SPIN_PARAMETER(uint64_t, version, 1);

struct message {
	uint64_t inside; /* handlers that are running */
	uint64_t bytes;
};
SPIN_MESSAGE_STATE(struct message);

struct connection {
	uint64_t last_tag;
};
SPIN_CONNECTION_STATE(struct connection);

struct findings {
	uint64_t overlaps; /* payload handlers that met another of their message: no fault */
	uint64_t out_of_turn;
	uint64_t stale_state;
	uint64_t early_payloads;
	uint64_t late_payloads;
	uint64_t early_completions;
	uint64_t other_versions;
};
SPIN_ATTACHMENT_STATE(struct findings);

#define FIELD(name) offsetof(struct witness_record, name)

#define FIND(ctx, what, condition) spin_add(&spin_attachment_state(ctx)->what, (condition) != 0)

/* Returns the old value. */
SPIN_INLINE uint64_t record_add(const struct spin_context *ctx, uint64_t field, uint64_t amount)
{
	const uint64_t record = spin_header(ctx)->tag % WITNESS_RECORDS;

	return spin_region_add(ctx, WITNESS_REGION, record * sizeof(struct witness_record) + field,
			       amount);
}

SPIN_INLINE void dawdle(const struct spin_context *ctx)
{
	for (int turn = 0; turn < DAWDLE_TURNS; turn++)
		spin_clock(ctx);
}

SPIN_HEADER_HANDLER(ctx, header)
{
	const struct message *message = spin_message_state(ctx);

	FIND(ctx, stale_state, message->inside | message->bytes);
	dawdle(ctx);
	FIND(ctx, out_of_turn,
	     spin_swap(&spin_connection_state(ctx)->last_tag, header->tag) >= header->tag);
	record_add(ctx, FIELD(version), version);
	record_add(ctx, FIELD(headers), 1);
	return SPIN_PROCESS_DATA;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct message *message = spin_message_state(ctx);
	const uint64_t first = payload->offset / WITNESS_UNIT;

	FIND(ctx, overlaps, spin_add(&message->inside, 1));
	FIND(ctx, early_payloads, record_add(ctx, FIELD(headers), 0) != 1);
	FIND(ctx, other_versions, record_add(ctx, FIELD(version), 0) != version);
	dawdle(ctx);
	for (uint64_t i = 0; i < SPIN_MAX_SEGMENT / WITNESS_UNIT; i++) {
		if (i * WITNESS_UNIT < payload->length)
			record_add(ctx, FIELD(units) + (first + i) * sizeof(uint64_t), 1);
	}
	spin_add(&message->bytes, payload->length);
	FIND(ctx, late_payloads, record_add(ctx, FIELD(completions), 0));
	spin_add(&message->inside, -1);
	if (payload->offset && payload->offset == record_add(ctx, FIELD(fails_at), 0))
		return SPIN_FAIL;
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	const struct message *message = spin_message_state(ctx);

	FIND(ctx, early_completions,
	     message->inside ||
		     (!completion->status && message->bytes != spin_header(ctx)->length));
	FIND(ctx, other_versions, record_add(ctx, FIELD(version), 0) != version);
	record_add(ctx, FIELD(completions), 1);
	dawdle(ctx);
	return SPIN_SUCCESS;
}
