/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the handlers know of the request at hand. It is message state, as the stack is too small. */
#ifndef SPINET_HANDLERS_KV_REQUEST_H
#define SPINET_HANDLERS_KV_REQUEST_H

#include <spinet/handler.h>

#include "layout.h"

#define ITEM_SIZE ((uint32_t)sizeof(struct kv_item))

enum verb {
	GET,
	SET,
	ADD,
	DELETE,
	INCR,
	DECR,
};

struct request {
	struct kv_settings settings;

	/* Its text. */
	uint32_t at;
	uint32_t end;
	uint32_t key;
	uint32_t key_length;
	uint64_t hash;
	uint64_t number; /* the last that was read, or the next to be written */
	uint64_t amount;
	uint32_t digits;
	uint32_t flags;
	uint32_t length;
	int32_t time;
	uint8_t verb;
	bool is_quiet;

	/* A loop's body has done what it was for. */
	bool is_admitted;
	bool is_served;
	bool is_done;
	bool is_found; /* the key has `slot`, though its item may have expired */

	/* The key's place in the table. */
	uint32_t slot;
	uint32_t candidates;
	uint64_t bucket; /* its offset */
	uint64_t position;
	uint64_t head;
	uint64_t fence;
	struct kv_summary summary;
	union {
		struct kv_item item;
		uint64_t item_words[ITEM_SIZE / 8];
	};

	/* The reply, in the work area. */
	uint32_t out;
	uint32_t out_end;
	uint32_t pen; /* where text is read or written there */
	uint16_t hits;
	uint16_t misses;
};

SPIN_MESSAGE_STATE(struct request);
SPIN_ATTACHMENT_STATE(struct kv_counts);
SPIN_READS_PAYLOAD;

#define COUNT(ctx, name, amount) spin_add(&spin_attachment_state(ctx)->name, (amount))

#endif
