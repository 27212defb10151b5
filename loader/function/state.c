#include "function/state.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "base/error.h"

/* Peers are read a hash bucket at a time, and no bucket is anywhere near this long. */
#define PEERS_AT_ONCE 256

const char *const state_map_names[STATE_SCOPES] = { "message_states", "connection_states",
						    "attachment_state" };

static uint32_t value_size(const struct state *state)
{
	return state->shape ? (state->shape->size + 7) & ~7U : 8;
}

static int create_map(const struct state *state, size_t scope, bool on_flow)
{
	LIBBPF_OPTS(bpf_map_create_opts, options);
	enum bpf_map_type type = BPF_MAP_TYPE_ARRAY;
	uint32_t key_size = sizeof(uint32_t);
	uint32_t entries = 1;
	char name[BPF_OBJ_NAME_LEN];

	if (scope == STATE_MESSAGE) {
		type = on_flow ? BPF_MAP_TYPE_PERCPU_ARRAY : BPF_MAP_TYPE_ARRAY;
		entries = on_flow ? 1 : NODE_MESSAGES;
	} else if (scope == STATE_CONNECTION) {
		type = on_flow ? BPF_MAP_TYPE_LRU_HASH : BPF_MAP_TYPE_HASH;
		entries = on_flow ? STATE_FLOW_PEERS : STATE_CONNECTIONS;
		key_size = sizeof(struct peer_key);
		options.map_flags = on_flow ? 0 : BPF_F_NO_PREALLOC;
	}
	snprintf(name, sizeof(name), "spin_%s", state_names[scope]);
	return bpf_map_create(type, name, key_size, value_size(state), state->shape ? entries : 1,
			      &options);
}

static bool can_inherit(const struct loaded_function *loaded,
			const struct loaded_function *previous, size_t scope)
{
	const struct shape *shape = loaded->states[scope].shape;

	if (!previous || !shape || !previous->states[scope].shape || scope == STATE_MESSAGE)
		return false;
	/* Flows and connections know their peers by different keys. */
	if (scope == STATE_CONNECTION && loaded->traits.on_flow != previous->traits.on_flow)
		return false;
	return shape_equal(shape, previous->states[scope].shape);
}

static int refuse_map(const char *name, size_t scope)
{
	if (errno == EPERM)
		return spinet_fail(
			EPERM, "%s: only root may load a function into the kernel; use sudo", name);
	return spinet_fail_errno("%s: cannot make room for its %s state", name, state_names[scope]);
}

int states_create(struct loaded_function *loaded, const struct spinet_function *function,
		  const struct loaded_function *previous)
{
	for (size_t scope = 0; scope < STATE_SCOPES; scope++) {
		struct state *state = &loaded->states[scope];
		const uint32_t type = function->state_types[scope];

		state->shape = shape_from_btf(function->object.btf, type);
		if (type && !state->shape)
			return refuse_map(function->object.name, scope);
		if (can_inherit(loaded, previous, scope))
			state->map = fcntl(previous->states[scope].map, F_DUPFD_CLOEXEC, 3);
		else
			state->map = create_map(state, scope, loaded->traits.on_flow);
		if (state->map < 0)
			return refuse_map(function->object.name, scope);
	}
	return 0;
}

void state_release(struct state *state)
{
	cleanup_close(&state->map);
	shape_free(state->shape);
	*state = (struct state){ .map = -1 };
}

void states_trim(struct loaded_function *loaded)
{
	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		if (scope == STATE_MESSAGE || !loaded->states[scope].shape)
			state_release(&loaded->states[scope]);
}

static json_t *state_fields(const struct state *state, const uint8_t *value)
{
	return shape_as_fields(state->shape, shape_value(state->shape, value));
}

json_t *function_attachment_state(const struct loaded_function *loaded)
{
	const struct state *state = &loaded->states[STATE_ATTACHMENT];
	AUTO_FREE uint8_t *value = malloc(value_size(state));
	const uint32_t key = 0;

	if (!state->shape)
		return json_object();
	if (!value || bpf_map_lookup_elem(state->map, &key, value) < 0)
		return NULL;
	return state_fields(state, value);
}

/* Unlike a walk by key, batches never start again when a peer is forgotten meanwhile. */
void function_connection_states(const struct loaded_function *loaded, function_peer_visitor *visit,
				void *context)
{
	const struct state *state = &loaded->states[STATE_CONNECTION];
	AUTO_FREE uint8_t *values = calloc(PEERS_AT_ONCE, value_size(state));
	struct peer_key peers[PEERS_AT_ONCE];
	uint32_t position = 0;
	int error = 0;

	for (bool first = true; state->shape && values && !error; first = false) {
		uint32_t count = PEERS_AT_ONCE;

		error = bpf_map_lookup_batch(state->map, first ? NULL : &position, &position, peers,
					     values, &count, NULL);
		if (error && error != -ENOENT)
			return;
		for (size_t i = 0; i < count; i++) {
			json_t *fields = state_fields(state, values + i * value_size(state));

			if (fields)
				visit(&peers[i], fields, context);
		}
	}
}

void function_forget_peer(const struct loaded_function *loaded, const struct peer_key *peer)
{
	const struct state *state = &loaded->states[STATE_CONNECTION];

	if (state->shape)
		bpf_map_delete_elem(state->map, peer);
}
