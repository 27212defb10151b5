/* Puts a function into the kernel. */
#include "function/load.h"

#include <fcntl.h>

#include "base/error.h"
#include "function/libbpf_log.h"
#include "function/state.h"

#define PROGRAM_NAME "spinet_function"
#define TRAITS_NAME  "spinet_traits"

/* libbpf asks for a log only after a failure, so on success these pages are never touched. */
#define VERIFIER_LOG_SIZE (8U << 20)

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)
DEFINE_CLEANUP(struct loaded_function *, function_unload)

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

/* libbpf puts the object's name before that of a section's map, but finds it by the section. */
static const char *shared_name(const struct bpf_map *map)
{
	const char *name = bpf_map__name(map);
	const char *section = strchr(name, '.');

	return section ? section : name;
}

static int share_map(struct bpf_map *map, const struct loaded_function *loaded,
		     const struct bpf_object *node)
{
	const char *name = shared_name(map);
	int fd = -1;

	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		if (strcmp(name, state_map_names[scope]) == 0)
			fd = loaded->states[scope].map;
	if (fd < 0) {
		const struct bpf_map *theirs;

		if (!node || text_starts_with(name, ".rodata"))
			return 0;
		theirs = bpf_object__find_map_by_name(node, name);
		fd = theirs ? bpf_map__fd(theirs) : -1;
	}
	if (fd < 0)
		return spinet_fail(ENOENT, "the node has no map %s; load the node again", name);
	return bpf_map__reuse_fd(map, fd) < 0 ? spinet_fail_errno("cannot share a map") : 0;
}

static int prepare(struct bpf_object *object, const struct loaded_function *loaded,
		   const struct bpf_object *node)
{
	int error = set_traits(object, &loaded->traits);
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		if (!error)
			error = share_map(map, loaded, node);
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

static int link_and_load(const struct spinet_function *function, const struct bpf_object *node,
			 struct loaded_function *loaded)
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
	error = prepare(object, loaded, node);
	if (error)
		return spinet_fail(error, "%s: %s", name, spinet_error());
	return load_program(function, object, &log, &loaded->program);
}

static struct loaded_function *create(const struct spinet_function *function, bool on_flow)
{
	struct loaded_function *loaded = malloc(sizeof(*loaded));

	if (!loaded)
		return NULL;
	*loaded = (struct loaded_function){ .program = -1, .traits = function->traits };
	loaded->traits.on_flow = on_flow;
	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		loaded->states[scope].map = -1;
	return loaded;
}

int function_load(const struct spinet_function *function,
		  const struct function_load_options *options, struct loaded_function **loaded)
{
	const struct function_load_options chosen =
		options ? *options : (struct function_load_options){};
	AUTO(function_unload) struct loaded_function *created = create(function, chosen.on_flow);
	int error;

	if (!created)
		return spinet_fail_errno("%s: cannot load it", function->object.name);
	error = states_create(created, function, chosen.previous);
	if (!error)
		error = link_and_load(function, chosen.node, created);
	if (error)
		return error;
	states_trim(created);
	*loaded = take_pointer(&created);
	return 0;
}

void function_unload(struct loaded_function *loaded)
{
	if (!loaded)
		return;
	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		state_release(&loaded->states[scope]);
	cleanup_close(&loaded->program);
	free(loaded);
}

int function_program(const struct loaded_function *loaded)
{
	return loaded->program;
}

const struct function_traits *function_traits(const struct loaded_function *loaded)
{
	return &loaded->traits;
}

int spinet_function_verify(const struct spinet_function *function)
{
	AUTO(function_unload) struct loaded_function *loaded = NULL;

	return function_load(function, NULL, &loaded);
}
