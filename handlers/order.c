/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The normal path of a totally ordered broadcast, by the BB method. A sender gives a batch to all.
 * The sequencer numbers it, r holders acknowledge once they have both, and the fetch-and-add that
 * counts the last of them has the sequencer accept it. Each of these messages comes exactly once.
 */
#include "order/turn.h"

SPIN_MOST_SENDS(.header = ORDER_MEMBERS - 1, .completion = ORDER_MEMBERS - 1);

struct place {
	uint64_t offset; /* in the region; 0 if the batch is not wanted */
};
SPIN_MESSAGE_STATE(struct place);

SPIN_INLINE void accept(const struct spin_context *ctx, const struct turn *turn)
{
	mark(ctx, NUMBER_AT(turn->entry), ORDER_IS_ACCEPTED);
	spin_count(ctx, ORDER_COUNTER, 1);
}

SPIN_INLINE void announce(const struct spin_context *ctx, struct turn *turn)
{
	accept(ctx, turn);
	tell(turn, ORDER_ACCEPT, turn->roles.members & ~last_holder(&turn->roles));
}

SPIN_INLINE void count_acknowledgement(const struct spin_context *ctx, struct turn *turn)
{
	const uint64_t before = spin_region_add(ctx, ORDER_REGION, NUMBER_AT(turn->entry),
						1ULL << ORDER_COUNT_SHIFT);

	if ((before >> ORDER_COUNT_SHIFT) + 1 == turn->roles.resilience)
		announce(ctx, turn);
}

/* For the handler that brings the second of a batch and its number. */
SPIN_INLINE void have_both(const struct spin_context *ctx, struct turn *turn)
{
	const struct order_roles *roles = &turn->roles;

	if (roles->self == roles->sequencer && roles->resilience)
		tell(turn, ORDER_NUMBER, roles->holders);
	else if (roles->self == roles->sequencer)
		announce(ctx, turn);
	else if (is_holder(roles))
		tell(turn, ORDER_ACKNOWLEDGE, 1U << roles->sequencer);
	if (!awaits_acceptance(roles))
		spin_count(ctx, ORDER_COUNTER, 1);
}

SPIN_INLINE void take_number(const struct spin_context *ctx, struct turn *turn)
{
	const uint64_t numbered = turn->entry | ORDER_HAS_NUMBER;

	mark(ctx, NUMBER_AT(numbered),
	     numbered | (awaits_acceptance(&turn->roles) ? 0 : ORDER_IS_ACCEPTED));
	if (mark(ctx, BATCH_AT(numbered), numbered) & ORDER_HAS_DATA)
		have_both(ctx, turn);
}

/* A sender's header handlers run one at a time and in order, so its batches are numbered so. */
SPIN_INLINE void begin_batch(const struct spin_context *ctx, struct turn *turn, bool is_numbered)
{
	const struct order_roles *roles = &turn->roles;
	const uint32_t sender = ORDER_SENDER_OF(turn->entry);
	const uint64_t cursor_at = AT(cursors) + sender * sizeof(struct order_cursor);
	const uint64_t length = spin_header(ctx)->length;
	struct order_cursor cursor;

	spin_read(ctx, ORDER_REGION, cursor_at, &cursor);
	if (cursor.batch != ORDER_BATCH_OF(turn->entry) || length > roles->longest ||
	    !(roles->members >> sender & 1))
		return;
	spin_message_state(ctx)->offset = ORDER_STAGE_AT(roles, sender) + cursor.offset;
	cursor.batch = (cursor.batch + 1) % ORDER_SLOTS;
	cursor.offset = (cursor.offset + (uint32_t)length) % roles->window;
	spin_write(ctx, ORDER_REGION, cursor_at, &cursor);

	if (roles->self == roles->sequencer)
		turn->entry |= spin_region_add(ctx, ORDER_REGION, AT(next_number), 1) % ORDER_SLOTS;
	else if (!is_numbered || (!is_holder(roles) && roles->resilience))
		return;
	take_number(ctx, turn);
}

SPIN_HEADER_HANDLER(ctx, header)
{
	const uint32_t kind = ORDER_KIND_OF(header->tag);
	struct turn turn;

	if (!(header->tag & ORDER_OPEN))
		return SPIN_DEPOSIT;
	if (!begin_turn(ctx, &turn))
		return SPIN_CONSUME;
	if (kind == ORDER_DATA || kind == ORDER_NUMBERED_DATA)
		begin_batch(ctx, &turn, kind == ORDER_NUMBERED_DATA);
	else if (kind == ORDER_ACKNOWLEDGE)
		count_acknowledgement(ctx, &turn);
	else if (kind == ORDER_ACCEPT && is_holder(&turn.roles))
		accept(ctx, &turn);
	else
		take_number(ctx, &turn);
	end_turn(ctx, &turn);
	return SPIN_CONSUME;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	const uint64_t offset = spin_message_state(ctx)->offset;

	if (offset && enter(ctx)) {
		spin_copy_out(ctx, ORDER_REGION, offset + payload->offset, 0, payload->length);
		leave(ctx);
	}
	return SPIN_SUCCESS;
}

/* A gate never opens twice to one view, so a batch that gets in here has lost no segment to it. */
SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct turn turn;

	if (!spin_message_state(ctx)->offset || completion->status != SPINET_OK ||
	    !begin_turn(ctx, &turn))
		return SPIN_SUCCESS;

	const uint64_t before =
		mark(ctx, BATCH_AT(turn.entry),
		     spin_header(ctx)->length << ORDER_COUNT_SHIFT | ORDER_HAS_DATA);

	if (before & ORDER_HAS_NUMBER) {
		turn.entry = before & ORDER_ENTRY;
		have_both(ctx, &turn);
	}
	end_turn(ctx, &turn);
	return SPIN_SUCCESS;
}
