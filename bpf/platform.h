/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The runtime's only way to maps, frames, locks and time. The rest of bpf/ is portable C, so the
 * same source runs in XDP, in the socket engine and in the simulator.
 */
#ifndef SPINET_BPF_PLATFORM_H
#define SPINET_BPF_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <internal/state.h>

#include "run.h"

#define INLINE static inline __attribute__((always_inline, unused))

#define READ_ONCE(place)	 (*(const volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))

/* Locks are never nested, so several connections or endpoints may share one. */
#define LOCK_STRIPES 256

enum lock_group {
	LOCKS_OF_CONNECTIONS = 0,
	LOCKS_OF_EVENTS = LOCK_STRIPES,
	LOCKS_OF_HEAPS = 2 * LOCK_STRIPES,
	LOCKS_OF_POOLS = 3 * LOCK_STRIPES,
	LOCKS_OF_MATCHING = LOCKS_OF_POOLS + POOLS,
	LOCK_OF_TICKETS = LOCKS_OF_MATCHING + MATCH_STRIPES,
	LOCKS,
};

enum {
	LOOP_CONTINUE,
	LOOP_BREAK
};

#ifdef __bpf__
#include "platform/kernel.h"
#else
#include "platform/process.h"
#endif

#endif
