/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "service/hook.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <xdp/libxdp.h>

#include <spinet/base.h>

#include "base/apart.h"
#include "base/error.h"
#include "embed/embed.h"
#include "function/libbpf_log.h"

#define STUB	   "spinet"
#define WAY_IN	   "spinet_way_in"
#define DISPATCHER "xdp_dispatcher"

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)
DEFINE_CLEANUP(struct xdp_program *, xdp_program__close)
DEFINE_CLEANUP(struct xdp_multiprog *, xdp_multiprog__close)

/* libxdp has its own way to print, and uses libbpf's too. */
struct log {
	struct libbpf_log libbpf;
	libxdp_print_fn_t displaced;
};

static _Thread_local struct text warnings;

static int collect(enum libxdp_print_level level, const char *format, va_list arguments)
{
	char line[256];

	if (level != LIBXDP_WARN)
		return 0;
	vsnprintf(line, sizeof(line), format, arguments);
	text_append(&warnings, "%s", line);
	return 0;
}

static void log_begin(struct log *log)
{
	libbpf_log_begin(&log->libbpf);
	warnings = (struct text){ 0 };
	log->displaced = libxdp_set_print(collect);
}

static void log_end(struct log *log)
{
	libxdp_set_print(log->displaced);
	libbpf_log_end(&log->libbpf);
}

static int log_fail(struct log *log, int error, const char *name, const char *what)
{
	text_append(&log->libbpf.text, "%s", warnings.bytes);
	return libbpf_log_fail(&log->libbpf, error, name, what);
}

#define KEEP_LOG(name)                                             \
	__attribute__((cleanup(log_end))) struct log name = { 0 }; \
	log_begin(&(name))

/* Some of libxdp's calls fail with NULL, and others with an errno in the pointer. */
static void *checked(void *result)
{
	const long error = libxdp_get_error(result);

	if (!error)
		return result;
	errno = (int)-error;
	return NULL;
}

const char *hook_bpffs(void)
{
	const char *chosen = secure_getenv(XDP_BPFFS_ENVVAR);

	return chosen ? chosen : "/sys/fs/bpf";
}

static bool is_leftover(int program)
{
	struct bpf_map_info table = { 0 };
	uint32_t id = 0;
	struct bpf_prog_info info = { .nr_map_ids = 1, .map_ids = (uintptr_t)&id };

	if (bpf_obj_get_info_by_fd(program, &info, &(uint32_t){ sizeof(info) }) ||
	    strcmp(info.name, STUB) != 0 || info.nr_map_ids != 1)
		return false;

	AUTO_CLOSE int way_in = bpf_map_get_fd_by_id(id);

	return bpf_obj_get_info_by_fd(way_in, &table, &(uint32_t){ sizeof(table) }) == 0 &&
	       table.type == BPF_MAP_TYPE_PROG_ARRAY && strcmp(table.name, WAY_IN) == 0 &&
	       bpf_map_lookup_elem(way_in, &(uint32_t){ 0 }, &id) == -ENOENT;
}

static void add_program(struct hook *hook, uint32_t id, int fd)
{
	struct hook_program *program = &hook->programs[hook->count++];
	struct bpf_prog_info info = { 0 };

	bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) });
	*program = (struct hook_program){ .id = id, .is_leftover = is_leftover(fd) };
	snprintf(program->name, sizeof(program->name), "%s", info.name[0] ? info.name : "unnamed");
}

/*
 * What call_apart() is given. libxdp 1.3.1 leaks a descriptor of each program that it looks at,
 * which would keep every former neighbour in memory for the life of the node.
 */
struct errand {
	const struct link_facts *facts;
	struct hook *hook;	 /* to read into */
	const struct stub *stub; /* to join with */
	uint32_t id;		 /* to remove */
	bool generic;
};

