/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* First-fit allocation. The bookkeeping is outside the heap, which handlers and peers may write. */
#ifndef SPINET_ENDPOINT_ARENA_H
#define SPINET_ENDPOINT_ARENA_H

#include <stddef.h>
#include <stdint.h>

struct block {
	uint64_t start;
	uint64_t end;
};

struct arena {
	struct block whole;
	struct block *used; /* in rising order */
	size_t count;
	size_t capacity;
};

/* The address of `size` bytes aligned to 64, or 0. */
uint64_t arena_take(struct arena *arena, uint64_t size);

/* Does nothing for an address that is not in use. */
void arena_give(struct arena *arena, uint64_t address);

void arena_release(struct arena *arena);

#endif
