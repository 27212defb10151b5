/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A handler's turn in the region: passing the gate, finding its role, and sending its notes. */
#ifndef SPINET_HANDLERS_ORDER_TURN_H
#define SPINET_HANDLERS_ORDER_TURN_H

#include <spinet/handler.h>

#include "layout.h"

#define AT(field)	offsetof(struct order_region, field)
#define NUMBER_AT(note) (AT(numbers) + ORDER_NUMBER_OF(note) * sizeof(uint64_t))
#define BATCH_AT(note) \
	(AT(batches) + \
	 (ORDER_SENDER_OF(note) * ORDER_SLOTS + ORDER_BATCH_OF(note)) * sizeof(uint64_t))

/* One run of a handler, and what it has to tell whom. */
struct turn {
	struct order_roles roles;
	uint64_t entry; /* sender, batch and number */
	uint32_t kind;
	uint32_t to;
};

SPIN_INLINE void leave(const struct spin_context *ctx)
{
	spin_region_add(ctx, ORDER_REGION, AT(gate), (uint64_t)-1);
}

/* A message of any other view, or of one that has been stopped, must change nothing. */
SPIN_INLINE bool enter(const struct spin_context *ctx)
{
	const uint64_t gate = spin_region_add(ctx, ORDER_REGION, AT(gate), 1);

	if ((gate ^ spin_header(ctx)->tag) <= ORDER_NOTE)
		return true;
	leave(ctx);
	return false;
}

SPIN_INLINE uint64_t mark(const struct spin_context *ctx, uint64_t offset, uint64_t bits)
{
	const struct spinet_atomic set = { .operation = SPINET_ATOMIC_OR,
					   .bytes = 8,
					   .value = bits };

	return spin_region_atomic(ctx, ORDER_REGION, offset, &set);
}

SPIN_INLINE bool is_holder(const struct order_roles *roles)
{
	return roles->holders >> roles->self & 1;
}

/* With one acknowledgement to be had, its sender need not be told that it was the last. */
SPIN_INLINE uint32_t last_holder(const struct order_roles *roles)
{
	return roles->resilience == 1 ? roles->holders & ~(1U << roles->sequencer) : 0;
}

/* A member that is no holder learns of a number only when it has been accepted. */
SPIN_INLINE bool awaits_acceptance(const struct order_roles *roles)
{
	return (roles->holders & ~last_holder(roles)) >> roles->self & 1;
}

SPIN_INLINE void tell(struct turn *turn, uint32_t kind, uint32_t ranks)
{
	turn->kind = kind;
	turn->to = ranks & ~(1U << turn->roles.self);
}

SPIN_INLINE bool begin_turn(const struct spin_context *ctx, struct turn *turn)
{
	if (!enter(ctx))
		return false;
	spin_read(ctx, ORDER_REGION, AT(roles), &turn->roles);
	turn->entry = spin_header(ctx)->tag & ORDER_ENTRY;
	turn->kind = turn->to = 0;
	return true;
}

/* A note is all in its tag. */
SPIN_LOOP_BODY(send_note, ctx, rank, const struct turn *, turn)
{
	const uint64_t view = spin_header(ctx)->tag & ~ORDER_NOTE;
	const struct {
	} nothing = {};
	struct spin_address to;

	if (turn->to >> rank & 1) {
		spin_read(ctx, ORDER_REGION, AT(addresses) + rank * sizeof(to), &to);
		spin_send(ctx, &to, view | ORDER_MAKE_NOTE(turn->kind, 0, 0, 0) | turn->entry,
			  &nothing);
	}
	return turn->to >> rank > 1 ? SPIN_CONTINUE : SPIN_BREAK;
}

SPIN_INLINE void end_turn(const struct spin_context *ctx, struct turn *turn)
{
	leave(ctx);
	if (turn->to)
		spin_loop(ctx, ORDER_MEMBERS, send_note, turn);
}

#endif