static int read_dispatcher(void *argument)
{
	const struct errand *errand = argument;
	const int ifindex = (int)errand->facts->ifindex;
	struct hook *hook = errand->hook;
	KEEP_LOG(log);
	AUTO(xdp_multiprog__close)
	struct xdp_multiprog *all = checked(xdp_multiprog__get_from_ifindex(ifindex));
	const struct xdp_program *program = NULL;

	hook->holder = HOOK_UNREADABLE;
	if (!all || xdp_multiprog__is_legacy(all))
		return 0;
	hook->holder = HOOK_DISPATCHER;
	hook->id = xdp_program__id(xdp_multiprog__main_prog(all));
	hook->count = 0;
	while (hook->count < ARRAY_SIZE(hook->programs) &&
	       (program = xdp_multiprog__next_prog(program, all)))
		add_program(hook, xdp_program__id(program), xdp_program__fd(program));
	return 0;
}

void hook_read(const struct link_facts *facts, struct hook *hook)
{
	*hook = (struct hook){ .id = facts->program, .generic = facts->program_is_generic };
	if (!hook->id)
		return;

	AUTO_CLOSE int holder = bpf_prog_get_fd_by_id(hook->id);

	hook->holder = HOOK_PROGRAM;
	add_program(hook, hook->id, holder);
	/* One that has gone since was most likely a dispatcher, and replaced by the next. */
	if (holder == -ENOENT || strcmp(hook->programs[0].name, DISPATCHER) == 0)
		call_apart(read_dispatcher, &(struct errand){ .facts = facts, .hook = hook });
}

bool hook_has(const struct hook *hook, uint32_t id)
{
	for (uint32_t i = 0; i < hook->count; i++) {
		if (hook->programs[i].id == id)
			return true;
	}
	return false;
}

int hook_check(const struct link_facts *facts, const struct hook *hook)
{
	if (hook->holder == HOOK_PROGRAM)
		return spinet_fail(
			EBUSY,
			"%s: busy with another XDP program, %s (id %u), which stays; detach it first, or attach it through libxdp's dispatcher, with xdp-loader",
			facts->name, hook->programs[0].name, hook->id);
	if (hook->holder == HOOK_UNREADABLE)
		return spinet_fail(
			EBUSY,
			"%s: busy with libxdp's dispatcher (id %u), which stays, and whose pins are not in %s; run where that bpffs is mounted: `nsenter --net` keeps it, and `ip netns exec` hides it",
			facts->name, hook->id, hook_bpffs());
	if (hook->count == MAX_DISPATCHER_ACTIONS)
		return spinet_fail(
			EBUSY,
			"%s: libxdp's dispatcher is full, with %d programs, which stay; remove one with `xdp-loader unload`",
			facts->name, MAX_DISPATCHER_ACTIONS);
	return 0;
}

void stub_close(struct stub *stub)
{
	cleanup_close(&stub->program);
	cleanup_close(&stub->way_in);
}

static int load_against(const struct bpf_program *dispatcher, struct stub *stub)
{
	const struct spinet_blob *blob = spinet_embedded_stub();
	AUTO(bpf_object__close)
	struct bpf_object *object = bpf_object__open_mem(blob->data, blob->size, NULL);
	struct bpf_prog_info info = { 0 };

	if (!object)
		return -errno;

	struct bpf_program *program = bpf_object__find_program_by_name(object, STUB);

	bpf_program__set_type(program, BPF_PROG_TYPE_EXT);
	bpf_program__set_expected_attach_type(program, 0);

	int error =
		bpf_program__set_attach_target(program, bpf_program__fd(dispatcher), DISPATCHER);

	if (!error)
		error = bpf_object__load(object);
	if (error)
		return error;
	stub->program = fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 0);
	stub->way_in = fcntl(bpf_object__find_map_fd_by_name(object, WAY_IN), F_DUPFD_CLOEXEC, 0);
	if (stub->program < 0 || stub->way_in < 0)
		return -errno;
	error = bpf_obj_get_info_by_fd(stub->program, &info, &(uint32_t){ sizeof(info) });
	stub->id = info.id;
	return error;
}

/*
 * The stub is loaded here, against a dispatcher that is attached nowhere. Left to libxdp, a kernel
 * that refuses it would get it attached alone, where it would outlive the node.
 */
