/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What keeps accumulates and atomics from losing one another's updates. BPF's atomics cannot: they
 * have no product, minimum or element of 16 bytes, and a loop of compare-and-swaps has no bound.
 * So whoever reads, changes and writes back bytes of a region holds the lock of their granule.
 */
#ifndef SPINET_BPF_HEAP_LOCK_H
#define SPINET_BPF_HEAP_LOCK_H

#include "tables.h"

/* Aligned, so that no element lies in two. A segment takes few locks, and holds each briefly. */
#define GRANULE 1024U

/* Heaps are laid out alike, so each begins at a stripe of its own. */
#define HEAP_STAGGER 37U

INLINE struct lock *lock_heap_bytes(uint32_t heap, uint64_t address)
{
	const uint32_t stripe = (uint32_t)(address / GRANULE) + heap * HEAP_STAGGER;

	return lock_acquire(LOCKS_OF_HEAPS + stripe % LOCK_STRIPES);
}

#endif
