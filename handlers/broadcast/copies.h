/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stamps that this host has lately seen, by which it takes only one copy of a broadcast. */
#ifndef SPINET_HANDLERS_BROADCAST_COPIES_H
#define SPINET_HANDLERS_BROADCAST_COPIES_H

#include <spinet/handler.h>

#include "layout.h"

#define REMEMBERED 4096U

/* For so long after a detour, a forwarder that was only cut off may still bring its own copy. */
#define WARY_NS (60 * 1000000000ULL)

struct copy {
	uint64_t number;   /* 0 if it was not taken */
	uint64_t taken_ns; /* its lowest bit is set once it has succeeded */
};

struct memory {
	uint64_t count;
	uint64_t wary_until_ns;
	struct copy copies[REMEMBERED];
};

struct place {
	uint64_t number;
	uint64_t index;
};

SPIN_ATTACHMENT_STATE(struct memory);
SPIN_MESSAGE_STATE(struct place);

SPIN_INLINE struct copy *copy_at(const struct spin_context *ctx, uint64_t index)
{
	return &spin_attachment_state(ctx)->copies[spin_index(index % REMEMBERED, REMEMBERED)];
}

SPIN_LOOP_BODY(find_other_copy, ctx, index, uint64_t *, taken_ns)
{
	const struct place *own = spin_message_state(ctx);
	const struct copy *copy = copy_at(ctx, index);

	if (copy->number != own->number || index == own->index)
		return SPIN_CONTINUE;
	*taken_ns = copy->taken_ns;
	return SPIN_BREAK;
}

/* A copy is noted before it looks for others, so two CPUs cannot both take theirs. */
SPIN_INLINE int take_copy(const struct spin_context *ctx, const struct stamp *stamp)
{
	struct memory *memory = spin_attachment_state(ctx);
	const uint64_t now_ns = spin_clock(ctx);
	const uint64_t index = spin_add(&memory->count, 1) % REMEMBERED;
	struct copy *own = copy_at(ctx, index);
	const uint64_t forgotten_ns = own->taken_ns;
	uint64_t other_ns = 0;

	*spin_message_state(ctx) = (struct place){ stamp->number, index };
	if (stamp->age_ms)
		memory->wary_until_ns = now_ns + WARY_NS;
	own->taken_ns = now_ns & ~1ULL;
	spin_swap(&own->number, stamp->number);
	if (now_ns < memory->wary_until_ns)
		spin_loop(ctx, REMEMBERED, find_other_copy, &other_ns);
	if (!other_ns &&
	    !(stamp->age_ms && forgotten_ns && forgotten_ns + stamp->age_ms * 1000000ULL >= now_ns))
		return SPIN_PROCESS_DATA;
	own->number = 0;
	return other_ns & 1 ? spin_fail(ctx, SPINET_REPEATED) : SPIN_FAIL;
}

/* From now on, a later copy is told that this host has the message. */
SPIN_INLINE void confirm_copy(const struct spin_context *ctx)
{
	const struct place *own = spin_message_state(ctx);
	struct copy *copy = copy_at(ctx, own->index);

	if (copy->number == own->number)
		copy->taken_ns |= 1;
}

#endif
