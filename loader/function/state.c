/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/state.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/error.h"
#include "function/private.h"
#include "function/state_shape.h"

/* Peers are read a hash bucket at a time, and no bucket is anywhere near this long. */
#define PEERS_AT_ONCE 256U

struct shape *state_layout(const struct spinet_function *function, enum state_scope scope)
{
	return shape_from_btf(function->object.btf, function->state_types[scope]);
}

json_t *state_fields(const struct shape *layout, const void *value)
{
	return shape_as_fields(layout, shape_value(layout, value));
}

static bool has_same_layout(const struct spinet_function *first,
			    const struct spinet_function *second, enum state_scope scope)
{
	AUTO(shape_free) struct shape *one = state_layout(first, scope);
	AUTO(shape_free) struct shape *other = state_layout(second, scope);

	return one && other && shape_equal(one, other);
}

uint32_t state_kept_scopes(const struct spinet_function *previous, bool was_on_flow,
			   const struct spinet_function *next, bool is_on_flow)
{
	uint32_t scopes = 0;

	if (has_same_layout(previous, next, STATE_ATTACHMENT))
		scopes |= 1U << STATE_ATTACHMENT;
	/* Flows and connections know their peers by different keys. */
	if (was_on_flow == is_on_flow && has_same_layout(previous, next, STATE_CONNECTION))
		scopes |= 1U << STATE_CONNECTION;
	return scopes;
}

int state_create_map(const struct spinet_function *function, enum state_scope scope, bool on_flow)
{
	struct function_traits traits = function->traits;
	char name[BPF_OBJ_NAME_LEN];

	traits.on_flow = on_flow;
	snprintf(name, sizeof(name), "spin_%s", state_names[scope]);

	const struct table_shape shape = state_shape(&traits, scope);
	LIBBPF_OPTS(bpf_map_create_opts, options,
		    .map_flags = shape.type == BPF_MAP_TYPE_HASH ? BPF_F_NO_PREALLOC : 0);
	const int map = bpf_map_create((enum bpf_map_type)shape.type, name, shape.key_size,
				       shape.value_size, shape.entries, &options);

	if (map == -EPERM)
		return spinet_fail(map,
				   "%s: only root may load a function into the kernel; use sudo",
				   function->object.name);
	return map < 0 ? spinet_fail_errno("%s: cannot make room for its %s state",
					   function->object.name, state_names[scope]) :
			 map;
}

/* Unlike a walk by key, batches never start again when a peer is forgotten meanwhile. */
int state_visit_map(int map, table_visitor *visit, void *context)
{
	struct bpf_map_info info = { 0 };
	int error = bpf_obj_get_info_by_fd(map, &info, &(uint32_t){ sizeof(info) });
	const uint32_t most = info.max_entries == 1 ? 1 : PEERS_AT_ONCE;
	AUTO_FREE uint8_t *keys = error ? NULL : calloc(most, info.key_size);
	AUTO_FREE uint8_t *values = error ? NULL : calloc(most, info.value_size);
	uint32_t position = 0;

	if (!keys || !values)
		return error ? error : -ENOMEM;
	for (bool first = true; !error; first = false) {
		uint32_t count = most;

		error = bpf_map_lookup_batch(map, first ? NULL : &position, &position, keys, values,
					     &count, NULL);
		if (error && error != -ENOENT)
			return error;
		for (size_t i = 0; i < count; i++)
			visit(keys + i * info.key_size, values + i * info.value_size, context);
	}
	return 0;
}
