/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writing to tracers. With none, a packet pays for the test of a word that is in cache already. */
#ifndef SPINET_BPF_TRACER_H
#define SPINET_BPF_TRACER_H

#include <internal/tracing.h>

#include "tables.h"

INLINE bool tracers_want(uint32_t kinds)
{
	return __builtin_expect((READ_ONCE(spinet_node.tracing) & kinds) != 0, 0);
}

#define each_tracer(tracer, kind)                                                        \
	_Pragma("nounroll") for (uint32_t(tracer) = 0; (tracer) < NODE_TRACERS;          \
				 (tracer)++) if (READ_ONCE(*ELEMENT(spinet_node.tracers, \
								    tracer)) &           \
						 (kind))

/* A record for ring_submit(), or NULL: a tracer that falls behind never holds up a packet. */
INLINE void *record_begin(uint32_t tracer, const uint32_t kind, const uint32_t size)
{
	uint64_t *lost = ELEMENT(spinet_node.trace_losses, tracer);
	struct traced_head *head = ring_reserve(tracer, size);

	if (!head) {
		atomic_add(*lost, 1);
		return NULL;
	}
	head->time = clock_ns();
	head->lost = READ_ONCE(*lost);
	head->kind = kind;
	return head;
}

#endif
