/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts a function into the kernel. */
#include "function/load.h"

#include <fcntl.h>

#include "base/error.h"
#include "function/libbpf_log.h"
#include "function/private.h"
#include "function/state.h"

#define PROGRAM_NAME "spinet_function"
#define TRAITS_NAME  "spinet_traits"

/* libbpf asks for a log only after a failure, so on success these pages are never touched. */
#define VERIFIER_LOG_SIZE (8U << 20)

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

/* The runtime's names for the maps, by enum state_scope. */
static const char *const state_map_names[STATE_SCOPES] = { "message_states", "connection_states",
							   "attachment_state" };

static const struct btf_var_secinfo *find_traits(const struct btf *btf)
{
	const int id = btf ? btf__find_by_name_kind(btf, ".rodata", BTF_KIND_DATASEC) : -1;
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;

	for (uint16_t i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *entry = &btf_var_secinfos(section)[i];
		const struct btf_type *variable = btf__type_by_id(btf, entry->type);

		if (btf_is_var(variable) && btf_var(variable)->linkage != BTF_VAR_STATIC &&
		    strcmp(btf__name_by_offset(btf, variable->name_off), TRAITS_NAME) == 0)
			return entry;
	}
	return NULL;
}

static int set_traits(struct bpf_object *object, const struct function_traits *traits)
{
	const struct btf_var_secinfo *entry = find_traits(bpf_object__btf(object));
	struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata");
	size_t size = 0;
	uint8_t *constants = map ? (uint8_t *)bpf_map__initial_value(map, &size) : NULL;

	if (!entry || !constants || entry->offset + sizeof(*traits) > size)
		return spinet_fail(ENOENT, "the runtime has no " TRAITS_NAME);
	memcpy(constants + entry->offset, traits, sizeof(*traits));
	return 0;
}

int named_map_find(const struct named_map *maps, const char *name)
{
	for (; maps->name[0]; maps++)
		if (strcmp(maps->name, name) == 0)
			return maps->fd;
	return -1;
}

const char *map_shared_name(const struct bpf_map *map)
{
	const char *name = bpf_map__name(map);
	const char *section = strchr(name, '.');

	return section ? section : name;
}

static int share_map(struct bpf_map *map, const struct loaded_function *loaded,
		     const struct named_map *node)
{
	const char *name = map_shared_name(map);
	int fd = -1;

	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		if (strcmp(name, state_map_names[scope]) == 0)
			fd = loaded->states[scope];
	if (fd < 0 && (!node || text_starts_with(name, ".rodata")))
		return 0;
	if (fd < 0)
		fd = named_map_find(node, name);
	if (fd < 0)
		return spinet_fail(ENOENT, "the node has no map %s; load the node again", name);
	return bpf_map__reuse_fd(map, fd) < 0 ? spinet_fail_errno("cannot share a map") : 0;
}

static int prepare(struct bpf_object *object, struct function_traits traits,
		   const struct function_load_options *options,
		   const struct loaded_function *loaded)
{
	struct bpf_map *map;

	traits.on_flow = options->on_flow;
	traits.budget_ns = options->budget_ns;

	int error = set_traits(object, &traits);

	bpf_object__for_each_map(map, object)
		if (!error)
			error = share_map(map, loaded, options->node);
	return error;
}

static int load_program(const struct spinet_function *function, struct bpf_object *object,
			const struct libbpf_log *log, int *fd)
{
	struct bpf_program *program = bpf_object__find_program_by_name(object, PROGRAM_NAME);
	AUTO_FREE char *verifier_log = malloc(VERIFIER_LOG_SIZE);
	const char *name = function->object.name;
	int error;

	if (!program || !verifier_log)
		return spinet_fail_errno("%s: cannot load it", name);
	verifier_log[0] = '\0';
	error = bpf_program__set_log_buf(program, verifier_log, VERIFIER_LOG_SIZE);
	if (!error)
		error = bpf_object__load(object);
	if (error && verifier_log[0] != '\0')
		return function_explain_refusal(function, program, verifier_log, error);
	if (error)
		return libbpf_log_fail(log, error, name, "cannot load it");
	*fd = fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 3);
	return *fd < 0 ? spinet_fail_errno("%s: cannot load it", name) : 0;
}

static int link_and_load(const struct spinet_function *function,
			 const struct function_load_options *how, struct loaded_function *loaded)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "spinet");
	const char *name = function->object.name;
	AUTO_LIBBPF_LOG struct libbpf_log log = {};
	AUTO_FREE char *bytes = NULL;
	AUTO(bpf_object__close) struct bpf_object *object = NULL;
	size_t size = 0;
	int error = function_link(function, &bytes, &size);

	if (error)
		return error;
	libbpf_log_begin(&log);
	object = bpf_object__open_mem(bytes, size, &options);
	if (!object)
		return libbpf_log_fail(&log, errno, name, "cannot link it with the runtime");
	error = prepare(object, function->traits, how, loaded);
	if (error)
		return spinet_fail(error, "%s: %s", name, spinet_error());
	return load_program(function, object, &log, &loaded->program);
}

int function_load(const struct spinet_function *function,
		  const struct function_load_options *options, struct loaded_function *loaded)
{
	*loaded = (struct loaded_function){ -1, { -1, -1, -1 } };
	for (enum state_scope scope = 0; scope < STATE_SCOPES; scope++) {
		const int inherited = options->inherited[scope];

		loaded->states[scope] = inherited ?
						fcntl(inherited, F_DUPFD_CLOEXEC, 3) :
						state_create_map(function, scope, options->on_flow);
		if (loaded->states[scope] < 0)
			return inherited ? spinet_fail_errno("cannot keep a function's state") :
					   loaded->states[scope];
	}

	const int error = link_and_load(function, options, loaded);

	/* The program keeps its maps alive. */
	for (enum state_scope scope = 0; scope < STATE_SCOPES; scope++)
		if (scope == STATE_MESSAGE || !function->traits.state_size[scope])
			close(take_fd(&loaded->states[scope]));
	return error;
}

void function_unload(struct loaded_function *loaded)
{
	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		cleanup_close(&loaded->states[scope]);
	cleanup_close(&loaded->program);
}

const struct function_traits *function_traits(const struct spinet_function *function)
{
	return &function->traits;
}

bool function_takes_locks(const struct spinet_function *function)
{
	static const char *const calls[] = { "spin_call_match", "spin_call_atomic",
					     "spin_call_accumulate", "spin_call_count" };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (object_symbol(&function->object, calls[i]))
			return true;
	}
	return false;
}

int spinet_function_verify(const struct spinet_function *function)
{
	AUTO_LOADED struct loaded_function loaded;

	return function_load(function, &(struct function_load_options){ 0 }, &loaded);
}
