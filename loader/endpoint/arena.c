/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "endpoint/arena.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 64U

static bool make_room(struct arena *arena)
{
	const size_t capacity = arena->capacity ? 2 * arena->capacity : 16;

	if (arena->count < arena->capacity)
		return true;

	struct block *used = reallocarray(arena->used, capacity, sizeof(*used));

	if (used) {
		arena->used = used;
		arena->capacity = capacity;
	}
	return used != NULL;
}

uint64_t arena_take(struct arena *arena, uint64_t size)
{
	uint64_t start = arena->whole.start;
	size_t i = 0;

	if (size > arena->whole.end || !make_room(arena))
		return 0;
	size = size ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
	for (; i < arena->count && arena->used[i].start - start < size; i++)
		start = arena->used[i].end;
	if (arena->whole.end - start < size)
		return 0;
	memmove(&arena->used[i + 1], &arena->used[i], (arena->count++ - i) * sizeof(*arena->used));
	arena->used[i] = (struct block){ start, start + size };
	return start;
}

static int compare_start(const void *address, const void *block)
{
	const uint64_t wanted = *(const uint64_t *)address;
	const uint64_t start = ((const struct block *)block)->start;

	return (wanted > start) - (wanted < start);
}

void arena_give(struct arena *arena, uint64_t address)
{
	struct block *block = arena->count ? bsearch(&address, arena->used, arena->count,
						     sizeof(*block), compare_start) :
					     NULL;

	if (block)
		memmove(block, block + 1,
			(size_t)(&arena->used[--arena->count] - block) * sizeof(*block));
}

void arena_release(struct arena *arena)
{
	free(arena->used);
	*arena = (struct arena){ 0 };
}
