/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The map that holds one scope of a function's state, in any engine. */
#ifndef SPINET_FUNCTION_STATE_SHAPE_H
#define SPINET_FUNCTION_STATE_SHAPE_H

#include <linux/bpf.h>

#include <internal/table.h>
#include <internal/traits.h>

/* A scope that is not declared gets the smallest map of its kind. */
static inline struct table_shape state_shape(const struct function_traits *traits,
					     enum state_scope scope)
{
	const uint32_t size = traits->state_size[scope];
	struct table_shape shape = { BPF_MAP_TYPE_ARRAY, 1, sizeof(uint32_t),
				     size ? (size + 7) & ~7U : 8 };

	if (scope == STATE_MESSAGE) {
		shape.type = traits->on_flow ? BPF_MAP_TYPE_PERCPU_ARRAY : BPF_MAP_TYPE_ARRAY;
		shape.entries = traits->on_flow || !size ? 1 : NODE_MESSAGES;
	} else if (scope == STATE_CONNECTION) {
		shape.type = traits->on_flow ? BPF_MAP_TYPE_LRU_HASH : BPF_MAP_TYPE_HASH;
		shape.entries = !size ? 1 : traits->on_flow ? STATE_FLOW_PEERS : STATE_CONNECTIONS;
		shape.key_size = sizeof(struct peer_key);
	}
	return shape;
}

#endif
