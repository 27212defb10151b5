/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A function's state: its layout, and its maps in the kernel. */
#ifndef SPINET_FUNCTION_STATE_H
#define SPINET_FUNCTION_STATE_H

#include "function/load.h"
#include "function/shape.h"
#include "internal/table.h"

/* NULL if the function declares no state of that scope. The caller frees it. */
struct shape *state_layout(const struct spinet_function *function, enum state_scope scope);

/* A value of that layout, by field name. */
json_t *state_fields(const struct shape *layout, const void *value);

/* A bit for each scope whose state survives when `next` replaces `previous`. */
uint32_t state_kept_scopes(const struct spinet_function *previous, bool was_on_flow,
			   const struct spinet_function *next, bool is_on_flow);

/* Gives the descriptor of a new map. */
int state_create_map(const struct spinet_function *function, enum state_scope scope, bool on_flow);

/* Calls `visit` with each element of such a map. Returns 0 or -errno, with no error text. */
int state_visit_map(int map, table_visitor *visit, void *context);

#endif
