/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Free descriptors, buffers and rings. A handler cannot wait, so what it may need is reserved. */
#ifndef SPINET_BPF_POOL_H
#define SPINET_BPF_POOL_H

#include "tables.h"

INLINE struct lock *lock_pool(uint32_t kind)
{
	return lock_acquire(LOCKS_OF_POOLS + kind % POOLS);
}

INLINE uint32_t pool_available(const struct pool *pool)
{
	return pool->capacity - pool->highest + pool->free_count - pool->reserved;
}

/* Reserves all of `count`, if that leaves at least `spare`, or nothing; and says which. */
GLOBAL int pool_reserve(uint32_t kind, uint32_t count, uint32_t spare)
{
	struct pool *pool = ELEMENT(spinet_node.pools, kind);
	struct lock *lock = lock_pool(kind);
	const bool enough = pool_available(pool) >= count + spare;

	if (enough)
		pool->reserved += count;
	lock_release(lock);
	/* The service makes the rings when the first message needs one. */
	if (!enough && !READ_ONCE(pool->capacity)) {
		WRITE_ONCE(spinet_node.wants_heaps[OWN_RINGS], true);
		tell_service();
	}
	return enough;
}

GLOBAL int pool_unreserve(uint32_t kind, uint32_t count)
{
	struct pool *pool = ELEMENT(spinet_node.pools, kind);
	struct lock *lock = lock_pool(kind);

	pool->reserved -= count;
	lock_release(lock);
	return 0;
}

/* Takes one that the caller has `reserved` (1) or another (0), if that leaves `spare`; else 0. */
GLOBAL uint32_t pool_take(uint32_t kind, uint32_t reserved, uint32_t spare)
{
	struct pool *pool = ELEMENT(spinet_node.pools, kind);
	struct lock *lock = lock_pool(kind);
	uint32_t number = 0;

	pool->reserved -= reserved;
	if (pool_available(pool) <= spare)
		number = 0;
	else if (pool->free_count)
		number = *ELEMENT(pool->free, --pool->free_count);
	else
		number = ++pool->highest;
	lock_release(lock);
	return number;
}

GLOBAL int pool_put(uint32_t kind, uint32_t number)
{
	struct pool *pool = ELEMENT(spinet_node.pools, kind);
	struct lock *lock = lock_pool(kind);

	*ELEMENT(pool->free, pool->free_count++) = (uint16_t)number;
	/* An empty pool starts afresh, so that a burst does not lengthen every later tick. */
	if (pool->free_count == pool->highest)
		pool->free_count = pool->highest = 0;
	lock_release(lock);
	return 0;
}

/* Takes from a reservation of the visit's while it lasts. */
INLINE uint32_t pool_spend(uint32_t kind, uint8_t *reserved)
{
	const uint32_t covered = *reserved > 0;

	*reserved -= (uint8_t)covered;
	return pool_take(kind, covered, 0);
}

INLINE uint64_t buffer_address(uint32_t buffer)
{
	return BUFFERS_ADDRESS + (uint64_t)(buffer - 1) * BUFFER_SIZE;
}

/* A forwarded message passes through a buffer if its `most` fits one, else through a ring. */
INLINE uint32_t store_pool(uint64_t length)
{
	return length <= BUFFER_SIZE ? POOL_BUFFERS : POOL_RINGS;
}

INLINE uint32_t store_heap(uint64_t length)
{
	return store_pool(length) == POOL_BUFFERS ? 0 : READ_ONCE(spinet_node.own_heaps[OWN_RINGS]);
}

INLINE struct span store_span(uint32_t store, uint64_t length)
{
	if (store_pool(length) == POOL_BUFFERS)
		return (struct span){ buffer_address(store), NO_RING };
	return (struct span){ spinet_node.rings_address + (uint64_t)(store - 1) * RING_SIZE,
			      RING_SIZE - 1 };
}

#endif