int stub_load(struct stub *stub)
{
	DECLARE_LIBXDP_OPTS(xdp_program_opts, options, .find_filename = "xdp-dispatcher.o",
			    .prog_name = DISPATCHER);
	const char *skips = secure_getenv("LIBXDP_SKIP_DISPATCHER");
	struct statfs mount;

	*stub = (struct stub){ .program = -1, .way_in = -1 };
	if (skips && strcmp(skips, "1") == 0)
		return spinet_fail(EOPNOTSUPP, "LIBXDP_SKIP_DISPATCHER is set");
	if (statfs(hook_bpffs(), &mount) < 0 || mount.f_type != BPF_FS_MAGIC)
		return spinet_fail(EOPNOTSUPP, "libxdp's dispatcher needs a bpffs mounted at %s",
				   hook_bpffs());

	KEEP_LOG(log);
	AUTO(xdp_program__close) struct xdp_program *model = checked(xdp_program__create(&options));
	struct bpf_object *object = model ? xdp_program__bpf_obj(model) : NULL;
	int error = object ? bpf_object__load(object) : -errno;

	if (!object || error)
		return log_fail(&log, error, "libxdp's dispatcher", "cannot load it");
	error = load_against(bpf_object__find_program_by_name(object, DISPATCHER), stub);
	if (error)
		return spinet_fail(error,
				   "this kernel keeps spinet out of libxdp's dispatcher (%s)",
				   strerror(-error));
	return 0;
}

static enum xdp_attach_mode mode_of(const struct errand *errand)
{
	return errand->generic ? XDP_MODE_SKB : XDP_MODE_NATIVE;
}

static int join(void *argument)
{
	const struct errand *errand = argument;
	const int ifindex = (int)errand->facts->ifindex;
	KEEP_LOG(log);
	AUTO(xdp_program__close)
	struct xdp_program *program = checked(xdp_program__from_fd(errand->stub->program));
	const int error =
		program ? xdp_program__attach(program, ifindex, mode_of(errand), 0) : -errno;

	return error ? log_fail(&log, error, "libxdp's dispatcher", "cannot join it") : 0;
}

int hook_join(const struct link_facts *facts, const struct stub *stub, bool generic)
{
	return call_apart(join,
			  &(struct errand){ .facts = facts, .stub = stub, .generic = generic });
}

static int leave(void *argument)
{
	const struct errand *errand = argument;
	const int ifindex = (int)errand->facts->ifindex;
	KEEP_LOG(log);
	AUTO(xdp_program__close)
	struct xdp_program *program = checked(xdp_program__from_id(errand->id));
	const int error =
		program ? xdp_program__detach(program, ifindex, mode_of(errand), 0) : -errno;

	if (!error)
		return 0;
	log_fail(&log, error, errand->facts->name,
		 "spinet's stub stays in libxdp's dispatcher, where it passes everything");
	return spinet_fail(EBUSY, "%s; run `spinet unload` where its bpffs is mounted",
			   spinet_error());
}

int hook_leave(const struct link_facts *facts, uint32_t id)
{
	struct errand errand = { .facts = facts, .id = id, .generic = facts->program_is_generic };

	return call_apart(leave, &errand);
}

int hook_sweep(const struct link_facts *facts)
{
	struct hook hook;
	int removed = 0;

	hook_read(facts, &hook);
	for (uint32_t i = 0; i < hook.count; i++) {
		const struct hook_program *program = &hook.programs[i];
		const int error = program->is_leftover ? hook_leave(facts, program->id) : 0;

		if (error)
			return error;
		removed += program->is_leftover;
	}
	return removed;
}

/*
 * The names are those of libxdp's protocol. libxdp_clean_references() goes by the interface's index
 * alone, and would take the pins of interfaces in other network namespaces too.
 */
void hook_unpin(uint32_t ifindex, const struct hook *hook)
{
	char path[PATH_MAX];

	if (hook->holder != HOOK_DISPATCHER || hook->count != 1)
		return;
	snprintf(path, sizeof(path), "%s/xdp/dispatch-%u-%u", hook_bpffs(), ifindex, hook->id);

	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	unlinkat(folder, "prog0-link", 0);
	unlinkat(folder, "prog0-prog", 0);
	rmdir(path);
}
